"""Makes sure that the graph in a `.pt2` holds no code.

Even without its pickles, the file is not safe to hand to PyTorch. That evaluates the text of a symbolic size, calls
whatever a node names, imports the modules that an argument's structure names, and writes names and guards into Python
source, which it runs. So what we do not need is dropped, and every other string must be of a form that cannot be code.
Nor may a formula be one that SymPy would never finish, such as a tower of powers.
"""

from __future__ import annotations

import ast
import re
from math import prod
from typing import Any

from dimwise.errors import InputError

Json = Any

_ARITHMETIC = "add sub mul truediv floordiv mod pow neg pos and_ or_ lshift rshift eq ne lt le gt ge getitem"
_OPERATOR = re.compile(
    r"torch\.ops\.(?:aten(?!\.(?:from_file|save|_print)\b)|prims|quantized_decomposed|torchao|torchvision)\.\w+\.\w+"
    r"|torch\.ops\.higher_order\.(?:cond|while_loop|flex_attention|wrap_with_set_grad_enabled|wrap_with_autocast)"
    rf"|_operator\.(?:{'|'.join(_ARITHMETIC.split())})|math\.(?:ceil|floor|trunc)"
    r"|torch\.(?:_?sym_(?:float|int|ite|max|min|not|sqrt|sum))",
    re.ASCII,
)
_SYMPY = frozenset(
    """
    Symbol Integer Float Rational Add Mul Pow Max Min Mod PythonMod FloorDiv CleanDiv CeilDiv ModularIndexing
    IntTrueDiv FloatTrueDiv PowByNatural FloatPow ToFloat TruncToInt TruncToFloat FloorToInt CeilToInt RoundToInt
    RoundDecimal Identity Abs floor ceiling Where Piecewise ExprCondPair OpaqueUnaryFn_sqrt
    IsNonOverlappingAndDenseIndicator BitwiseFn_bitwise_and BitwiseFn_bitwise_or Eq Ne Equality Unequality LessThan
    GreaterThan StrictLessThan StrictGreaterThan And Or Not true false oo int_oo
    """.split()  # noqa: SIM905
)
_MAX_LENGTH, _MAX_DEGREE, _MAX_TERMS, _MAX_OPERANDS = 20_000, 64, 1000, 64
# SymPy deletes line breaks before it evaluates a text, which could turn a comment that we have passed over into code.
_ONE_LINE = re.compile(r"[\w ()',.=+-]*", re.ASCII)
_SYMBOL = re.compile(r"(?:s|u|zf|zuf)\d{1,6}")
_NUMBER = re.compile(r"-?\d{1,40}\.?\d{0,40}(?:e[+-]?\d{1,3})?")
_OPTION = re.compile(r"[a-z_]+=(?:True|False|\d{1,3})")
_LITERAL = re.compile(r"(?:Integer|Rational)\(-?(\d+)(?:, \d+)?\)")
_LOAD_IT = "if you trust the file, pass torch.export.load(FILE) to dimwise.load"
_KEPT_METADATA = "stack_trace", "nn_module_stack"


def vetted(model: Json) -> Json:
    """The parts of a serialized `ExportedProgram` that say what it computes."""
    module = model["graph_module"]
    _check(module["signature"])
    _check_graph(module["graph"])
    for name in model["range_constraints"]:
        # PyTorch counts up to the number of such a symbol, one by one.
        if name.startswith(("u", "zuf")) and not _SYMBOL.fullmatch(name):
            raise InputError(f"{name[:80]!r} is no symbol of up to 6 digits; {_LOAD_IT}")
    return {
        **{key: model[key] for key in ("opset_version", "range_constraints", "schema_version")},
        "verifiers": ["TRAINING"],
        "graph_module": {"graph": module["graph"], "signature": module["signature"], "module_call_graph": []},
    }


def _check_graph(graph: Json) -> None:
    """A node is known by its place. By its keys it could be forged, or confused with inputs of the same names."""
    _check({key: part for key, part in graph.items() if key != "nodes"})
    for node in graph["nodes"]:
        _check({key: part for key, part in node.items() if key != "metadata"}, in_node=True)
        node["metadata"] = {key: part for key, part in node["metadata"].items() if key in _KEPT_METADATA}


def _check(part: Json, key: str = "", in_node: bool = False) -> None:
    """`key` is that of the innermost object around the part."""
    if isinstance(part, list):
        for item in part:
            _check(item, key, in_node)
    elif isinstance(part, dict):
        if in_node and key == "as_graph" and part.keys() == {"name", "graph"}:
            _check(part["name"])
            _check_graph(part["graph"])
            return
        for inner, value in part.items():
            if inner in ("custom_obj", "as_custom_obj"):
                raise InputError("it holds a custom object, which can be read only by running a pickle")
            _check(inner)
            _check(value, inner, in_node)
    elif not isinstance(part, str):
        return
    elif key in ("target", "as_operator"):
        # PyTorch makes sure that a target is an op, but not one that is passed as an argument.
        if key == "as_operator" or not _OPERATOR.fullmatch(part):
            raise InputError(f"it calls {part[:80]!r}, which is no op that may be used from a file; {_LOAD_IT}")
    elif key == "expr_str":
        _check_formula(part)
    elif not (in_node and key in ("as_string", "as_strings")):
        # An op's own strings, such as an equation, are only ever written with `repr`.
        check_name(part)


def check_name(name: str) -> None:
    if not re.fullmatch(r"[\w.-]*", name):
        raise InputError(f"the name {name[:80]!r} might be run as code; {_LOAD_IT}")


def _check_formula(text: str) -> None:
    """Such as `Mul(Integer(4), Symbol('s0', positive=True))`. SymPy evaluates a string inside it once more."""
    if len(text) > _MAX_LENGTH:
        raise InputError(f"a size has a formula of more than {_MAX_LENGTH:,} characters; {_LOAD_IT}")
    try:
        tree = ast.parse(text, mode="eval") if _ONE_LINE.fullmatch(text) else None
    except (SyntaxError, ValueError):
        tree = None
    if tree is None or not all(map(_is_harmless, ast.walk(tree))):
        raise InputError(f"the size {text[:80]!r} might be run as code; {_LOAD_IT}")
    try:
        _expanded(tree.body)
    except OverflowError:
        limit = f"a degree of {_MAX_DEGREE}, {_MAX_TERMS:,} terms, and {_MAX_OPERANDS} operands of a function"
        raise InputError(f"the size {text[:80]!r} is too large to work out: the limit is {limit}; {_LOAD_IT}") from None


def _is_harmless(node: ast.AST) -> bool:
    if isinstance(node, ast.Name):
        return node.id in _SYMPY or bool(_SYMBOL.fullmatch(node.id))
    if isinstance(node, ast.Constant):
        is_text = isinstance(node.value, str) and (_SYMBOL.fullmatch(node.value) or _NUMBER.fullmatch(node.value))
        return bool(is_text) or (isinstance(node.value, int) and node.value.bit_length() <= 128)
    if isinstance(node, ast.Call):
        return isinstance(node.func, ast.Name) and all(_OPTION.fullmatch(ast.unparse(k)) for k in node.keywords)
    return isinstance(node, ast.Expression | ast.keyword | ast.UnaryOp | ast.USub | ast.Load)


def _expanded(node: ast.expr) -> tuple[int, int]:
    """Bounds on its degree and its number of terms, once SymPy has multiplied it out. Numbers count as factors too."""
    if isinstance(node, ast.UnaryOp):
        return _expanded(node.operand)
    if not isinstance(node, ast.Call) or not node.args:
        return 1, 1
    name, (degrees, counts) = ast.unparse(node.func), zip(*map(_expanded, node.args), strict=True)
    degree, terms = max(degrees), 1
    if name == "Add":
        terms = sum(counts)
    elif name == "Mul":
        degree, terms = sum(degrees), prod(counts)
    # PyTorch's own power of an integer, as in `1 << n`, stops at 64 bits.
    elif name == "Pow" or (name == "PowByNatural" and not _LITERAL.fullmatch(ast.unparse(node.args[0]))):
        literal = _LITERAL.fullmatch(ast.unparse(node.args[-1]))
        exponent = min(int(literal[1]), _MAX_DEGREE + 1) if literal else _MAX_DEGREE + 1
        degree, terms = degrees[0] * exponent, counts[0] ** exponent
    # A second argument of `Float` is its number of digits, and `Max` compares each pair of its operands.
    most_operands = {"Float": 1, "Pow": 2, "Add": _MAX_TERMS}.get(name, _MAX_OPERANDS)
    if degree > _MAX_DEGREE or terms > _MAX_TERMS or len(node.args) > most_operands:
        raise OverflowError
    return degree, terms
