"""Arguments by name, range and pattern, and output that stays short when there are many."""

import json

import jax
import numpy as np
import pytest

import dimwise
from dimwise.present.series import grouped, positions_text
from examples import llm

TUPLES = """func.func @main(%a: tuple<tensor<?xf32>, tuple<tensor<?x2xf32>, !stablehlo.token>>) -> tensor<?xf32> {
  %x = stablehlo.get_tuple_element %a[0] : (tuple<tensor<?xf32>, tuple<tensor<?x2xf32>, !stablehlo.token>>) -> tensor<?xf32>
  %c = stablehlo.concatenate %x, %x, dim = 0 : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>
  return %c : tensor<?xf32>
}"""


def layers(count, named=True):
    """Each layer appends the new tokens to its own cache, as PyTorch's export of a language model does."""
    T = "tensor<?x?xf32>"
    names = ["input_ids", *(f"past_{i // 2}_{i % 2}" for i in range(count))]
    arguments = [f"%arg{i}: {T}" + f' {{dimwise.name = "{name}"}}' * named for i, name in enumerate(names)]
    body = [f"%{i} = tensor.concat dim(1) %arg{i + 1}, %arg0 : ({T}, {T}) -> {T}" for i in range(count)]
    types = ", ".join([T] * count)
    end = f"return {', '.join(f'%{i}' for i in range(count))} : {types}"
    return "\n".join([f"func.func @main({', '.join(arguments)}) -> ({types}) {{", *body, end, "}"])


def shapes(source, args):
    return dimwise.load(source).infer(args=args).to_dict()["functions"]["main"]["arguments"]


@pytest.mark.parametrize("key", ["1-4", "arg1-arg4", "past*", "past", "*_?_*"])
def test_one_key_means_many_arguments(key):
    assert shapes(layers(4), {"input_ids": "b,s", key: "b,p"}) == [["b", "s"], *[["b", "p"]] * 4]


def test_the_narrower_key_wins():
    assert [shape[1] for shape in shapes(layers(4), {"past_1_0": "_,7", "*": "_,2"})] == ["2", "2", "2", "7", "2"]


def test_the_text_names_arguments_too():
    assert shapes(
        "func.func @main(%ids: tensor<?xi32>, %past: tensor<?xf32>) { return }", {"past": [3], "%ids": [2]}
    ) == [["2"], ["3"]]


@pytest.mark.parametrize(
    ("args", "complaint"),
    [
        ({"input_id": "b,s"}, "there is no argument 'input_id'; did you mean input_ids"),
        ({"cache*": "b,s"}, "there are input_ids, past_0_0"),
        ({"2-9": "b,s"}, "there is no argument 9"),
        ({"3-2": "b,s"}, "is empty"),
        ({0: "1,2", "input_ids": "1,3"}, r"argument 0 \(input_ids\) is given two shapes"),
        ({"past": [(1, 2)] * 3}, "means 4 of the arguments, but is given 3 shapes"),
        ([(1, 2)] * 3, "args has 3 shapes, but @main takes 5"),
        ({0: object()}, "not object"),
    ],
)
def test_a_bad_key_or_value_is_explained(args, complaint):
    with pytest.raises(dimwise.InputError, match=complaint):
        shapes(layers(4), args)


def test_arrays_and_pytrees(model):
    config, _, exported = model
    ids, cache = np.zeros((2, 3), np.int32), llm.cache_shapes(config, 2, 5)
    expected = [["2", "3"], *[["2", "2", "5", "16"]] * 6]
    for args in ((ids, cache), {"ids": ids, "cache": cache}, {0: ids, "cache.1.k": cache[1]["k"]}):
        assert shapes(exported, args) == expected
    assert shapes(exported, {"ids": jax.ShapeDtypeStruct(jax.export.symbolic_shape("n, 2*m"), np.int32)})[0] == [
        "n",
        "2*m",
    ]
    assert shapes(layers(4), {"past": [(np.ones((1, 2)), np.ones((1, 3))), [(1, 4), (1, 5)]]})[1:] == [
        ["1", str(n)] for n in (2, 3, 4, 5)
    ]


def test_names_are_in_the_json_and_in_messages(model):
    program = dimwise.load(model[2])
    function = program.infer().to_dict()["functions"]["main"]
    assert function["argument_names"][:2] == ["ids", "cache[0]['k']"]
    assert function["result_names"][-1] == "result['logits']"
    with pytest.raises(dimwise.ShapeError, match=r"\(cache\[2\]\['v'\]\), dimension 0 is 3.*\(ids\)"):
        program.infer(args={"ids": (2, 1), "cache[2]['v']": (3, 2, 1, 16)})


@pytest.mark.parametrize(
    "given",
    [
        {"args": {"0.0": "5", "0[1][0]": (3, 2)}},
        {"args": {0: "(5), ((3, 2), _)"}},
        {"args": {"a": ((5,), ((3, 2), None))}},
        {"args": {0: "tuple<tensor<5xf32>, tuple<tensor<3x2xf32>, !stablehlo.token>>"}},
        {"sizes": {"d0": 5, "d1": 3}},
    ],
)
def test_sizes_inside_a_tuple(given):
    text = str(dimwise.load(TUPLES).infer().refine(**given))
    assert "?" not in text and "-> tensor<10xf32>" in text


def test_an_assumption_about_a_member_is_recorded():
    refined = dimwise.load(TUPLES).infer(args={"0.0": "n"}).refine(assume=["n <= 4"])
    with pytest.raises(dimwise.ShapeError):
        dimwise.load(str(refined)).infer(args={"0.0": "5"})


def test_flags_come_from_a_file_as_people_save_it(run, tmp_path):
    (model := tmp_path / "model.mlir").write_text(layers(4))
    lines = [
        "# shapes",
        "--arg input_ids = b, s",
        "",
        "--arg 'past*=b,p' \\",
        "--assume=p<=9",
        "--assume",
        "p + s >= 2  # why not",
    ]
    (flags := tmp_path / "flags").write_bytes("\r\n".join(lines).encode("utf-8-sig"))
    typed = run(
        "infer", model, "--json", "--arg", "0=b,s", "--arg", "1-4=b,p", "--assume", "p<=9", "--assume", "p + s >= 2"
    )
    assert json.loads(run("infer", model, "--flags", flags, "--json").out) == json.loads(typed.out)
    assert run("infer", model, f"--flags={flags}", "-o", flags).status == 2
    for text, complaint in (("--flags other", "cannot name another"), ("--arg '0=b", "flags:1: no closing quotation")):
        flags.write_text(text)
        assert complaint in run("infer", model, "--flags", flags).err
    assert "cannot read flags" in run("infer", model, "--flags", tmp_path / "absent").err


def test_sixty_arguments_read_in_a_few_lines(run, tmp_path):
    (model := tmp_path / "model.mlir").write_text(layers(60))
    named, bare = run("infer", model, "--arg", "0=b,s", "--arg", "past*=b,p"), run("infer", model, "--cost")
    assert named.out.splitlines()[:2] == [
        "@main: arg 0: (b, s), args 1-60: (b, p) -> results 0-59: (b, s + p)",
        "  names    arg 0: input_ids, args 1-60: past_0_0 ... past_29_1",
    ]
    assert not named.err and bare.err.count("warning") == 1
    assert "dimension 0 of arguments 1-60 (past_0_0 ... past_29_1) is declared ?" in bare.err
    assert "s{1,3..121} = arg{0..60}.shape[1]" in bare.out and len(bare.out) < 2000


def test_a_series_is_joined_only_where_nothing_is_lost():
    texts = ["(s1, 2)", "(s3, 2)", "(s5, 2)", "(s7, 2)", "(s8, 2)", "(s9, 3)"]
    assert grouped(dict(enumerate(texts))) == [([0, 1, 2, 3], "(s{1,3..7}, 2)"), ([4], "(s8, 2)"), ([5], "(s9, 3)")]
    assert grouped({i: f"s{7 * i * i % 31}" for i in range(1, 11)}) == [([*range(1, 11)], "s{7,28,...,18}")]
    assert positions_text([0, 2, 3, 4, 5, 7, 9, 11, 13]) == "0, 2-5, 7,9..13"


def test_diff_and_reify_call_arguments_by_their_names():
    def program(name, result):
        return dimwise.load(f"""func.func @main(%a: tensor<?xf32> {{dimwise.name = "{name}"}},
            %b: tensor<?xf32> {{dimwise.name = "mask"}}) -> tensor<?xf32> {{
          %sum = arith.addf %a, %{result} : tensor<?xf32>
          return %{result} : tensor<?xf32>
        }}""").infer()

    for name in ("ids", "tokens"):
        told = str(program(name, "a").diff(program(name, "b")))
        assert f") as {name}, (" in told and ") as mask" in told and "arg0" not in told
    assert "argument 1 (mask), dimension 0 must be" in str(program("ids", "b").reify())
