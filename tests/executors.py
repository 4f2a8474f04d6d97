"""Runs programs in compilers that we did not write."""

import numpy as np

_IREE_FLAGS = {
    "vmvx": ["--iree-hal-local-target-device-backends=vmvx"],
    "llvm-cpu": ["--iree-hal-local-target-device-backends=llvm-cpu", "--iree-llvmcpu-target-cpu=generic"],
}


def run_iree(text, *arrays, entry="main", backend="vmvx"):
    """The results of one function, as a list of NumPy arrays."""
    from iree import runtime
    from iree.compiler import compile_str

    binary = compile_str(text, extra_args=["--iree-hal-target-device=local", *_IREE_FLAGS[backend]])
    context = runtime.SystemContext(config=runtime.Config("local-sync"))
    module = runtime.VmModule.copy_buffer(context.instance, binary)
    context.add_vm_module(module)
    results = context.modules[module.name][entry](*arrays)
    return [np.array(result) for result in (results if isinstance(results, tuple | list) else [results])]
