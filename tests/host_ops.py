"""The ops that the installed hosts register."""

import mmap
import re
from functools import cache
from pathlib import Path

from dimwise.hosts import bindings


@cache
def known_ops(dialect: str) -> list[str]:
    """The bindings cannot list ops, only confirm a name. The candidates are the names in each build's files."""
    import iree.compiler._mlir_libs
    import jaxlib.mlir.dialects

    libraries = Path(iree.compiler._mlir_libs.__file__).parent.glob("*IREECompiler.*")
    builders = Path(jaxlib.mlir.dialects.__path__[0]).glob(f"_{dialect}_ops_gen.py")
    candidates = set()
    for path in [*libraries, *builders]:
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            candidates |= {name.decode() for name in re.findall(dialect.encode() + rb'\.[\w.-]+(?=[\0"])', data)}
    contexts = [bindings.iree().context, bindings.jaxlib().context]
    for context in contexts:
        context.load_all_available_dialects()
    return sorted(name for name in candidates if any(context.is_registered_operation(name) for context in contexts))
