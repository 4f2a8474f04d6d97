import pytest
from queries.samples import ALIKE, VECTOR, WHOLE_TILES, concat, function, pooled
from support import TRANSFORMER, UNET

import dimwise


def test_a_value_is_traced_past_the_ops_that_only_hand_a_size_on():
    text = function(
        f"%a: {VECTOR}, %one: tensor<1xf32>",
        concat("%longer", "%a", "%one", "tensor<1xf32>"),
        *(f"%v{i + 1} = math.exp {f'%v{i}' if i else '%longer'} : {VECTOR}" for i in range(30)),
        returns="%v30",
    )
    told = dimwise.load(text).infer(args={0: "n"}).why("%v30")
    assert told.startswith("%v30: (n + 1)\n") and "makes n + 1 from n" in told and "2 | %longer = " in told
    assert [note.line for note in told.notes if note.line] == [32, 2]


def test_a_long_chain_shows_both_ends_in_under_40_lines():
    steps = (concat(f"%v{i + 1}", f"%v{i}", "%one", "tensor<1xf32>") for i in range(100))
    told = dimwise.load(function(f"%v0: {VECTOR}, %one: tensor<1xf32>", *steps, returns="%v100")).infer().why("%v100")
    assert "makes s0 + 100 from" in told and "makes s0 + 1 from s0" in told and len(told.splitlines()) < 40


def test_a_constant_is_not_traced_to_an_equal_one_by_chance():
    text = pooled(2, 2).replace("  %zero", "  %four = arith.constant 4 : index\n  %zero")
    told = dimwise.load(text).infer(args={0: [8]}).why("%r")
    assert "makes 4 from 8" in told and "arith.constant" not in told


def test_the_stack_leads_from_the_library_to_the_user():
    library = "/venv/lib/python3.11/site-packages"
    stack = f'callsite("{library}/torch/nn/functional.py":1:0 at callsite("{library}/transformers/models/x/modeling_x.py":57:0 at "/app/export.py":9:0))'
    told = dimwise.load(function(f"%a: {VECTOR}", f"{concat('%r', '%a', '%a')} loc({stack})")).infer().why("%r")
    assert "modeling_x.py:57 gives it" in told and "called from /app/export.py:9" in told and "functional" not in told


def test_every_value_of_a_model_can_be_explained():
    analysis = dimwise.load(UNET).infer()
    assert max(len(analysis.why(value).splitlines()) for value in analysis.values()[::3]) < 40


@pytest.mark.parametrize(
    ("what", "status", "told"),
    [
        ("mask", 0, "checks tokens.shape[1] == mask.shape[1]"),
        ("s", 0, "s is at least 1 and at most 512"),
        ("b*s", 0, "where b is argument 0 (tokens), dimension 0; s is"),
        ("s <= 512", 0, "checks tokens.shape[1] <= 512"),
        ("s < 512", 1, "it is false for (1, 512) as arguments 0 (tokens) and 1 (mask), where s = 512"),
        ("s > 512", 1, "s > 512 never holds"),
        ("t > 1", 2, "there is no symbol 't'"),
        ("%nothing", 2, "there is no value '%nothing'"),
        ("s = 1", 2, "equality is written =="),
    ],
)
def test_the_command(run, what, status, told):
    done = run("why", TRANSFORMER, what)
    assert done.status == status and told in done.out + done.err


def test_a_proof_by_cases_names_its_op_and_an_unknown_size_its_cause():
    assert "tensor.extract_slice" in dimwise.load(WHOLE_TILES).infer().why("s0 % 16 == 0")
    told = dimwise.load(ALIKE).infer().why("%p.shape[0] == s0")
    assert not told.proved and told.counterexample is None and "d0 is not known: the branches of scf.if" in told
