"""`refine --emit-assumptions`"""

from __future__ import annotations

from collections.abc import Iterable

from dimwise.api.entry import explaining
from dimwise.api.recorded import recorded
from dimwise.api.refining import Refined
from dimwise.engine.run import pose
from dimwise.errors import InputError
from dimwise.ir.functions import SymbolTable
from dimwise.ir.graph import Module
from dimwise.present.wording import count, printable
from dimwise.results.records import Mode
from dimwise.results.signature import Signature
from dimwise.results.solution import Watch
from dimwise.runtime import room_to_work
from dimwise.transforms.assuming import with_assumptions
from dimwise.transforms.linking import replace_ops

_IREE = "util"


def emitted(refined: Refined, entries: Iterable[Signature]) -> Refined:
    """The refined functions carry the user's assumptions, so they are analysed afresh, with the same rules."""
    document, module = refined.document, refined.document.module
    if document.holds_formulas:
        raise InputError(f"{document.name} is not MLIR, so it cannot hold IREE's assumptions; import it to MLIR first")
    table, replacements, notes = SymbolTable(module), {}, list(refined.notes)
    with room_to_work():
        for before in (signature.solution.problem for signature in entries):
            name = before.inputs.function.name
            problem = pose(table, table.functions[name], before.registry, before.options)
            given = recorded(problem.inputs)
            with explaining(document, problem, given):
                early = problem.solve(given, Mode.FORWARD, Watch(trusts_checks=False))
                function, sizes = with_assumptions(early, problem.solve(given, Mode.FULL), _IREE)
            replacements[table.functions[name].op] = [function]
            notes.append(printable(f"@{name}: wrote a range or a multiple for {count(sizes, 'dynamic size')}"))
        op_keys = module.op_keys | {op.key for (function,) in replacements.values() for op in function.walk()}
        module = Module(replace_ops(module.root, replacements), module.locations, op_keys)
    return refined._replace(document=document.derive(module), notes=notes)
