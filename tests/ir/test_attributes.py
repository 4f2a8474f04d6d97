import math

import pytest

from dimwise.errors import InputError
from dimwise.ir.affine import AffineMap, AffineSet
from dimwise.ir.attributes import Opaque, Struct, SymbolRef, decode, join_dictionary, quote, split_dictionary
from dimwise.ir.types import FunctionType, parse_type

D0, D1, S0 = ("d", 0), ("d", 1), ("s", 0)
I32, F32 = parse_type("i32"), parse_type("f32")


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("-3 : i32", -3),
        ("7", 7),
        ("18446744073709551615 : ui64", 2**64 - 1),
        ("5.000000e-01 : f32", 0.5),
        ("0xFF800000 : f32", -math.inf),
        ("true", True),
        ("false", False),
        ("unit", True),
        (r'"a\22, \C3\A9\0A\\"', 'a", é\n\\'),
        ("[1, [2 : index], []]", [1, [2], []]),
        ("array<i64>", []),
        ("array<i64: 1, -9223372036854775808>", [1, -(2**63)]),
        ("array<i1: true, false>", [True, False]),
        ('{a = 1 : i64, "b c", d = {e = "}"}}', {"a": 1, "b c": True, "d": {"e": "}"}}),
        ('@a::@"b c"', SymbolRef(("a", "b c"))),
        ("tensor<?x3xf32>", parse_type("tensor<?x3xf32>")),
        ("!stablehlo.token", parse_type("!stablehlo.token")),
        ("(i32, f32) -> i32", FunctionType((I32, F32), (I32,))),
        ("() -> ((i32) -> f32)", FunctionType((), (parse_type("(i32) -> f32"),))),
        ("#stablehlo<comparison_direction GE>", "GE"),
        ("[#linalg.iterator_type<parallel>]", ["parallel"]),
        ("#stablehlo.bounds<8>", Struct("stablehlo.bounds", {}, "8")),
        ("#stablehlo.bounds<8, ?>", Struct("stablehlo.bounds", {}, "8, ?")),
        ("#stablehlo.conv<[b, 0, f]x[0, i, o]->[b, 0, f]>", Struct("stablehlo.conv", {}, "[b, 0, f]x[0, i, o]->[b, 0, f]")),
        ("#stablehlo.gather<offset_dims = [1], index_vector_dim = 2>", Struct("stablehlo.gather", {"offset_dims": [1], "index_vector_dim": 2}, "offset_dims = [1], index_vector_dim = 2")),
        ("strided<[1], offset: ?>", Opaque("strided<[1], offset: ?>")),
        ("affine_map<() -> ()>", AffineMap(0, 0, ())),
        ("affine_map<(d0, d1)[s0] -> (d0 + d1 * 2, d0 - 1, -s0)>", AffineMap(2, 1, (("+", D0, ("*", D1, 2)), ("+", D0, -1), ("*", S0, -1)))),
        ("affine_map<(d0, d1) -> (d0 - d1 floordiv 2 mod 3)>", AffineMap(2, 0, (("+", D0, ("*", ("mod", ("floordiv", D1, 2), 3), -1)),))),
        ("affine_map<(d0) -> ((-d0) ceildiv 4, -(d0 ceildiv 4))>", AffineMap(1, 0, (("ceildiv", ("*", D0, -1), 4), ("*", ("ceildiv", D0, 4), -1)))),
        ("affine_set<(d0)[s0] : (d0 - 2 >= 0, s0 == 0)>", AffineSet(1, 1, ((("+", D0, -2), False), (S0, True)))),
    ],
)  # fmt: skip
def test_decode(text, value):
    decoded = decode(text)
    assert (decoded, type(decoded)) == (value, type(value))


@pytest.mark.parametrize(
    ("text", "values", "splat"),
    [
        ("dense<[[1, 2], [3, -4]]> : tensor<2x2xi32>", [1, 2, 3, -4], None),
        ("dense<7> : tensor<3xindex>", [7, 7, 7], 7),
        ("dense<7> : tensor<2000xi64>", None, 7),
        ("dense<> : tensor<0x2xi64>", [], None),
        ("dense<[true, false]> : tensor<2xi1>", [1, 0], None),
        ("dense<1.67772160E+7> : tensor<f32>", [2.0**24], 2.0**24),
        ("dense<1.000980e-01> : tensor<bf16>", [205 / 2048], 205 / 2048),
        ("dense<0x7F80> : tensor<bf16>", [math.inf], math.inf),
        ('dense<"0x0100FFFF"> : tensor<2xi16>', [1, -1], None),
        ('dense<"0x0100FFFF"> : tensor<2xui16>', [1, 65535], None),
        ('dense<"0x0000803F000000C0"> : tensor<2xf32>', [1.0, -2.0], None),
        ('dense<"0x0501"> : tensor<9xi1>', [1, 0, 1, 0, 0, 0, 0, 0, 1], None),
        ('dense<"0xFF00FF"> : tensor<3xi1>', [1, 0, 1], None),
        ("dense<(1.0,2.0)> : tensor<complex<f32>>", None, None),
        ("dense<(1,2)> : tensor<2xcomplex<i32>>", None, None),
        ("dense_resource<blob> : tensor<2xi64>", None, None),
    ],
)
def test_dense(text, values, splat):
    dense = decode(text)
    assert (dense.type.text, dense.values, dense.splat) == (text.rpartition(" : ")[2], values, splat)


def test_dictionaries_round_trip():
    text = 'a.b = [1, 2], "not bare" = "x, y = z", flag'
    assert split_dictionary(text) == {"a.b": "[1, 2]", "not bare": '"x, y = z"', "flag": "unit"}
    assert join_dictionary(split_dictionary(text)) == text


def test_quote_writes_what_mlir_does():
    assert quote('é"\\\n') == r'"\C3\A9\22\\\0A"'
    assert quote(decode(r'"\FF\00"')) == r'"\FF\00"'


def test_what_is_over_100_levels_down_is_left_as_text():
    value = decode("[" * 1000 + "]" * 1000)
    for _ in range(101):
        (value,) = value
    assert value.text == "[" * 899 + "]" * 899


def test_a_type_may_nest_100_deep():
    assert decode("tuple<" * 100 + "i1" + ">" * 100).kind == "tuple"


@pytest.mark.parametrize("text", ["tuple<" * 101 + ">" * 101, f"affine_map<(d0) -> (d0{' + d0' * 5000})>"], ids=["tuple", "affine"])  # fmt: skip
def test_deep_nesting_is_refused(text):
    with pytest.raises(InputError, match="nested more than"):
        decode(text)
