"""The names that a model gives to its inputs' sizes, as ONNX does with `dim_param`."""

from __future__ import annotations

import re
from collections.abc import Iterator

from dimwise.ir.functions import Function

# An argument's attribute, written as onnx-mlir does: "0:batch,1:length".
ATTRIBUTE = "onnx.dim_params"
_ENTRY = re.compile(r"([0-9]{1,3}):([^,]+)")


def is_plain(name: str) -> bool:
    """Any other text, such as `past + 1`, is only a label. Converters write `None` for every size that has no name."""
    return name.isidentifier() and name != "None"


def dimension_names(function: Function) -> Iterator[tuple[str, int, int]]:
    """Each plain name, with its argument and axis."""
    if ATTRIBUTE in function.op.key.texts.get("arg_attrs", ""):
        arguments = zip(function.argument_attributes, function.type.inputs, strict=False)
        for argument, (attributes, declared) in enumerate(arguments):
            for axis, name in _ENTRY.findall(str(attributes.get(ATTRIBUTE, ""))):
                if is_plain(name) and int(axis) < len(declared.shape or ()):
                    yield name, argument, int(axis)
