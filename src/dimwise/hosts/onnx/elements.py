"""Element types: how ONNX's are written in MLIR, and which a node gives. A file need not declare them."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache

from dimwise.hosts.onnx.protos import Proto
from dimwise.ir.annotations import Size
from dimwise.ir.types import Type, parse_type, shaped_type

UNKNOWN = "!onnx.Unknown"
# By their numbers in TensorProto.DataType.
_ELEMENTS = (
    *(UNKNOWN, "f32", "ui8", "i8", "ui16", "i16", "i32", "i64", "!onnx.String", "i1", "f16", "f64", "ui32", "ui64"),
    *("complex<f32>", "complex<f64>", "bf16", "f8E4M3FN", "f8E4M3FNUZ", "f8E5M2", "f8E5M2FNUZ", "ui4", "i4"),
    *("f4E2M1FN", "f8E8M0FNU", "ui2", "i2", "f6E2M3FN", "f6E3M2FN"),
)
NONE = parse_type("none")
_OTHER = parse_type("!onnx.Opaque")  # a map, a sparse tensor or an opaque type
_CONTAINERS = {"sequence_type": "Seq", "optional_type": "Opt"}

# For each output: an element type, the position of the input whose type it has, or an attribute that gives it. Of
# alternatives the first that is there counts. The last entry serves all further outputs.
_RESULTS = {
    op_type: [entry.split("|") for entry in entries.split()]
    for op_types, entries in {
        "And Equal Greater GreaterOrEqual Less LessOrEqual Not Or Xor": "i1",
        "IsInf IsNaN OptionalHasElement RegexFullMatch": "i1",
        "ArgMax ArgMin NonMaxSuppression NonZero SequenceLength Shape Size": "i64",
        "ConvInteger MatMulInteger MatMulInteger16": "i32",
        "ImageDecoder Unpack": "ui8",
        "TfIdfVectorizer DynamicQuantizeLSTM MatMulIntegerToFloat": "f32",
        "MaxPool StringSplit TopK Unique": "0 i64",
        "Dropout BiasDropout": "0 i1",
        "BitCast Cast": "@to",
        "CastLike Where QLinearWhere": "1",
        "OneHot GatherBlockQuantized": "2",
        "BatchNormalization": "0 3",
        "LayerNormalization": "0 @stash_type|f32",
        "RMSNormalization SimplifiedLayerNormalization": "1 @stash_type|f32",
        "SkipLayerNormalization SkipSimplifiedLayerNormalization": "0 f32 f32 0",
        "Attention": "0 0 2|0 0",
        "GroupQueryAttention": "0 3|0 4|0 0",
        "LinearAttention": "0 3|0",
        "Bernoulli EyeLike RandomNormalLike RandomUniformLike": "@dtype|0",
        "RandomNormal RandomUniform SequenceEmpty": "@dtype|f32",
        "Multinomial": "@dtype|i32",
        "BlackmanWindow HammingWindow HannWindow MelWeightMatrix": "@output_datatype|f32",
        "DequantizeLinear": "@output_dtype|1",
        "DequantizePacked": "@output_dtype|f32",
        "QuantizeLinear": "2|@output_dtype|ui8",
        "DynamicQuantizeLinear": "ui8 f32 ui8",
        "Pack": "@output_type|ui8",
        "QLinearConv QLinearMatMul": "7",
        "QLinearConcat": "1",
        "QAttention": "2",
        "QGemm": "8|f32",
        "EmbedLayerNormalization": "2 i32 2",
        "QEmbedLayerNormalization": "f32 i32",
    }.items()
    for op_type in op_types.split()
}
# The ops of onnxruntime's domain whose types are known: those above, and these, which give that of their first input.
_PLAIN_FUSIONS = """
    BiasAdd BiasGelu BiasSoftmax BiasSplitGelu DynamicQuantizeMatMul FastGelu FusedConv FusedGemm FusedMatMul Gelu
    GemmFastGelu GroupNorm MatMulBnb4 MatMulNBits MoE MultiHeadAttention QLinearAdd QLinearAveragePool
    QLinearGlobalAveragePool QLinearLeakyRelu QLinearMul QLinearSigmoid QLinearSoftmax QMoE QuickGelu
    RelativePositionBias RotaryEmbedding SkipGroupNorm TransposeMatMul
"""
_FUSIONS = {*_RESULTS, *_PLAIN_FUSIONS.split()} - {"Unique"}
_LIKE_FIRST = [["0"]]
_GIVE_SEQUENCES = ("SequenceConstruct", "SequenceEmpty", "SplitToSequence")
_TAKE_ITEMS = ("ConcatFromSequence", "SequenceAt")


def is_fusion(node: Proto) -> bool:
    return bool(node.domain == "com.microsoft" and node.op_type in _FUSIONS)


def element_of(data_type: int) -> str:
    """One that is newer than we are keeps its number."""
    return _ELEMENTS[data_type] if 0 <= data_type < len(_ELEMENTS) else f"!onnx.Element{abs(data_type)}"


@cache
def data_type_of(element: str) -> int:
    return _ELEMENTS.index(element) if element in _ELEMENTS else int(element.removeprefix("!onnx.Element"))


@cache
def tensor_of(element: str) -> Type:
    return shaped_type(None, element)


def container(kind: str, item: Type) -> Type:
    return parse_type(f"!onnx.{kind}<{item.text}>")


def without_shape(declared: Type) -> Type:
    if declared.item is not None:
        return container(declared.text[6:9], without_shape(declared.item))
    return tensor_of(declared.element) if declared.kind == "tensor" else declared


def declared_shape(declared: Proto) -> tuple[Size, ...] | None:
    """Some exporters write -1 for a size that is not known."""
    if not declared.tensor_type.HasField("shape"):
        return None
    sizes = declared.tensor_type.shape.dim
    return tuple(
        [d.dim_value if d.HasField("dim_value") and d.dim_value >= 0 else str(d.dim_param) or None for d in sizes]
    )


def read_type(declared: Proto) -> Type:
    """With the sizes that are numbers."""
    kind = declared.WhichOneof("value")
    if kind in _CONTAINERS:
        return container(_CONTAINERS[kind], read_type(getattr(declared, kind).elem_type))
    if kind not in ("tensor_type", None):
        return _OTHER
    shape = declared_shape(declared)
    sizes = None if shape is None else [size if isinstance(size, int) else None for size in shape]
    return shaped_type(sizes, element_of(declared.tensor_type.elem_type))


def write_type(declared: Type, into: Proto) -> bool:
    """Without any shape. False if ONNX has no way to say it."""
    if declared.item is not None:
        return write_type(
            declared.item, (into.optional_type if "Opt" in declared.text[:9] else into.sequence_type).elem_type
        )
    if declared.kind != "tensor" or declared.element == UNKNOWN:
        return False
    into.tensor_type.elem_type = data_type_of(declared.element)
    return True


def result_types(op_type: str, attributes: Sequence[Proto], operands: Sequence[Type], count: int) -> list[Type]:
    """For an op of the default domain or of onnxruntime's that holds no graph and no tensor."""
    given = {attribute.name: attribute for attribute in attributes}
    first = without_shape(operands[0]) if operands else NONE
    if op_type in ("Identity", "SequenceInsert", "SequenceErase"):
        return [first] * count
    if op_type == "Optional":
        return [container("Opt", without_shape(read_type(given["type"].tp)) if "type" in given else first)] * count
    if op_type in _TAKE_ITEMS or op_type == "OptionalGetElement":
        return [first.item if first.item and (op_type in _TAKE_ITEMS or "Opt" in first.text[:9]) else first] * count

    def element(source: str) -> str | None:
        if source.isdecimal():
            return (
                operands[int(source)].element if int(source) < len(operands) and operands[int(source)].shaped else None
            )
        if source.startswith("@"):
            return element_of(given[source[1:]].i) if source[1:] in given and given[source[1:]].i else None
        return source

    entries, found = _RESULTS.get(op_type, _LIKE_FIRST), []
    for position in range(count):
        chosen = next(filter(None, map(element, entries[min(position, len(entries) - 1)])), UNKNOWN)
        found.append(tensor_of(UNKNOWN if chosen == _OTHER.text else chosen))
    return [container("Seq", item) for item in found] if op_type in _GIVE_SEQUENCES else found
