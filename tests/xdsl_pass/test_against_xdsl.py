"""The pass and `refine` against xDSL's own shape inference."""

from random import Random

import pytest
from xdsl_pass.pipelines import Pipeline, chain
from xdsl_pass.running import or_refusal, ours, parsed, theirs

import dimwise
from dimwise.engine.run import solve

SEEDS = range(60)


@pytest.mark.parametrize("seed", SEEDS)
def test_random_pipelines_get_the_same_text_or_the_same_refusal(seed):
    text = str(Pipeline(seed))
    assert or_refusal(ours, text) == or_refusal(theirs, text)


def test_the_pipelines_cover_the_dialect_and_both_verdicts():
    texts = [str(Pipeline(seed)) for seed in SEEDS]
    accepted = [text for text in texts if or_refusal(ours, text)]
    assert 10 <= len(accepted) <= len(texts) - 10
    for feature in (
        "dyn_access",
        ".buffer",
        "lowerext",
        "upperext",
        "_, ",
        "dmp.swap",
        ".cast",
        "scf.if",
        "r1 = stencil.apply",
    ):
        assert any(feature in text for text in accepted), feature


@pytest.mark.parametrize("seed", SEEDS[:12])
def test_refine_writes_the_same_bounds_and_swaps(seed):
    def stencil_ops(text):
        ops = [op for op in parsed(text)[1].body.block.first_op.body.ops if op.name.startswith(("stencil", "dmp"))]
        return [(op.name, op.operand_types, op.result_types, op.properties) for op in ops]

    text = str(Pipeline(seed))
    if (expected := or_refusal(theirs, text)) is None:
        with pytest.raises(dimwise.ShapeError):
            dimwise.load(text).infer()
    else:
        assert stencil_ops(str(dimwise.load(text).infer().refine())) == stencil_ops(expected)


@pytest.mark.parametrize("seed", SEEDS[:12])
def test_a_second_run_changes_nothing(seed):
    once = or_refusal(ours, str(Pipeline(seed)))
    assert once is None or ours(once) == str(parsed(once)[1])


@pytest.mark.parametrize("seed", SEEDS[:12])
def test_neither_bounds_nor_messages_depend_on_the_order_of_visits(seed, monkeypatch):
    program = dimwise.load(str(Pipeline(seed, stages=8)))

    def outcome():
        try:
            return program.infer().to_dict()
        except dimwise.ShapeError as error:
            return str(error)

    expected = outcome()
    for order in range(3):
        monkeypatch.setattr("dimwise.api.entry.solve", lambda *given, order=order: solve(*given, shuffle=Random(order)))
        assert outcome() == expected


def test_a_pipeline_takes_one_visit_for_each_op_that_passes_on_a_demand(monkeypatch):
    from dimwise.engine.demands import DemandSolver

    visits, visit = [], DemandSolver.visit
    monkeypatch.setattr(
        DemandSolver, "visit", lambda self, work, worklist: visits.append(work) or visit(self, work, worklist)
    )
    assert "!stencil.temp<[-100,64]xf64>" in ours(chain(100, margin=100))
    assert len(visits) == 2 * 100 + 2


def test_ops_outside_any_function_keep_their_places():
    text = """
    %in = "test.op"() : () -> !stencil.field<[-4,68]xf64>
    func.func private @between()
    %t = stencil.load %in : !stencil.field<[-4,68]xf64> -> !stencil.temp<?xf64>
    func.func private @top_level()
    stencil.store %t to %in(<[0], [64]>) : !stencil.temp<?xf64> to !stencil.field<[-4,68]xf64>
    """
    assert ours(text) == theirs(text)
    assert "!stencil.temp<[0,64]xf64>" in ours(text)


def test_private_functions_and_nested_modules_are_inferred():
    private = chain(2, margin=2).replace("func.func @main", "func.func private @unused")
    text = f"builtin.module @inner {{\n{private}\n}}\n{chain(1, margin=1)}"
    assert ours(text) == theirs(text)
    assert "?" not in ours(text)


def test_a_pipeline_in_a_time_loop_and_in_a_callee():
    field = "!stencil.field<[-2,64]xf64>"
    steps = chain(2, margin=2).split("\n")[1:-2]
    text = "\n".join(
        [
            chain(1, margin=2).replace("func.func @main", "func.func private @step"),
            f"func.func @main(%a: {field}, %b: {field}, %n: index) {{",
            f"func.call @step(%a, %b) : ({field}, {field}) -> ()",
            f"%r:2 = scf.for %i = %n to %n step %n iter_args(%in = %a, %out = %b) -> ({field}, {field}) {{",
            *steps,
            f"scf.yield %out, %in : {field}, {field}",
            "}\nfunc.return\n}",
        ]
    )
    assert ours(text) == theirs(text)
    assert "?" not in ours(text)
