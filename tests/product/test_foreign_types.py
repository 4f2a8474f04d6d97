"""A type whose shape dimwise does not read is not called a scalar."""

import pytest
from support import infer

import dimwise


def passing(of):
    return f"""func.func @main(%x: {of}) -> {of} {{
      %0 = "my.op"(%x) : ({of}) -> {of}
      return %0 : {of}
    }}"""


@pytest.mark.parametrize(
    ("of", "shape"),
    [
        ("!torch.vtensor<[?,4],f32>", None),
        ("vector<[4]xf32>", None),
        ("!my.tile<4x?xf32>", None),
        ("!hal.buffer_view", None),
        ("!stablehlo.token", []),
        ("!my.handle", None),
        ("complex<f32>", []),
    ],
)
def test_the_shape_that_is_told(of, shape):
    found = infer(passing(of))
    assert found["arguments"] == found["results"] == [value["shape"] for value in found["values"]] == [shape]


def test_no_shape_function_is_made_up():
    analysis = dimwise.load(passing("!torch.vtensor<[?,4],f32>")).infer()
    assert str(analysis.refine()).count("!torch.vtensor<[?,4],f32>") == 5
    with pytest.raises(dimwise.InputError, match="result 0"):
        analysis.reify(to="python")
