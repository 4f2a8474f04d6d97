"""The packages whose private names we use, and what to say when one of those is gone."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from dimwise.hosts.host import NotInstalled

# As in pyproject.toml. Raise an upper bound once the tests pass with the new release.
SUPPORTED = {
    "torch": ">=2.13,<2.14",
    "iree-base-compiler": ">=3.14,<3.15",
    "jax": ">=0.10.2,<0.11",
    "xdsl": ">=0.75,<0.76",
}


@contextmanager
def private_names_of(package: str) -> Iterator[None]:
    """For imports and look-ups that another release of an installed `package` may not have."""
    try:
        yield
    except (ImportError, AttributeError) as error:
        from importlib.metadata import PackageNotFoundError, version

        if "failed to map" in str(error):
            raise NotInstalled(f"cannot import {package} ({error}); allow it more memory") from None
        try:
            installed = f"{package} {version(package)}"
        except PackageNotFoundError:
            raise NotInstalled(f"this needs {package}; run `pip install {package}`") from None
        cause = str(error).partition(" (/")[0]  # without the module's path
        raise NotInstalled(
            f"{installed} lacks a name that dimwise uses ({cause}); run `pip install '{package}{SUPPORTED[package]}'`"
        ) from None
