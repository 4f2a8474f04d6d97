"""Ops that change a tensor or a list in place, and the values that can therefore not be followed.

The elements of a `!torch.tensor` are never followed. Its sizes are, unless the program may change those of some such
tensor, as any two may be the same object. A list is followed unless it, or what may be the same list, is changed.
"""

from __future__ import annotations

from collections.abc import Iterator
from weakref import WeakKeyDictionary

from dimwise.dialects.torch.rules import elementwise, indexing, layout, linear, reductions, views  # noqa: F401
from dimwise.dialects.torch.rules.schemas import qualified
from dimwise.dialects.torch.types import is_mutable_tensor, is_optional
from dimwise.ir.functions import Function, SymbolTable
from dimwise.ir.graph import OpKey
from dimwise.ir.types import Type
from dimwise.rules.facts import Facts
from dimwise.rules.op import Op
from dimwise.rules.registry import ShapeRule, builtin, changed_in_place, declare, rule, target_of

_KEEP_SIZES = f"""
    {elementwise.UNARY} {elementwise.RANDOM} {elementwise.BROADCASTING} {indexing.INDEX_PUT} {indexing.SCATTER}
    addmm addmv baddbmm bernoulli.Tensor copy cumprod cumsum detach fill.Tensor
    {indexing.INDEX_UPDATE} {indexing.INDEX_FILL} masked_fill.Tensor masked_scatter renorm tril triu
"""
_CHANGE_SIZES = "addbmm as_strided resize squeeze squeeze.dim squeeze.dims t transpose unsqueeze"
_CHANGE_LISTS = "append.t insert.t _set_item.t sort.int"
_CALLS = "func.call", "func.call_indirect", "util.call"
_NEW_LISTS = "prim::ListConstruct size list.t add.t mul.left_t slice.t"


def in_place(name: str) -> str:
    """`torch.aten.add_.Tensor` for `torch.aten.add.Tensor`, and `__iand__` for `__and__`."""
    dialect, namespace, base, *overload = name.split(".")
    return ".".join([dialect, namespace, f"__i{base[2:]}" if base.startswith("__") else f"{base}_", *overload])


def _gives_self(shapes: ShapeRule) -> ShapeRule:
    def run(op: Op, facts: Facts) -> None:
        facts.equal(op.result, op.operand)
        shapes(op, facts)

    return run


for _base in qualified(_KEEP_SIZES):
    if _base.startswith("torch.aten.") and (_shapes := builtin.rules[_base].shapes):
        declare([in_place(_base)], _gives_self(_shapes), pure=False)
declare(map(in_place, qualified(_CHANGE_SIZES)), pure=False)
declare(qualified(_CHANGE_LISTS), pure=False)
# A slot may be set from anywhere, so it has just the sizes of its type.
_SLOTS = qualified("::global_slot.get ::global_slot.set prim::GetAttr prim::SetAttr")
declare(_SLOTS, pure=False)

_LIST_MUTATORS = set(qualified(_CHANGE_LISTS))
_MUTATORS = {*map(in_place, qualified(_CHANGE_SIZES)), "torch.aten.arange.start_out", *_LIST_MUTATORS, *_SLOTS}
_MAKERS = set(qualified(_NEW_LISTS))


@rule("torch.overwrite.tensor.contents", pure=False)
def overwrite(op: Op, facts: Facts) -> None:
    facts.equal(op.operands[0], op.operands[1], "a tensor is overwritten by one of its own shape")


def _name(op_key: OpKey) -> str:
    return (target_of(op_key) or op_key.name).removeprefix("@")


def _holds_tensor(declared: Type) -> bool:
    """Whether a mutable tensor may be found in it."""
    inside = [*declared.parts, *filter(None, [declared.item])]
    return is_mutable_tensor(declared) or _is_unread(declared) or any(map(_holds_tensor, inside))


def _holds_list(declared: Type) -> bool:
    if declared.item is not None:
        return not is_optional(declared) or _holds_list(declared.item)
    return _is_unread(declared) or any(map(_holds_list, declared.parts))


def _is_unread(declared: Type) -> bool:
    """Such as a dictionary or a module."""
    return declared.kind == "opaque" and declared.dialect == "torch"


def _may_mutate(table: SymbolTable, op_key: OpKey) -> bool:
    """ONNX's ops have value semantics. A callee with a body is searched like any other function."""
    if not any(_holds_tensor(declared) or _holds_list(declared) for declared in op_key.operand_types):
        return False
    if (name := _name(op_key)).startswith("onnx."):
        return False
    if name in _CALLS:
        return not all(function.body for function in table.functions.values())
    return name in _MUTATORS or builtin.lookup(op_key) is None


def _may_pass_on(op_key: OpKey) -> bool:
    """Whether an operand may come out again under another name."""
    name = _name(op_key)
    if target_of(op_key) or name.startswith("torch.aten."):
        return name.endswith("_set_item.str") or (
            builtin.lookup(op_key) is None and any(map(_holds_list, op_key.result_types))
        )
    return name != "torch.prim.ListUnpack"


def _unaliased_lists(function: Function) -> set[str]:
    """Lists of integers or tensors that are made here, and that no op can give another name."""
    used = {name for op in function.positions for name in op.operands}
    made = (op for op in function.positions if op.name in _MAKERS)
    lists = {op.results[0] for op in made if not _holds_list(op.key.result_types[0].item or op.key.result_types[0])}
    for op in function.positions:
        name = _name(op.key)
        if name in _LIST_MUTATORS:
            # It keeps its item, and `append` also gives its list again.
            lists.difference_update(op.operands[used.isdisjoint(op.results) :])
        elif _may_pass_on(op.key):
            lists.difference_update(op.operands)
    return lists


def _exposed(function: Function, mutators: set[OpKey]) -> Iterator[tuple[str, Type, bool]]:
    """The operands that may be changed, each with whether what it holds may be too."""
    for op in function.positions:
        if op.key in mutators:
            deep = _name(op.key) not in _LIST_MUTATORS
            for name, declared in zip(op.operands[: None if deep else 1], op.key.operand_types, strict=False):
                yield name, declared, deep


def _changed(table: SymbolTable) -> dict[Function, frozenset[str]]:
    mutators = {op_key for op_key in table.op_keys if _may_mutate(table, op_key)}
    if not mutators:
        return {}
    unaliased = {function: _unaliased_lists(function) for function in table.functions.values()}
    any_tensor = any_list = False
    for function, lists in unaliased.items():
        for name, declared, deep in _exposed(function, mutators):
            any_tensor |= deep and _holds_tensor(declared)
            any_list |= _holds_list(declared) and name not in lists

    def volatile(function: Function) -> Iterator[str]:
        exposed = {name for name, _, _ in _exposed(function, mutators)}
        for name, (_, _, _, declared) in function.definitions.items():
            changed_list = name in exposed or (any_list and name not in unaliased[function])
            if (any_tensor and _holds_tensor(declared)) or (changed_list and _holds_list(declared)):
                yield name

    return {function: frozenset(volatile(function)) for function in unaliased}


_found: WeakKeyDictionary[SymbolTable, dict[Function, frozenset[str]]] = WeakKeyDictionary()


@changed_in_place("torch.*")
def changed(table: SymbolTable, function: Function) -> frozenset[str]:
    if table not in _found:
        _found[table] = _changed(table)
    return _found[table].get(function, frozenset())
