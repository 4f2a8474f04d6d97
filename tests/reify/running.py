"""Calls functions on `index` values in IREE."""

import re

from iree import runtime
from iree.compiler import compile_str


def compiled(text, entry):
    """A function from integers to a list of integers. A failed assertion raises ValueError."""
    flags = ["--iree-hal-target-device=local", "--iree-hal-local-target-device-backends=vmvx"]
    context = runtime.SystemContext(config=runtime.Config("local-sync"))
    module = runtime.VmModule.copy_buffer(context.instance, compile_str(text, extra_args=flags))
    context.add_vm_module(module)

    def call(*arguments):
        try:
            results = context.modules[module.name][entry](*arguments)
        except RuntimeError as error:
            raise ValueError(str(error)) from None
        return [] if results is None else list(results) if isinstance(results, tuple | list) else [results]

    return call


def shape_function_text(program):
    """`@main_shape` alone, so that the model need not be compiled."""
    text = re.search(r"^  func.func @main_shape\(.*?^  }", str(program), re.DOTALL | re.MULTILINE)[0]
    return re.sub(r" loc\((?:unknown|#loc\d*)\)", "", text)


def in_iree(program):
    return compiled(shape_function_text(program), "main_shape")
