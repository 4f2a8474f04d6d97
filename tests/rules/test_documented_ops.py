"""Corners that the ops' own documentation settles."""

import pytest
from support import infer, results_at


def sized_by(body, arguments=""):
    """The result has the size %n."""
    return infer(f"""func.func @main({arguments}) -> tensor<?xf32> {{
      {body}
      %r = tensor.empty(%n) : tensor<?xf32>
      return %r : tensor<?xf32>
    }}""")


def test_linearizing_no_indices_gives_the_empty_sum():
    properties = "operandSegmentSizes = array<i32: 0, 0>, static_basis = array<i64>"
    assert results_at(sized_by(f'%n = "affine.linearize_index"() <{{{properties}}}> : () -> index')) == [(0,)]


@pytest.mark.parametrize("basis", ["%a, %b, %c", "%b, %c"])
@pytest.mark.parametrize(("position", "expected"), [(0, 5), (1, 2), (2, 3)])
def test_delinearizing_does_not_compute_with_the_outer_bound(basis, position, expected):
    names = ["%x", "%y", "%z"]
    names[position] = "%n"
    function = sized_by(
        f"{', '.join(names)} = affine.delinearize_index %i into ({basis}) : index, index, index",
        "%i: index, %a: index, %b: index, %c: index",
    )
    assert results_at(function, 5 * 12 + 2 * 4 + 3, 7, 3, 4) == [(expected,)]


@pytest.mark.parametrize("basis", [(0, 3), (-1, 3), (3, 0)])
def test_every_element_of_a_delinearizing_basis_is_positive(basis):
    function = sized_by(
        "%m, %n = affine.delinearize_index %i into (%a, %b) : index, index", "%i: index, %a: index, %b: index"
    )
    assert results_at(function, 0, 1, 3) == [(0,)]
    assert results_at(function, 0, *basis) is None
