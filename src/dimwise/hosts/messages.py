"""Turns a host's diagnostics into short messages that name the cause and the way out."""

from __future__ import annotations

import re
from typing import Any

from dimwise.errors import InputError
from dimwise.hosts.host import Unsupported
from dimwise.hosts.limits import code_of, has_unclosed_brackets
from dimwise.hosts.source import Source
from dimwise.ir.attributes import unquote
from dimwise.ir.syntax import excerpt

_POSITION = re.compile(r'loc\("(.*)":(\d+):(\d+)\)')
_SIGN_OF_MLIR = re.compile(rb'[%@#!][\w"]|\bmodule\b|\bfunc\b|"\w+\.[\w.]+"\s*\(')
_UNKNOWN_DIALECT = re.compile(r"Dialect `(\w*)' not found for custom op '([^']*)'")
_UNKNOWN_OP = re.compile(r"(?:custom op|unregistered operation) '([^']*)' (?:is unknown|found in dialect)")
_RENAMED = {
    "func": "func.func",
    "builtin.func": "func.func",
    "constant": "arith.constant",
    "linalg.init_tensor": "tensor.empty",
    "linalg.tensor_expand_shape": "tensor.expand_shape",
    "linalg.tensor_collapse_shape": "tensor.collapse_shape",
    "linalg.pad_tensor": "tensor.pad",
    "arith.maxf": "arith.maximumf",
    "arith.minf": "arith.minimumf",
    "bufferization.to_memref": "bufferization.to_buffer",
}
_ELEMENTWISE = (
    "abs add ceil div div_unsigned erf exp floor log max min mul negf powf reciprocal round rsqrt select sqrt square "
    "sub tanh elemwise_unary elemwise_binary"
)
_RENAMED |= {f"linalg.{name}": "linalg.elementwise" for name in _ELEMENTWISE.split()}
_RENAMED |= {
    f"linalg.{name}_transpose_{side}": f"linalg.{name} indexing_maps = [...]"
    for name in ("matmul", "batch_matmul")
    for side in "ab"
}
_OLDER = "This looks like the syntax of an older MLIR: export the program again with a newer tool."
_PART = "The text may be only a part of a program. For a pass dump, add `--mlir-print-ir-module-scope`."
# By what MLIR said, followed by a line break and the text from that place on.
_ADVICE = (
    (r"failed to satisfy constraint: .*dense array|expected 'output_shape'|to_tensor' expected 'to'", _OLDER),
    (r"'(?:stable|m)hlo\..* must be .*ranked tensor.*tensor<\*x|\n ?opaque<", _OLDER),
    (r"\n\.\.\.>", "The values were cut out of the text: write `dense_resource<__elided__>` in their place."),
    (r"alias was never defined|undefined symbol alias|does not reference a valid function", _PART),
)
_PRINT_GENERIC = "print the program with `--mlir-print-op-generic` in the tool that made it"


NOT_UTF8 = "it has a name or a string that is not UTF-8"


def message_of(diagnostic: Any) -> str:
    """The bindings cannot hand over a message that quotes such bytes."""
    try:
        return str(diagnostic.message)
    except (RuntimeError, UnicodeError):
        return NOT_UTF8


def first_diagnostic(error: Any) -> tuple[str, str]:
    """The location and message of an `MLIRError`. Its notes are left out: they print whole ops."""
    for diagnostic in getattr(error, "error_diagnostics", ()):
        return str(diagnostic.location), message_of(diagnostic)
    return "", str(error)


def shorten(message: str) -> str:
    return excerpt(message.partition("\n")[0], 300)


def explain_failure(source: Source, location: str, message: str) -> InputError:
    """Why a host could not read `source`."""
    if source.format != "text":
        return _explain_binary(source, message)
    place, quoted, rest = source.name, "", ""
    lines = source.text.rstrip().split(b"\n")
    if len(lines) == 1 and re.fullmatch(rb'[^{}"]*\.(?:mlir|mlirbc|jaxexport)', lines[0]):
        return InputError(f"{source.name} holds a file name, not a program; in Python, pass a file as a pathlib.Path")
    position = _POSITION.fullmatch(location)
    line = int(position[2]) if position and _is_input(position[1], source) else 0
    if position and 0 < line <= len(lines):
        place = f"{source.name}:{line}:{position[3]}"
        start = max(0, int(position[3]) - 80)
        quoted = "\n    " + "..." * bool(start) + excerpt(lines[line - 1][start:].decode(errors="replace"), 120)
        rest = lines[line - 1][max(0, int(position[3]) - 1) :][:8].decode(errors="replace")

    if source.text.lstrip().startswith((b"'", b"b'")) and b"\\n" in source.text:
        return InputError(f"{source.name} holds the `repr` of a Python string; write the string itself to the file")
    if re.match(rb"\s*<?\s*ir_version\s*:", source.text):
        return InputError(f"{source.name} is an ONNX model written as text; give the binary .onnx file")
    if not _SIGN_OF_MLIR.search(source.text):
        return InputError(f"{place}: this is not MLIR; export the program to MLIR or ONNX first{quoted}")
    if message == "unexpected character" and rest:
        return InputError(f"{place}: {_explain_character(rest)}{quoted}")
    if (line >= len(lines) or not line) and _is_truncated(source):
        return InputError(f"{place}: the file ends in the middle of the program; it may be truncated{quoted}")
    if unknown := _UNKNOWN_DIALECT.search(message) or _UNKNOWN_OP.search(message):
        return Unsupported(f"{place}: {_explain_unknown(unknown)}{quoted}")
    quoted += next((f"\n{advice}" for sign, advice in _ADVICE if re.search(sign, f"{message}\n{rest}")), "")
    if "redefinition of" in message and b"// -----" in source.text:
        quoted += "\nThe file has parts divided by `// -----`: pass --split-input-file."
    return InputError(f"{place}: {shorten(message)}{quoted}")


def _is_input(file: str, source: Source) -> bool:
    """A verifier reports an op's own location, which may be in some other file."""
    return file == "-" or (not isinstance(source.content, bytes) and unquote(f'"{file}"') == str(source.content))


def _is_truncated(source: Source) -> bool:
    return has_unclosed_brackets(code_of(source.text))


def _explain_character(text: str) -> str:
    """`text` starts with a character that MLIR does not allow outside strings and comments."""
    if text.startswith("```"):
        return "the program is inside a Markdown fence; remove the lines of backticks"
    import unicodedata

    name = f"U+{ord(text[0]):04X} {unicodedata.name(text[0], '').lower()}".strip()
    advice = "remove it" if text[0].isascii() else "outside strings and comments, MLIR takes only ASCII"
    return f"unexpected character ({name}); {advice}"


def _explain_unknown(unknown: re.Match[str]) -> str:
    op = unknown.groups()[-1]
    dialect, dot, _ = op.partition(".")
    if op in _RENAMED:
        return f"`{op}` is from an older MLIR; write `{_RENAMED[op]}`, or export the program again with a newer tool"
    if not dot or dialect == "std":
        return (
            f"`{excerpt(op)}` is not an op; remove any text that is not the program, "
            "or if this is an older MLIR's syntax, export it again with a newer tool"
        )
    if unknown.re is _UNKNOWN_DIALECT:
        return f"no installed host knows the dialect `{excerpt(dialect)}`; {_PRINT_GENERIC}"
    return (
        f"the installed `{dialect}` dialect has no op `{excerpt(op)}`; "
        "if it is from a newer MLIR upgrade the host, and if from an older one export the program again"
    )


def _explain_binary(source: Source, message: str) -> InputError:
    """Another build's bytecode can fail in any way, even by seeming short. So the next host always gets a try."""
    if source.format == "portable":
        cause, advice = "from a newer StableHLO", "upgrade jaxlib"
    elif "newer" in message:
        return Unsupported(f"{source.name}: {shorten(message)}; upgrade iree-base-compiler, or write it as text")
    else:
        cause, advice = "from another build of MLIR", "write it as text, or if jaxlib wrote it, run `pip install jax`"
    return Unsupported(
        f"{source.name}: cannot read the bytecode: {shorten(message)}\n"
        f"The file may be truncated or damaged. If it is whole, it is {cause}: {advice}."
    )
