"""When each buffer is live once a compiler has fused what every compiler fuses, and reused what it can in place."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial

from dimwise.algebra import TRUE, SymbolKind
from dimwise.costs.devices import Resharded
from dimwise.costs.hooks import Role, copied_operands, global_names, role_of
from dimwise.costs.lifetimes import NOTHING, Held, Lifetimes, Owner, is_understood
from dimwise.costs.quantities import PRODUCT, Quantity, Tree, add, multiply
from dimwise.costs.sizing import Sizing
from dimwise.ir.attributes import Dense, SymbolRef
from dimwise.ir.functions import Function
from dimwise.ir.graph import Block, Operation
from dimwise.ir.names import WEIGHT
from dimwise.ir.types import Type
from dimwise.results.records import Frame, Runs
from dimwise.results.walk import value_of
from dimwise.rules.values import AbstractValue

_ALIASES = ("tf.aliasing_output", "iree.abi.output")  # of an argument: the position of the result that it will hold
_DONATED = "jax.buffer_donor"  # of an argument: any result may take its place


class _Fused(tuple[int, ...]):
    """The buffers from which a value is computed where it is used.

    Attributes:
        store: gives it a buffer of its own. None if a kernel can read it where it lies, as it can a reshape.
        stored: that buffer, once it has one.
    """

    store: Callable[[], Held] | None = None
    stored: Held | None = None


class Deployment(Lifetimes):
    """Weights and arguments are live throughout. A value gets a buffer only when an op needs it in one."""

    def __init__(self, sizing: Sizing, root: Frame, resharded: Resharded) -> None:
        self._constants: dict[object, Held] = {}
        self._users = cache(_users)
        self._reusable: list[tuple[int, Held]] = []  # a buffer, and those whose place it may take
        self._heirs: dict[int, list[int]] = {}  # the buffers that took its place, and so have no size of their own
        self._reads: defaultdict[int, set[int]] = defaultdict(set)  # the steps at which each buffer is used
        self._sources: dict[Held, Held] = {}  # of each buffer that ends a fused chain
        self.weights: set[int] = set()
        super().__init__(sizing, root, resharded)

    @property
    def weight_bytes(self) -> Quantity:
        counts = Counter(self.kinds[buffer] for buffer in self.weights)
        return add(multiply([self.sizes[kind], count]) for kind, count in counts.items())

    def live_at(self, step: int) -> Iterator[tuple[int, Owner]]:
        """Each buffer, with the value that has it then."""
        for buffer, kind in enumerate(self.kinds):
            if kind and self.births[buffer] <= step <= self.deaths[buffer]:
                holders = [buffer, *self._heirs.get(buffer, ())] if self.owners[buffer].op else [buffer]
                yield buffer, self.owners[max(holder for holder in holders if self.births[holder] <= step)]

    # Ops

    def _op(self, frame: Frame, op: Operation, operands: list[Held], names: dict[str, Held]) -> Sequence[Held]:
        role = role_of(op)
        if role is Role.CONSTANT:
            return [self._constant(frame, op, name) for name in op.results]
        if role is Role.KERNEL:
            self._inlined_constants(frame, op)
        if op.results and not op.regions and all(_is_shape_arithmetic(frame, name) for name in op.results):
            return [(NOTHING,)] * len(op.results)
        if role in (Role.VIEW, Role.ELEMENTWISE) and op.results and op.key.result_types[0].kind in ("tensor", "list"):
            sources = operands[:1] if role is Role.VIEW else operands + _captured(op, names)
            return [self._fused(frame, op, name, sources, role) for name in op.results]
        if role is Role.RENAME:
            return operands[: len(op.results)]
        # A terminator's operands are left to whatever takes them.
        is_terminator = (rule := self._solution.rule(op.key)) is not None and rule.first_yielded is not None
        if is_terminator and [op] == [block.ops[-1] for block in frame.function.body]:
            return []
        if role not in (Role.REDUCTION, Role.UPDATE) and not is_terminator:
            copied = [*find(op.key)] if (find := copied_operands.find(op.name)) else []
            for i, (held, declared) in enumerate(zip(operands, op.key.operand_types, strict=True)):
                # A destination that comes from no buffer, such as zeros, is made in the result's own.
                if held or declared not in op.key.result_types:
                    operands[i] = self._copy(frame, op, i, held) if i in copied else self._stored(held)
        if op.regions and rule is not None and rule.flow is not None:
            for held in filter(None, _captured(op, names)):
                self._stored(held)
        results = super()._op(frame, op, operands, names)
        if role is Role.UPDATE and is_understood(rule):
            for held in results:
                self._may_replace(held, [buffer for operand in operands for buffer in _buffers(operand)])
        return results

    def _inlined_constants(self, frame: Frame, kernel: Operation) -> None:
        """A kernel's own constants are weights too."""
        inside = frame.deeper.get(kernel, frame)
        for op in (kernel if inside is frame else inside.function.op).walk():
            for name in op.results if role_of(op) is Role.CONSTANT else ():
                self._constant(inside, op, name)

    def _constant(self, frame: Frame, op: Operation, name: str) -> Held:
        attributes = [op.key.get(key) for key in op.key.texts]
        declared = op.key.result_types[op.results.index(name)]
        if not declared.shape or any(isinstance(value, Dense) and value.splat is not None for value in attributes):
            return self._fused(frame, op, name, [], Role.ELEMENTWISE) if declared.shape else (NOTHING,)
        if _is_shape_arithmetic(frame, name):
            return (NOTHING,)
        # Each load of a global, and each call of the function that holds a constant, gives the same buffer.
        key = next((value.path for value in attributes if isinstance(value, SymbolRef)), (op, name))
        key = op.key.get(attribute) if (attribute := global_names.find(op.name)) else key
        if key not in self._constants:
            guard, self._guard = self._guard, TRUE  # It is there even at sizes that never take this branch.
            self._constants[key] = self._new(frame, op, name, declared)
            self.weights.update(self._constants[key])
            self._guard = guard
        return self._constants[key]

    def _fused(self, frame: Frame, op: Operation, name: str, sources: list[Held], role: Role) -> Held:
        fused = _Fused(dict.fromkeys(buffer for held in sources for buffer in _buffers(held) if buffer != NOTHING))
        declared = op.key.result_types[op.results.index(name)]

        def store() -> Held:
            self._step(frame, op)
            self._use(fused)
            self._sources[stored := self._new(frame, op, name, declared)] = tuple(fused)
            return stored

        if role is Role.VIEW and not _is_pending(sources[0]):
            # A kernel reads a weight in any layout. Of anything else, it wants a slice or a broadcast as a buffer.
            size = self._kind(value_of(frame, name, declared), declared, op)
            if self._is_weight(sources[0]) or [self.kinds[buffer] for buffer in fused] == [size]:
                return fused
        fused.store = store
        return fused

    def _is_weight(self, held: Held) -> bool:
        return not _is_pending(held) and self.weights.issuperset(_buffers(held))

    def _stored(self, held: Held) -> Held:
        if isinstance(held, _Fused) and held.store is not None and held.stored is None:
            held.stored = held.store()
        return _buffers(held)

    def _copy(self, frame: Frame, op: Operation, position: int, held: Held) -> Held:
        """An operand in the layout that a kernel wants. A compiler lays weights out beforehand."""
        if self._is_weight(held):
            return held
        self._step(frame, op)
        self._use(held)
        copy = self._new(frame, op, op.operands[position], op.key.operand_types[position])
        # It waits for nothing but its source, and a scheduler may make it as soon as that is there.
        if ready := max((self.births[buffer] for buffer in _buffers(held)), default=0):
            for buffer in copy:
                self.births[buffer] = ready
        return copy

    def _exchange(self, frame: Frame, op: Operation, name: str, held: Held, piece: AbstractValue) -> Held:
        """The other devices' pieces of an argument may be fetched as the program starts."""
        held = self._stored(held)
        fetched = super()._exchange(frame, op, name, held, piece)
        if all(buffer in self.owners and self.owners[buffer].op is None for buffer in held):
            for buffer in fetched:
                self.births[buffer] = 0
        return fetched

    def _bind(self, frame: Frame, names: dict[str, Held], name: str, held: Held) -> None:
        # To compute a value again for each user would keep all that it came from alive.
        if held and _is_pending(held) and self._users(frame.function)[name] > 1:
            self._stored(held)
        names[name] = held

    def _use(self, held: Held) -> None:
        super()._use(_buffers(held))
        for buffer in _buffers(held):
            self._reads[buffer].add(len(self.steps) - 1)

    def _enter(self, frame: Frame, op: Operation, name: str, declared: Type, source: Held, runs: Runs | None) -> Held:
        if runs is not None and not runs.counts and source:
            return source  # The region runs at most once, so it may read the operand where it lies.
        return self._may_replace(self._new(frame, op, name, declared), _buffers(source))

    def _leave(self, carried: dict[int, Held], yields: list[Held], block: Block) -> dict[int, Held]:
        for i in range(-len(block.arguments), 0) if not yields else ():
            self._use(carried[i])
        stored = {i: self._stored(held) for i, held in enumerate(yields, -len(yields))}
        for i, held in stored.items():
            self._use(held)
            self._may_replace(held, carried.get(i, ()) if -i <= len(block.arguments) else ())
        return stored

    def _may_replace(self, held: Held, candidates: Sequence[int]) -> Held:
        self._reusable += [(buffer, tuple(candidates)) for buffer in held if buffer != NOTHING]
        return held

    # The whole run

    def _run(self, arguments: list[Held]) -> None:
        function, end = self._root.function, self._root.function.body[-1].ops[-1]
        attributes = function.argument_attributes
        self.weights.update(*(held for i, held in enumerate(arguments) if WEIGHT in attributes[i]))
        results = self._function(self._root, arguments)
        self.weights.discard(NOTHING)
        targets = {i: next((own[key] for key in _ALIASES if key in own), None) for i, own in enumerate(attributes)}
        donated = {i: j for i, j in targets.items() if j is not None or attributes[i].get(_DONATED)}
        kept = self.weights.union(*(held for i, held in enumerate(arguments) if i not in donated))
        outputs: list[Held] = []
        taken = set(kept)
        for held, value, declared in zip(results, self._root.results, function.interface.results, strict=True):
            held = self._stored(held)
            if not held or not taken.isdisjoint(held) or held == (NOTHING,):
                # A result is never the caller's own argument, a weight, or another result.
                self._step(self._root, end)
                self._use(held)
                held = self._may_replace(self._allocate(self._root, end, "", value, declared), held)
            outputs.append(held)
            taken.update(held)
        last = self._step(self._root, end)
        for held in (tuple(kept), *outputs, *self._escaped):
            self._use(held)
        aliased = {outputs[j]: arguments[i] for i, j in donated.items() if j is not None and j < len(outputs)}
        for output in sorted(aliased.keys() & self._sources.keys()):
            self._hoist(output, aliased[output])
        for i, j in donated.items():
            for held in outputs if j is None else outputs[j : j + 1]:
                self._may_replace(held, arguments[i])
        owner = self._reuse()
        provided = {owner(buffer) for held in (*arguments, *outputs, self.weights) for buffer in held}
        for buffer in provided:
            self.deaths[buffer] = last
        for buffer in self.weights:
            self.births[buffer] = 0
        roomier = [self._number(_with_allowance(size)) for size in list(self.sizes)]
        self.kinds = [kind if buffer in provided else roomier[kind] for buffer, kind in enumerate(self.kinds)]

    def _hoist(self, output: Held, argument: Held) -> None:
        """Updates a donated argument as early as can be, which frees a gradient before the next one is computed."""
        (new,), (old, *_), sources = output, argument, self._sources[output]
        late = self.births[new]
        early = max([0, *(self.births[buffer] for buffer in sources), *(self._reads[old] - {late})])
        if early < late and self.kinds[new] == self.kinds[old]:
            self.births[new] = early
            for buffer in sources:
                self._reads[buffer] = self._reads[buffer] - {late} | {early}
                self.deaths[buffer] = max(self._reads[buffer])

    def _reuse(self) -> Callable[[int], int]:
        """Lets each buffer take the place of one of its size that has died by then. Returns whose place one has."""
        owners: dict[int, int] = {}
        owner = partial(_root_of, owners)
        for buffer, candidates in self._reusable:
            new = owner(buffer)
            # The oldest first: that may be a donated argument, or the buffer of a loop.
            for old in sorted(set(map(owner, candidates)) - {new}):
                if self.kinds[old] == self.kinds[new] and self.deaths[old] <= self.births[new]:
                    owners[new], self.deaths[old], self.kinds[new] = old, self.deaths[new], 0
                    self._heirs.setdefault(old, []).extend([new, *self._heirs.pop(new, ())])
                    break
        return owner


def _with_allowance(size: Quantity) -> Quantity:
    """A quarter more, for what a compiler's own schedule and a fragmented arena add to temporaries."""
    if isinstance(size, Tree):
        return multiply([_with_allowance(size.parts[0]), *size.parts[1:]]) if size.kind == PRODUCT else size
    divides = not any(times % 4 for times in (size.offset, *(times for _, times in size.terms)))
    return size // 4 * 5 if divides else size


def _root_of(owners: dict[int, int], buffer: int) -> int:
    while buffer in owners:
        buffer = owners[buffer]
    return buffer


def _buffers(held: Held) -> Held:
    return held.stored or held if isinstance(held, _Fused) else held


def _is_pending(held: Held) -> bool:
    return isinstance(held, _Fused) and held.store is not None and held.stored is None


def _is_shape_arithmetic(frame: Frame, name: str) -> bool:
    value = frame.values.get(name)
    if value is None or value.contents is None:
        return False
    return all(symbol.kind != SymbolKind.DATA for element in value.contents for symbol in element.symbols)


def _captured(op: Operation, names: dict[str, Held]) -> list[Held]:
    """What the op's regions use from outside."""
    return [names[name] for inner in op.walk() if inner is not op for name in inner.operands if name in names]


def _users(function: Function) -> Counter[str]:
    """How many ops read each value's elements. The users of a view count for its source, and not for the view."""
    users: Counter[str] = Counter()
    for op in reversed(function.positions):
        if op.results and op.operands and role_of(op) in (Role.VIEW, Role.RENAME):
            for source, result in zip(op.operands, op.results, strict=False):
                users[source] += users.pop(result, 0)
        elif op.regions or not op.results or any(declared.shape != () for declared in op.key.result_types):
            users.update(set(op.operands))
    return users
