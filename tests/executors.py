"""Runs programs in compilers that we did not write."""

from functools import lru_cache

import numpy as np

_IREE_FLAGS = {
    "vmvx": ["--iree-hal-local-target-device-backends=vmvx"],
    "llvm-cpu": ["--iree-hal-local-target-device-backends=llvm-cpu", "--iree-llvmcpu-target-cpu=generic"],
}


def run_iree(text, *arrays, entry="main", backend="vmvx", flags=()):
    """The results of one function, as a list of NumPy arrays."""
    from iree import runtime
    from iree.compiler import compile_str

    binary = compile_str(text, extra_args=["--iree-hal-target-device=local", *_IREE_FLAGS[backend], *flags])
    context = runtime.SystemContext(config=runtime.Config("local-sync"))
    module = runtime.VmModule.copy_buffer(context.instance, binary)
    context.add_vm_module(module)
    results = context.modules[module.name][entry](*arrays)
    return [np.asarray(result).copy() for result in (results if isinstance(results, tuple | list) else [results])]


@lru_cache(maxsize=1)
def _compile_xla(text):
    import jax
    from jaxlib.xla_client import CompileOptions

    device, options = jax.devices("cpu")[0], CompileOptions()
    # In jaxlib 0.10 these emitters may crash on `or` of a narrowed integer vector.
    options.env_option_overrides = [("xla_cpu_use_fusion_emitters", False)]
    return device, device.client.compile_and_load(text, [device], options)


def run_xla(text, *arrays):
    """The results of `main` on one CPU device, as a list of NumPy arrays. XLA takes only static programs."""
    import jax

    device, executable = _compile_xla(text)
    return [np.asarray(result) for result in executable.execute([jax.device_put(a, device) for a in arrays])]
