"""Running xDSL passes on text, as xdsl-opt does."""

import warnings
from functools import cache

from xdsl.context import Context
from xdsl.dialects import get_all_dialects
from xdsl.parser import Parser
from xdsl.transforms.shape_inference import ShapeInferencePass
from xdsl.utils.exceptions import DiagnosticException

from dimwise.xdsl import InferPass


def parsed(text, *dialects):
    context = Context(allow_unregistered=True)
    for name, dialect in get_all_dialects().items():
        context.register_dialect(name, dialect)
    for dialect in dialects:
        context.load_dialect(dialect)
    module = Parser(context, text).parse_module()
    module.verify()
    return context, module


def run(module_pass, text, *dialects):
    context, module = parsed(text, *dialects)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # xDSL's own pass calls what it has deprecated.
        module_pass.apply(context, module)
    module.verify()
    return str(module)


def ours(text, *dialects):
    return run(InferPass(), text, *dialects)


def theirs(text, *dialects):
    return run(ShapeInferencePass(), text, *dialects)


@cache
def or_refusal(infer, text):
    try:
        return infer(text)
    except DiagnosticException:
        return None


def types(text, *dialects):
    """The type of each named value after the pass. Of several with one name, the last."""
    _, module = parsed(ours(text, *dialects), *dialects)
    values = [value for op in module.walk() for value in op.results]
    values += [value for block in module.walk_blocks() for value in block.args]
    return {value.name_hint: str(value.type) for value in values if value.name_hint}
