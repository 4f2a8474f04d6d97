"""The few ops that make a value's shape, a size or a condition what it is."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from dimwise.algebra import Cond, Expr, Fact, Store, Symbol, SymbolKind, evaluate, map_exprs
from dimwise.algebra.search import follows
from dimwise.diagnostics import Note
from dimwise.hosts import Document
from dimwise.ir.graph import Operation
from dimwise.present.bounds import bounds_text
from dimwise.present.conflicts import cite
from dimwise.present.data import in_reading_order
from dimwise.present.differences import point_text
from dimwise.present.listing import value_text
from dimwise.present.page.reasons import reasons
from dimwise.present.terms import Terms, unknown_text
from dimwise.present.wording import clipped, count, input_place, listed, note, note_at, printable, unread_text
from dimwise.results import provenance
from dimwise.results.blame import grounds, only_names
from dimwise.results.comparison import Point
from dimwise.results.contract import over_common
from dimwise.results.inputs import Input
from dimwise.results.provenance import ValueRef
from dimwise.results.records import Origin, Unknown
from dimwise.results.signature import Signature
from dimwise.rules.facts import Kind
from dimwise.rules.values import AbstractValue

_MAX_LINES = 38
_MAX_STEPS = 7  # ops shown for all the sizes together; each takes up to three lines
_MAX_CHAIN = 200
_MAX_FRAMES = 4
_MAX_SYMBOLS = 6
_MAX_SIZES = 12
Held = tuple[Expr, ValueRef | None]  # a size, and the value that it was taken from


class Explanation(str):
    """The text that `dimwise why` prints.

    Attributes:
        notes: its lines after the first, each with its place.
        proved: False for a condition that is not proved, else True.
        counterexample: for such a condition, a shape for each argument at which it is false, if one was found.
    """

    notes: Sequence[Note] = ()
    proved = True
    counterexample: Sequence[tuple[int, ...]] | None = None

    def __repr__(self) -> str:
        return str.__str__(self)


class Explainer:
    """For one question."""

    def __init__(self, document: Document, signature: Signature) -> None:
        self._document, self._signature = document, signature
        self._terms = Terms(document, signature, signature.solution.assumptions.named)
        self._symbols: set[Symbol] = set()
        self._followed: set[Expr] = set()
        self._cited: set[Fact] = set()

    def value(self, name: str, merged: AbstractValue, instances: Sequence[ValueRef], is_whole: bool) -> Explanation:
        """`instances` are the value in the calls of its function that were followed; if `is_whole`, all were."""
        signature = self._signature
        if not is_whole:
            shape = value_text(signature, merged)
            return self._told(f"{name}: {shape}", [Note("not every call of its function is followed")])
        if not instances:
            return self._told(f"{name} is never computed at these sizes", [])
        value, (op, block, _, declared) = instances[0], instances[0].definition
        shapes = list(dict.fromkeys(value_text(signature, self._settled(one) or merged) for one in instances))
        bounds = value.frame.demands and bounds_text(value.frame, value.name, declared)
        notes = [self._note(value, f"{'gives' if block is None else 'takes'} it"), *self._stack(op)]
        if len(shapes) > 1:
            others = clipped(listed(shapes[1:]), 200)
            notes.insert(0, Note(f"that is in the first call of its function; in others it is {others}"))
        if signature.solution.rule(op.key) is None and op in signature.solution.unknown_ops.values():
            notes.append(Note("that op has no rule, so only its declared types are known"))
        settled = self._settled(value) or merged
        sizes = provenance.open_sizes(value, settled)[:_MAX_SIZES]
        sizes = [size for size in sizes if size.symbols] or sizes
        if unread := [leaf for leaf in declared.leaves if leaf.kind == "opaque"]:
            notes.append(Note(printable(f"its type is not read: {unread_text(unread)}")))
        elif not sizes and not bounds:
            is_open = any(size is None for size in settled.sizes())
            notes.append(Note("its rank is not known" if is_open else "its type says all of its shape"))
        self._symbols.update(*(size.symbols for size in sizes))
        return self._told(f"{name}: {bounds or shapes[0]}", [*notes, *self._origins([(size, value) for size in sizes])])

    def size(self, name: str | None, formula: Expr, holder: ValueRef | None) -> Explanation:
        signature, shown = self._signature, self._show(formula)
        low, high = signature.solution.store.bounds(formula)
        within = [f"at least {low}"] * (low is not None) + [f"at most {high}"] * (high is not None)
        about = [shown] * (name not in (None, shown)) + (within if formula.value is None else [])
        notes = self._origins([(formula, holder)])
        if name in signature.meanings and formula.value is not None:
            notes += self._grounds([signature.meanings[name] == formula])
        if isinstance(symbol := formula.atom, Symbol):
            notes += self._stack(symbol.source.op) if isinstance(symbol.source, Unknown) and symbol.source.op else []
            notes += self._uses(symbol)
        return self._told(f"{name or shown} is {listed(about) if about else 'any integer'}", notes)

    def proved(self, text: str, claim: Cond, sizes: Sequence[Held], everywhere: bool) -> Explanation:
        notes = self._grounds([claim]) + self._origins(sizes)
        self._symbols.update(claim.symbols)
        if not notes and follows(Store(), claim):
            notes = [Note("it follows from the formulas alone")]
        proviso = "" if everywhere else ", wherever its values are computed"
        return self._told(f"{text} holds on every run that completes{proviso}", notes)

    def unproved(self, text: str, claim: Cond, sizes: Sequence[Held], never: bool, point: Point | None) -> Explanation:
        signature = self._signature
        symbols = in_reading_order(set(map_exprs(claim, signature.formula).symbols))
        self._symbols.update(symbols)
        if point is not None:
            inputs = signature.solution.problem.inputs
            where = point_text(point, {argument for argument, _ in inputs.symbols}, inputs.names.arguments)
            meanings = {signature.name(s): over_common(signature.spelt_out(s.expr)) for s in symbols}
            values = point.values
            at = [f"{name} = {evaluate(f, values)}" for name, f in meanings.items() if f.symbols <= values.keys()]
            notes = [Note(f"it is false for {where}" + f", where {', '.join(at)}" * bool(at))]
        elif never:
            notes = []
        elif any(symbol.kind == SymbolKind.DATA for symbol in symbols):
            notes = [Note("it depends on a size that the inputs' shapes do not determine")]
        else:
            notes = [Note("no input was found that the program surely takes and that breaks it")]
        notes += (self._grounds([~claim]) if never else []) + self._origins(sizes)
        told = self._told(f"{text} {'never holds' if never else 'is not proved'}", notes)
        told.proved, told.counterexample = False, point and point.shapes
        return told

    # The ops that make a size

    def _origins(self, sizes: Sequence[Held]) -> list[Note]:
        """Each size gets its share of the ops. Of a long chain, both ends are shown."""
        chains = [chain for size, holder in sizes if holder and (chain := list(self._chain(holder, size)))]
        left = _MAX_STEPS
        for done, chain in enumerate(sorted(chains, key=len)):
            share = max(left // (len(chains) - done), 1)
            left -= min(share, len(chain))
            if len(chain) > share:
                nearest, furthest = chain[: share - share // 2], chain[len(chain) - share // 2 :]
                chain[:] = [*nearest, Note(f"... through {count(len(chain) - share, 'more op')} ..."), *furthest]
        return [one for chain in chains for one in chain]

    def _chain(self, value: ValueRef, size: Expr) -> Iterator[Note]:
        """The op that makes the size, then the one that makes what that is made from, and so on."""
        for _ in range(_MAX_CHAIN):
            if size in self._followed:
                return
            self._followed.add(size)
            value = provenance.first_holder(value, size, self._settled)
            stated = self._as_stated(value, size)
            is_argument = value.is_parameter and value.frame.caller is None
            parts = [] if is_argument else self._parts(value, size, stated)
            if not is_argument and not (isinstance(size.atom, Symbol) and size.atom.kind == SymbolKind.DATA):
                made_from = f" from {listed([self._show(part) for part, _ in parts[:3]])}" if parts else ""
                yield self._note(value, f"makes {self._show(size)}{made_from}", self._reason(value, size))
            # Another op may settle what this one left open.
            if is_argument or any(s.kind == SymbolKind.DATA for s in stated.symbols - size.symbols):
                yield from self._grounds([stated == size])
            if not parts:
                return
            size, value = parts[0]

    def _settled(self, value: ValueRef) -> AbstractValue | None:
        return value.known and self._signature.settle(value.known)

    def _as_stated(self, value: ValueRef, size: Expr) -> Expr:
        """The size as it was when its op was visited, before later facts bore on it."""
        inputs = self._signature.solution.problem.inputs
        is_argument = value.is_parameter and value.frame.caller is None
        known = inputs.arguments[value.definition.position] if is_argument else value.known
        return next((raw for raw in provenance.sizes_in(known) if self._signature.formula(raw) is size), size)

    def _parts(self, value: ValueRef, size: Expr, stated: Expr) -> list[tuple[Expr, ValueRef]]:
        """The sizes of its operands that the size is made from, the most involved first."""
        found: dict[Expr, ValueRef] = {}
        own = set(provenance.sizes_in(self._settled(value)))
        for source in provenance.sources(value):
            if stated.value is not None and (known := self._settled(source)):
                found |= {n: source for n in provenance.open_sizes(source, known) if n not in own and not n.symbols}
            for raw in provenance.sizes_in(source.known):
                final = self._signature.formula(raw)
                if (raw.symbols & stated.symbols or final.symbols & size.symbols) and final not in self._followed:
                    found.setdefault(final, source)
        return sorted(found.items(), key=lambda part: (not part[0].symbols <= size.symbols, -part[0].size))

    def _reason(self, value: ValueRef, size: Expr) -> str:
        dims = (settled.dims if (settled := self._settled(value)) else None) or ()
        axes = {str(axis) for axis, other in enumerate(dims) if other is size}
        said = reasons(self._signature, value.frame, value.definition.op)
        fitting = (
            words for words, does in said if does.startswith("gives") and axes & set(does.replace(",", "").split())
        )
        return next((words for words in fitting if "declared type" not in words), "")

    # The facts that bear on a size

    def _grounds(self, claims: Iterable[Cond]) -> list[Note]:
        facts = [fact for claim in claims for fact in grounds(self._signature, claim) if fact not in self._cited]
        facts = list(dict.fromkeys(facts))
        self._cited.update(facts)
        stated = [fact for fact in facts if fact.origin.op is not None]
        given = [fact for fact in facts if fact.origin.op is None and not only_names(fact.condition)]
        notes = [Note(printable(f"it is given that {clipped(fact.origin.reason)}")) for fact in given[:3]]
        return notes + cite(self._document, stated, self._terms, self._terms.raw)

    def _uses(self, symbol: Symbol) -> list[Note]:
        """The requirements on a symbol, and the arguments that must share it."""
        signature = self._signature
        inputs = signature.solution.problem.inputs.symbols.values()
        sharing = [other for other in inputs if symbol in signature.formula(other.expr).symbols]
        claims = [c for c in (*signature.requires, *signature.data_facts) if symbol in c.symbols]
        claims += [other.expr == signature.formula(other.expr) for other in sharing]
        places = [input_place(other) for other in sharing]
        shared = [Note(clipped(f"it is in the sizes of {'; '.join(places)}", 300))] if len(places) > 1 else []
        return shared + self._grounds(claims[:_MAX_STEPS])

    # Wording

    def _show(self, formula: Expr) -> str:
        self._symbols.update(formula.symbols)
        return clipped(self._signature.show(formula), 100)

    def _note(self, value: ValueRef, claim: str, reason: str = "") -> Note:
        op, _, position, _ = value.definition
        if value.is_parameter and value.frame.caller is None:
            return Note(printable(f"it is {self._signature.solution.problem.inputs.label(position)}"))
        return note(self._document, Origin(Kind.GIVEN, reason, op, value.frame), claim)

    def _stack(self, op: Operation) -> list[Note]:
        """The callers of the line that the op is placed at."""
        frames = self._document.stack(op)[1:]
        notes = [Note(printable(f"called from {frame}"), frame.file, frame.line) for frame in frames]
        if len(notes) > _MAX_FRAMES:
            last = replace(notes[-1], message=f"... {notes[-1].message}")
            notes[_MAX_FRAMES - 1 :] = [last]
        return notes

    def _definitions(self) -> list[Note]:
        signature, defined, unknown = self._signature, [], []
        for symbol in in_reading_order(self._symbols)[:_MAX_SYMBOLS]:
            name, definition = signature.name(symbol), signature.definition(symbol)
            if definition is None:
                unknown.append(note_at(self._document, symbol.source.op, unknown_text(self._document, name, symbol)))
            elif isinstance(definition.atom, Symbol) and isinstance(definition.atom.source, Input):
                defined.append(f"{name} is {input_place(definition.atom)}")
            else:
                defined.append(f"{name} is {clipped(Terms(self._document, None, {}).raw(definition), 100)}")
        told = {note.message for note in unknown}
        unknown += [note for note in self._terms.definitions() if note.message not in told]
        return [Note(printable(f"where {'; '.join(defined)}"))] * bool(defined) + unknown[:_MAX_SYMBOLS]

    def _told(self, headline: str, notes: Sequence[Note]) -> Explanation:
        definitions, kept = self._definitions(), list[Note]()
        for one in notes:
            kept.append(replace(one, snippet="") if any(one.snippet == other.snippet for other in kept) else one)
        while sum(len(list(one.lines())) for one in kept) + len(definitions) >= _MAX_LINES:
            kept[-2:] = [Note("... and more")]
        kept += definitions
        told = Explanation("\n".join([printable(clipped(headline, 400)), *(line for n in kept for line in n.lines())]))
        told.notes = tuple(kept)
        return told
