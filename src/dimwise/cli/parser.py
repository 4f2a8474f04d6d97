"""The command line. Imports nothing heavy, so that `--help` is instant."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Sequence
from typing import Any, NoReturn

from dimwise.cli.flag_files import expanded
from dimwise.errors import InputError

_EPILOG = """exit status: 0 fine, 1 the shapes conflict, 2 the input or the call cannot be used

examples:
  dimwise infer model.mlir
  dimwise check model.mlir --arg 0=8,72,64,3
  dimwise refine model.mlir --set b=8 -o batch8.mlir"""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"error: {message}\nsee `{self.prog} --help`\n")


class _Main(_Parser):
    def parse_args(self, args: Any = None, namespace: Any = None) -> Any:
        try:
            return super().parse_args([*expanded(sys.argv[1:] if args is None else args)], namespace)
        except InputError as error:
            self.exit(2, f"error: {error}\n")


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        from importlib.metadata import version

        print(f"dimwise {version('dimwise')}")
        parser.exit()


def build_parser() -> argparse.ArgumentParser:
    parser = _Main(
        prog="dimwise",
        description="Symbolic shape inference for MLIR programs.",
        epilog=_EPILOG,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(
        name: str, purpose: str, groups: Sequence[Any] = (_one_file, _assumptions, _rules)
    ) -> argparse.ArgumentParser:
        subparser = commands.add_parser(name, help=purpose, description=f"{purpose[0].upper()}{purpose[1:]}.")
        for group in groups:
            group(subparser)
        return subparser

    infer = command("infer", "show the shapes of the signature and of every value, and the legal inputs")
    style = infer.add_mutually_exclusive_group()
    style.add_argument("--json", action="store_true", help="print everything as JSON")
    style.add_argument("--annotate", action="store_true", help="print the program with each value's shape beside it")
    infer.add_argument("--cost", action="store_true", help="add formulas for bytes, peak live memory and FLOPs")
    purpose = "find the largest legal value of a symbol whose peak memory fits; give the others with --set"
    infer.add_argument("--fit", metavar="s=16GiB", help=purpose)
    infer.add_argument("--per-device", action="store_true", help="give costs for one device, not for all together")
    _output(infer)

    check = command("check", "explain conflicts, or give a line of summary", (_many_files, _assumptions, _rules))
    check.add_argument("--json", action="store_true", help="print the diagnostics as JSON")
    check.add_argument("--werror", action="store_true", help="exit with 1 if there is a warning")

    why = command("why", "show the few ops that make a value's shape, a symbol or a condition what it is", ())
    why.add_argument("file", metavar="FILE", help="a program; - for standard input")
    why.add_argument("what", metavar="WHAT", help="%%12, @relu:%%3, an argument's name, a symbol or a condition")
    _assumptions(why)
    _rules(why)

    diff = command("diff", "tell whether two programs take the same inputs and give the same shapes", ())
    diff.add_argument("old", metavar="OLD", help="a program or a saved `infer --json`; alone, a file of pass dumps")
    diff.add_argument("new", metavar="NEW", nargs="?", help="a program or a saved `infer --json`")
    diff.add_argument("--json", action="store_true", help="print the verdict as JSON")
    _assumptions(diff)
    _rules(diff)

    refine = command("refine", "write all that is known into the program's types")
    purpose = "write one module, with a function of this name at these sizes; give it once for each bucket"
    refine.add_argument("--bucket", action="append", default=[], metavar="decode:b=1,s=1", help=purpose)
    purpose = "write the range and the multiple of sizes that stay dynamic as util.assume.int, for IREE"
    refine.add_argument("--emit-assumptions", action="store_true", help=purpose)
    _output(refine, "with several sizes, a pattern such as 'model_{b}_{s}.mlir'")
    _format(refine)

    simplify = command("simplify", "remove the run-time shape checks and shape work that are proved needless")
    simplify.add_argument("--explain", action="store_true", help="give each check's proof, or why it stays")
    _output(simplify)
    _format(simplify)

    reify = command("reify", "make a function from the shapes of the inputs to those of the results")
    reify.add_argument("--to", choices=("mlir", "python"), help="default: python if OUT ends in .py, else mlir")
    reify.add_argument("--upper-bounds", action="store_true", help="give a bound for a size that depends on data")
    _output(reify)
    _format(reify)

    _output(command("report", "write the analysis as one HTML page that works offline"))

    lsp = command("lsp", "run a language server on standard input and output; an editor starts it", ())
    lsp.add_argument("--stdio", action="store_true", help=argparse.SUPPRESS)  # Some editors always pass it.

    ops = command("ops", "list each op that has a rule, and where the rule comes from", (_users_rules,))
    ops.add_argument("patterns", metavar="NAME", nargs="*", help="a dialect, part of a name, or a pattern with *")
    return parser


def _one_file(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="MLIR text or bytecode, or a JAX export; - for standard input")
    _splitting(parser)


def _many_files(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", metavar="FILE", nargs="+", help="programs; - for standard input")
    _splitting(parser)


def _splitting(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--split-input-file", action="store_true", help="treat each part between `// -----` alone")


def _assumptions(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("what to analyse")
    group.add_argument("--entry", metavar="NAME", help="default: main if there is one, else every public function")
    for flag, example, purpose in (
        (
            "--arg",
            "0=b,16*h,3",
            "a shape, for a position, a range (2-61), a name or a pattern (past*); _ leaves a size",
        ),
        ("--set", "b=8", "the value of a symbol; refine and check take several, as in b=1,8,32"),
        ("--assume", "'s<=512'", "an assumption about the symbols"),
        ("--flags", "FILE", "more flags from a file, one to a line"),
    ):
        group.add_argument(flag, action="append", default=[], metavar=example, help=purpose)


def _users_rules(parser: argparse.ArgumentParser) -> Any:
    group = parser.add_argument_group("rules")
    purpose = "traits or a signature, as in 'my.op: SameOperandsShape' or '@glue: [n], [m] -> [n + m]'"
    group.add_argument("--rule", action="append", default=[], metavar="'OP: RULE'", help=purpose)
    group.add_argument("--rules", action="append", default=[], metavar="FILE.py", help="run this file for its rules")
    return group


def _rules(parser: argparse.ArgumentParser) -> None:
    group = _users_rules(parser)
    purpose = "read this type's body like a tensor's, as in !sig.buf<4x?xf32>"
    group.add_argument("--shaped-type", action="append", default=[], metavar="'!sig.buf'", help=purpose)
    group.add_argument("--strict", action="store_true", help="make an op without a rule an error")
    group.add_argument("--strict-scalars", action="store_true", help="refuse scalars under the Same*Shape traits")


def _output(parser: argparse.ArgumentParser, more: str = "") -> None:
    purpose = "write to this file, not to standard output" + (f"; {more}" if more else "")
    parser.add_argument("-o", "--output", metavar="OUT", help=purpose)


def _format(parser: argparse.ArgumentParser) -> None:
    purpose = "default: bytecode if OUT ends in .mlirbc, jaxexport for .jaxexport, onnx for an ONNX model, else text"
    formats = "text", "generic", "bytecode", "portable", "jaxexport", "onnx"
    parser.add_argument("--format", choices=formats, help=purpose)
