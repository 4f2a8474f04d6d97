"""`python -m fuzz.pytorch.opinfo [PATTERN]`: holds each rule against the calls in PyTorch's own OpInfo samples.

It needs `expecttest`, which PyTorch's test database imports. Some kernels crash or hang on odd sizes, so each op has a
process of its own.
"""

from __future__ import annotations

import argparse
import gc
import multiprocessing
import re
from collections import Counter, defaultdict
from contextlib import suppress
from itertools import islice
from random import Random
from typing import Any

import torch
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._python_dispatch import TorchDispatchMode

import dimwise
from dimwise.rules.registry import builtin
from fuzz.pytorch.calls import ELEMENTS, Spec, dialect_name
from fuzz.pytorch.single import compare, eager, other_sizes, specs_in

_SECONDS = 20


def _plain(argument: Any) -> Any:
    """Raises ValueError for what the dialect cannot spell."""
    if isinstance(argument, list | tuple):
        return list(map(_plain, argument))
    if isinstance(argument, torch.Tensor) and argument.dtype in ELEMENTS and argument.numel() < 20_000:
        return Spec(tuple(argument.shape), argument.dtype)
    if isinstance(argument, torch.Tensor | complex | torch.Generator) or argument is torch.complex32:
        raise ValueError
    return argument


class _Recorder(TorchDispatchMode):  # type: ignore[misc]
    """Sees each op, and those that it is made of. Of calls that differ only in their sizes, it keeps one."""

    def __init__(self) -> None:
        super().__init__()
        self.calls: dict[Any, dict[str, list[Any]]] = defaultdict(dict)

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        with suppress(ValueError):
            rest = [kwargs.get(p.name, p.default_value) for p in op._schema.arguments[len(args) :]]
            arguments = _plain([*args, *rest])
            key = re.sub(r"shape=\([^)]*\)", lambda found: re.sub(r"\d+", "", found[0]), repr(arguments))
            self.calls[op].setdefault(key, arguments)
        with self:
            results = op.decompose(*args, **kwargs)
        return op(*args, **kwargs) if results is NotImplemented else results


def _recorded() -> dict[Any, dict[str, list[Any]]]:
    recorder = _Recorder()
    for info in op_db:
        dtypes = [d for d in (torch.float32, torch.int64, torch.complex64) if d in info.supported_dtypes("cpu")]
        samples = list(islice(info.sample_inputs("cpu", dtypes[0]), 3000)) if dtypes else []
        for sample in samples[:: len(samples) // 80 | 1]:
            # In inference mode, an op reaches the recorder before it is decomposed.
            with suppress(Exception), torch.inference_mode(), recorder:
                info.op(sample.input, *sample.args, **sample.kwargs)
    return recorder.calls


def _examine(op: Any, calls: list[list[Any]], count: int, tallies: Any) -> None:
    """Where eager PyTorch and its meta kernels disagree, there is no verdict."""
    rng, tally, shown = Random(op.name()), Counter[str](), set[str]()
    for arguments in rng.sample(calls, min(count, len(calls))):
        shapes = [spec.shape for spec in specs_in(arguments)]
        with suppress(dimwise.InputError):  # The dialect's verifier refuses a few calls that PyTorch takes.
            for kind, sizes, detail in compare(op, arguments, [shapes, *(other_sizes(rng, shapes) for _ in range(20))]):
                if kind in ("wrong", "missed"):
                    cpu, meta = (_outline(eager(op, arguments, sizes, device)) for device in ("cpu", "meta"))
                    kind = kind if cpu == meta else "no verdict"
                tally[kind] += 1
                if kind in ("wrong", "missed") and kind not in shown:
                    shown.add(kind)
                    print(f"{kind}: {op} at {list(sizes)}: {detail[:120]}", flush=True)
    tallies.put(tally)


def _outline(results: Any) -> object:
    if isinstance(results, list | tuple):
        return list(map(_outline, results))
    return None if isinstance(results, Exception) else getattr(results, "shape", ())


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m fuzz.pytorch.opinfo", description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="only ops whose name has this regular expression")
    parser.add_argument("--calls", type=int, default=10, help="the most calls of one op (default: 10)")
    options = parser.parse_args()
    torch.set_num_threads(1)
    # What the first call loads is loaded once, and not in each process.
    list(compare(torch.ops.aten.matmul.default, [Spec((2,))] * 2, [[(2,), (2,)]]))
    eager(torch.ops.aten.add.Tensor, [Spec((2,))] * 2, [(2,), (2,)], "meta")
    forking, total = multiprocessing.get_context("fork"), Counter[str]()
    tallies = forking.SimpleQueue()
    recorded = _recorded()
    gc.freeze()  # Or each process would copy the pages of all these objects.
    for op, calls in recorded.items():
        if builtin.find(dialect_name(op)) and not op._schema.is_mutable and re.search(options.pattern, op.name()):
            process = forking.Process(target=_examine, args=(op, list(calls.values()), options.calls, tallies))
            process.start()
            process.join(_SECONDS)
            process.kill()
            total.update({"ops that crashed or hung": 1} if tallies.empty() else tallies.get() + Counter(ops=1))
    print(", ".join(f"{count:,} {kind}" for kind, count in total.most_common()))
    return int(total["wrong"] > 0)


if __name__ == "__main__":
    raise SystemExit(main())
