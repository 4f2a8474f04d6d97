"""Imports the two builds of MLIR's Python bindings, and makes a context in each."""

from __future__ import annotations

import importlib
import importlib.util
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from dimwise.hosts.host import NotInstalled
from dimwise.hosts.versions import private_names_of

_IREE_CORE = "iree.compiler._mlir_libs._mlir"
_importing = threading.RLock()


class Bindings(NamedTuple):
    """`ir` is the build's `mlir.ir` module."""

    ir: Any
    context: Any


def iree() -> Bindings:
    with _importing, private_names_of("iree-base-compiler"):
        _defer_package("iree.compiler")
        # The public `iree.compiler.ir` re-exports this module, and imports numpy for builders that we do not use.
        ir = importlib.import_module(_IREE_CORE).ir
    context = ir.Context(load_on_create_dialects=[])
    # This build does not register `index`, and has it only once a dialect that depends on it is loaded.
    context.get_dialect_descriptor("transform")
    return _configure(ir, context)


def jaxlib() -> Bindings:
    try:
        from jaxlib.mlir import ir
    except ImportError:
        raise NotInstalled("this needs jaxlib; run `pip install jax`") from None
    with private_names_of("jax"):
        from jaxlib.mlir._mlir_libs import _chlo, _jax_mlir_ext, _mlirHlo, _sdy, _stablehlo

        upstream = ir.DialectRegistry()
        _jax_mlir_ext.register_dialects(upstream)
        context = ir.Context(load_on_create_dialects=[])
        context.append_dialect_registry(upstream)
        for register in (_stablehlo.register_dialect, _chlo.register_dialect, _sdy.register_dialect):
            register(context)
        _mlirHlo.register_mhlo_dialect(context)
    return _configure(ir, context)


@contextmanager
def plain_objects() -> Iterator[None]:
    """Meanwhile IREE's bindings hand out ops and attributes without importing their dialects' Python classes.

    Those need numpy, and take longer to import than most programs take to refine.
    """
    with _importing:
        core = sys.modules.get(_IREE_CORE)
        if core is None or "iree.compiler.ir" in sys.modules:  # Then the classes may be in use.
            yield
            return
        packages, core.globals.dialect_search_modules = core.globals.dialect_search_modules, []
        try:
            yield
        finally:
            core.globals.dialect_search_modules = packages


def _configure(ir: Any, context: Any) -> Bindings:
    context.allow_unregistered_dialects = True
    # Without threads MLIR takes no locks, and the process stays safe to fork.
    context.enable_multithreading(False)
    return Bindings(ir, context)


def _defer_package(name: str) -> None:
    """Let a package's submodules be imported now, and run its `__init__` when someone first asks for a name in it.

    That of `iree.compiler` imports its command-line tools and numpy, which takes several times as long as MLIR.
    `importlib.util.LazyLoader` does not serve: importing a submodule wakes it.
    """
    spec = None if name in sys.modules else importlib.util.find_spec(name)
    if spec is None or spec.loader is None:
        return
    package, loader = importlib.util.module_from_spec(spec), spec.loader

    def finish_import(attribute: str) -> Any:
        del vars(package)["__getattr__"]
        loader.exec_module(package)
        return getattr(package, attribute)

    vars(package)["__getattr__"] = finish_import
    sys.modules[name] = package
    parent, _, child = name.rpartition(".")
    setattr(sys.modules[parent], child, package)
