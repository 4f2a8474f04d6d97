"""StableHLO's portable artifacts, which jaxlib reads and writes."""

from __future__ import annotations

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from dimwise.errors import InputError
from dimwise.hosts.bindings import Bindings
from dimwise.hosts.messages import explain_failure, message_of, shorten
from dimwise.hosts.source import Source, portable_version
from dimwise.hosts.versions import private_names_of
from dimwise.ir.graph import Module

_DIALECTS = {"builtin", "func", "stablehlo", "chlo", "sdy"}
# The version of an artifact from before headers named one, and of `vhlo` as text.
UNNAMED = "unnamed"
_LAST_BEFORE_1_0 = 20


@private_names_of("jax")
def deserialize(bindings: Bindings, source: Source) -> tuple[Any, str]:
    """The module as StableHLO, and the version that the artifact was written for, or `UNNAMED`."""
    from jaxlib.mlir._mlir_libs import _stablehlo

    data = source.data()
    version, newest = portable_version(data) or UNNAMED, _stablehlo.get_current_version()
    with _diagnostics(bindings) as messages:
        try:
            return _stablehlo.deserialize_portable_artifact(bindings.context, data), version
        except ValueError as error:
            messages.append(str(error))
    if version != UNNAMED and _numbers(version) > _numbers(newest):
        raise InputError(f"{source.name} is for StableHLO {version}, and jaxlib reads up to {newest}; upgrade jaxlib")
    raise explain_failure(source, "", messages[0])


@private_names_of("jax")
def serialize(bindings: Bindings, parsed: Any, module: Module, version: str | None) -> bytes:
    """Without a version, the artifact is for consumers up to four weeks old, as JAX's own are."""
    from jaxlib import _jax
    from jaxlib.mlir._mlir_libs import _stablehlo

    names = {op.name for op in module.root.walk()}
    # XLA's serializer first puts CHLO's ops in terms of StableHLO, as it does when JAX exports a `top_k`.
    serializer = _jax.mlir if any(name.startswith("chlo.") for name in names) else _stablehlo
    if others := sorted(name for name in names if name.partition(".")[0] not in _DIALECTS):
        raise InputError(
            f"a portable artifact holds only StableHLO, not {', '.join(others[:3])}; write text or bytecode"
        )
    newest = _stablehlo.get_current_version()
    if version == UNNAMED:
        # The oldest version that can hold the program is no newer than the input's, so its consumers can read it.
        major, minor, _ = _numbers(newest)
        targets = [f"0.{n}.0" for n in range(_numbers(_stablehlo.get_minimum_version())[1], _LAST_BEFORE_1_0 + 1)]
        targets += [f"{major}.{n}.0" for n in range(minor + 1)]
    elif version:
        targets = [_stablehlo.get_smaller_version(version, newest)]
    else:
        four_weeks = _stablehlo.StablehloCompatibilityRequirement.WEEK_4
        targets = [_stablehlo.get_version_from_compatibility_requirement(four_weeks)]
    for target in targets:
        # Serializing converts the module in place, even when it fails.
        module_to_convert = parsed if target is targets[-1] else _copy(bindings, parsed)
        with _diagnostics(bindings) as messages:
            try:
                return bytes(serializer.serialize_portable_artifact(module_to_convert, target, _uses_shardy(module)))
            except (ValueError, RuntimeError) as error:
                messages.append(str(error))
    raise InputError(f"cannot write a portable artifact for StableHLO {target}: {shorten(messages[0])}")


def _copy(bindings: Bindings, parsed: Any) -> Any:
    stream = io.BytesIO()
    parsed.operation.write_bytecode(stream)
    return bindings.ir.Module.parse(stream.getvalue(), bindings.context)


def _uses_shardy(module: Module) -> bool:
    """A sharding may spell out its mesh, so there need be no `sdy.mesh`, nor any op of that dialect."""
    op_keys = {op.key for op in module.root.walk()}
    return any(op_key.name.startswith("sdy.") or "#sdy" in op_key.properties + op_key.attributes for op_key in op_keys)


def _numbers(version: str) -> list[int]:
    return [int(number) for number in version.split(".")]


@contextmanager
def _diagnostics(bindings: Bindings) -> Iterator[list[str]]:
    """Collects what these calls would print to standard error."""
    messages: list[str] = []

    def keep(diagnostic: Any) -> bool:
        messages.append(message_of(diagnostic))
        return True

    with bindings.context.attach_diagnostic_handler(keep):
        yield messages
