"""`torch.operator`, which stands for any op that the dialect does not define.

Its `name` is its target, so a rule for `torch.operator "onnx.Add"` or `"torch.mylib.foo"` goes under `@onnx.Add` or
`@torch.mylib.foo`. ATen's ops have one rule for both spellings.
"""

from __future__ import annotations

from dimwise.ir.graph import OpKey
from dimwise.rules.registry import Rule, adapts, builtin, target_attributes, terminators

_NAMESPACES = ("aten", "prims", "quantized_decomposed", "torchao", "torchvision")

target_attributes["torch.operator"] = "name"
terminators("torch.operator_terminator")


@adapts("torch.operator")
def named_op(general: Rule, op_key: OpKey) -> Rule | None:
    name = str(op_key.get("name"))
    return builtin.rules.get(name) if name.removeprefix("torch.").partition(".")[0] in _NAMESPACES else None
