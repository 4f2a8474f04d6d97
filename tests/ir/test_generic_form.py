import random

import pytest

from dimwise.errors import InputError
from dimwise.ir.attributes import SymbolRef, decode
from dimwise.ir.functions import SymbolTable
from dimwise.ir.locations import Frames
from dimwise.ir.reader import read_module
from dimwise.ir.types import parse_type
from dimwise.ir.writer import write_module

PROGRAM = """\
#loc1 = loc("x")
#map = affine_map<(d0) -> (d0 floordiv 2 - 1)>
!pair = tuple<i32, tensor<?x4xf32>>
"builtin.module"() ({
  "func.func"() <{arg_attrs = [{a.b = "n"}, {}], function_type = (!pair, i1) -> (), sym_name = "main"}> ({
  ^bb0(%arg0: !pair loc("x"), %arg1: i1 loc(unknown)):
    %0:2 = "my.op"(%arg0) ({
    ^bb0:
    }, {
    }) {m = #map, s = " loc(#map) ({", at = #loc1} : (!pair) -> (i32, i32) loc(#loc2)
    %1 = "my.neg"(%0#1) {v = dense<[1, 2]> : tensor<2xi8>} : (i32) -> i32 loc(#loc2)
    %2 = "my.neg"(%1) {v = dense<[1, 2]> : tensor<2xi8>} : (i32) -> i32 loc(#loc1)
    "cf.cond_br"(%arg1, %2)[^bb1, ^bb2] <{operandSegmentSizes = array<i32: 1, 0, 1>}> : (i1, i32) -> () loc(#loc2)
  ^bb1:  // pred: ^bb0
    "func.return"() : () -> () loc(#loc2)
  ^bb2(%3: i32 loc(unknown)):  // pred: ^bb0
    "func.return"() : () -> () loc(#loc2)
  }) : () -> () loc(#loc2)
  "builtin.module"() <{sym_name = "inner"}> ({
    "func.func"() <{function_type = () -> (), sym_name = "main", sym_visibility = "private"}> ({
    }) : () -> () loc(#loc2)
  }) : () -> () loc(#loc2)
}) : () -> () loc(#loc2)
#loc2 = loc("model.py":3:1)
"""


def test_reads_values_blocks_and_locations():
    module = read_module(PROGRAM)
    entry, _, last = SymbolTable(module).functions["main"].body
    pair, first, second, branch = entry.ops
    assert (entry.arguments, entry.locations) == (["%arg0", "%arg1"], ['"x"', "unknown"])
    assert entry.types[0].parts[1].shape == (None, 4)
    assert (pair.results, [len(region) for region in pair.regions]) == (("%0#0", "%0#1"), [1, 0])
    assert pair.key.texts == {"m": "affine_map<(d0) -> (d0 floordiv 2 - 1)>", "s": '" loc(#map) ({"', "at": 'loc("x")'}
    assert first.key is second.key
    assert (first.operands, second.results, second.location) == (("%0#1",), ("%2",), "#loc1")
    assert (branch.successors, last.label) == (["^bb1", "^bb2"], "^bb2")
    assert module.op_keys == {op.key for op in module.root.walk()}


def test_what_is_written_reads_back():
    module = read_module(PROGRAM)
    again = read_module(write_module(module))
    assert [(op.key, op.location) for op in again.root.walk()] == [(op.key, op.location) for op in module.root.walk()]
    assert '"my.neg"(%$0$1)' in write_module(module)
    assert "#loc" not in write_module(module, locations=False)


def test_an_attribute_may_span_lines():
    module = read_module('"builtin.module"() ({\n"a.b"() {c = #a.c<1,\n  2>} : () -> ()\n}) : () -> ()')
    assert module.root.regions[0][0].ops[0].key.get("c").body == "1,\n  2"


def test_deep_regions_need_no_recursion():
    module = read_module('"a.b"() ({\n' * 1000 + "}) : () -> ()\n" * 1000)
    assert sum(1 for _ in read_module(write_module(module)).root.walk()) == 1000


def test_symbols_resolve_from_the_nearest_module():
    table = SymbolTable(read_module(PROGRAM))
    outer, inner = table.functions["main"], table.functions["inner::main"]
    assert (outer.public, inner.public, inner.body) == (True, False, [])
    assert outer.argument_attributes == [{"a.b": "n"}, {}]
    assert table.resolve(outer, SymbolRef(("inner", "main"))) is inner
    assert table.resolve(inner, SymbolRef(("main",))) is inner
    assert table.resolve(inner, SymbolRef(("inner", "main"))) is None


def test_the_innermost_frame_of_the_user_is_found():
    frames = Frames(
        '#a = loc("/env/site-packages/flax/linen.py":7:1 to :9)\n#b = loc("model.py":12:4)\n#c = loc("train.py":3:4)\n'
        '#d = loc("layer"(#b))\n#e = loc(callsite(#d at #c))\n#f = loc(callsite(#a at #e))'
    )
    assert str(frames.innermost("#f")) == "model.py:12"
    assert frames.innermost('fused["x", #a]') == ("/env/site-packages/flax/linen.py", 7, False)
    assert frames.innermost("unknown") is None
    assert [str(frame) for frame in frames.stack("fused[#f, #b]")][1:] == ["model.py:12", "train.py:3"]


@pytest.mark.parametrize(
    ("file", "is_model"),
    [
        ("/venv/lib/python3.11/site-packages/transformers/models/llama/modeling_llama.py", True),
        ("/usr/lib/python3/dist-packages/my_models/unet.py", True),
        ("/home/ann/torch/model.py", True),
        ("/venv/lib/python3.11/site-packages/transformers/activations.py", False),
        ("/venv/lib/python3.11/site-packages/torch/nn/modules/linear.py", False),
        ("C:\\\\venv\\\\Lib\\\\site-packages\\\\torch\\\\functional.py", False),
        ("/usr/lib/python3.11/functools.py", False),
    ],
)
def test_only_the_framework_is_skipped(file, is_model):
    frame = Frames("").innermost(f'callsite("{file}":5:0 at "export.py":9:0)')
    assert frame.line == (5 if is_model else 9)


def read_fully(text):
    module = read_module(text)
    write_module(module)
    SymbolTable(module)
    return [form.get(name) for form in module.op_keys for name in form.texts]


ATTRIBUTES = [
    '{a = [1 : i32, 2.5e+00 : f16, 0x7FC0 : bf16], "b\\22" = @f::@"g", c = array<i1: true>, d = (i32) -> (f32, i1)}',
    'dense<"0x0100FFFF"> : tensor<2xi16>',
    "dense<[[1.5, 0xFF800000]]> : tensor<1x2xf32>",
    "affine_map<(d0, d1)[s0] -> (-(d0 + 2) * s0 mod 4, d1 ceildiv 2)>",
    "affine_set<(d0) : (d0 - 1 >= 0, d0 == 0)>",
    "#stablehlo.dot<lhs = [1], kind = #stablehlo<precision HIGH>>",
]
TYPES = ["tuple<tensor<?x4xf32, #stablehlo.bounds<8, ?>>, memref<*xi8, 1>>", "vector<[4]x2xui16>", "tensor<0x3xcomplex<f32>>"]  # fmt: skip


@pytest.mark.parametrize(("parse", "seeds"), [(read_fully, [PROGRAM]), (decode, ATTRIBUTES), (parse_type, TYPES)])
def test_damaged_text_gives_a_result_or_an_input_error(parse, seeds):
    rng = random.Random(0)
    pieces = [*'<>()[]{}",:=%#!^@\\-?*x09 \né²', "", "->", " loc(", "9" * 30, "9" * 5000]
    read = 0
    for _ in range(1500):
        text = rng.choice(seeds)
        for _ in range(rng.randint(1, 3)):
            at, other = rng.randrange(len(text) + 1), rng.randrange(len(text) + 1)
            piece = rng.choice(pieces) if rng.random() < 0.8 else text[other : other + 20]
            text = text[:at] + piece + text[at + rng.choice([0, 1, 1, 8]) :]
        try:
            parse(text)
            read += 1
        except InputError as error:
            assert len(str(error)) < 200
    assert read > 50
