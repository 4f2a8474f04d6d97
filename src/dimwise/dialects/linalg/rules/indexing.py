"""The indexing maps of structured ops: from an attribute, or from what the op's name stands for."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from dimwise.dialects.linalg.rules.destinations import is_container
from dimwise.ir.affine import AffineExpr, AffineMap
from dimwise.rules.op import Op

# One letter for each loop, as in einsum. An empty term is a scalar operand.
_CONTRACTIONS = {
    "dot": "k,k->",
    "matvec": "mk,k->m",
    "vecmat": "k,kn->n",
    "matmul": "mk,kn->mn",
    "matmul_transpose_a": "km,kn->mn",
    "matmul_transpose_b": "mk,nk->mn",
    "quantized_matmul": "mk,kn,,->mn",
    "mmt4d": "mkac,nkbc->mnab",
    "batch_matvec": "bmk,bk->bm",
    "batch_vecmat": "bk,bkn->bn",
    "batch_matmul": "bmk,bkn->bmn",
    "batch_matmul_transpose_a": "bkm,bkn->bmn",
    "batch_matmul_transpose_b": "bmk,bnk->bmn",
    "batch_reduce_matmul": "bmk,bkn->mn",
    "quantized_batch_matmul": "bmk,bkn,,->bmn",
    "batch_mmt4d": "zmkac,znkbc->zmnab",
    "fill_rng_2d": ",,->mn",
}

# The same, but that in the first operand `d`, `h` and `w` slide with the window's loops `D`, `H` and `W`.
_SPATIAL = "dhw"
_CONVOLUTIONS = {
    "conv_1d": "w,W->w",
    "conv_2d": "hw,HW->hw",
    "conv_3d": "dhw,DHW->dhw",
    "conv_1d_nwc_wcf": "nwc,Wcf->nwf",
    "conv_1d_ncw_fcw": "ncw,fcW->nfw",
    "conv_2d_nhwc_hwcf": "nhwc,HWcf->nhwf",
    "conv_2d_nhwc_fhwc": "nhwc,fHWc->nhwf",
    "conv_2d_nchw_fchw": "nchw,fcHW->nfhw",
    "conv_2d_ngchw_fgchw": "ngchw,fgcHW->ngfhw",
    "conv_2d_ngchw_gfchw": "ngchw,gfcHW->ngfhw",
    "conv_2d_nhwgc_gfhwc": "nhwgc,gfHWc->nhwgf",
    "conv_3d_ndhwc_dhwcf": "ndhwc,DHWcf->ndhwf",
    "conv_3d_ncdhw_fcdhw": "ncdhw,fcDHW->nfdhw",
    "depthwise_conv_1d_nwc_wc": "nwc,Wc->nwc",
    "depthwise_conv_1d_ncw_cw": "ncw,cW->ncw",
    "depthwise_conv_1d_nwc_wcm": "nwc,Wcm->nwcm",
    "depthwise_conv_2d_nhwc_hwc": "nhwc,HWc->nhwc",
    "depthwise_conv_2d_nchw_chw": "nchw,cHW->nchw",
    "depthwise_conv_2d_nhwc_hwcm": "nhwc,HWcm->nhwcm",
    "depthwise_conv_3d_ndhwc_dhwc": "ndhwc,DHWc->ndhwc",
    "depthwise_conv_3d_ncdhw_cdhw": "ncdhw,cDHW->ncdhw",
    "depthwise_conv_3d_ndhwc_dhwcm": "ndhwc,DHWcm->ndhwcm",
}
_QUANTIZED = [
    "conv_2d_nhwc_hwcf",
    "conv_2d_nhwc_fhwc",
    "conv_2d_nchw_fchw",
    "conv_2d_ngchw_gfchw",
    "conv_2d_nhwgc_gfhwc",
    "conv_3d_ndhwc_dhwcf",
    "depthwise_conv_2d_nhwc_hwc",
    "depthwise_conv_2d_nhwc_hwcm",
]
_CONVOLUTIONS |= {f"{name}_q": _CONVOLUTIONS[name].replace("->", ",,->") for name in _QUANTIZED}
_POOLINGS = {
    f"pooling_{layout}_{kind}": f"{layout},{window}->{layout}"
    for layout, window, kinds in [
        ("nwc", "W", "sum max min max_unsigned min_unsigned"),
        ("ncw", "W", "sum max"),
        ("nhwc", "HW", "sum max min max_unsigned min_unsigned"),
        ("nchw", "HW", "sum max"),
        ("ndhwc", "DHW", "sum max min"),
    ]
    for kind in kinds.split()
}

# Those from `add` on are gone from MLIR. xDSL has some of them.
_ELEMENTWISE = (
    "copy fill map elementwise add sub mul div div_unsigned max min powf select exp log abs ceil floor negf "
    "reciprocal round sqrt rsqrt square tanh erf"
)


def loop_of(expr: AffineExpr) -> int | None:
    """The loop, if the expression is one loop's index and nothing more."""
    return expr[1] if isinstance(expr, tuple) and len(expr) == 2 and expr[0] == "d" else None


def _projection(loops: int, axes: Sequence[int]) -> AffineMap:
    return AffineMap(loops, 0, tuple(("d", axis) for axis in axes))


def _spelled(spelling: str) -> Callable[[Op], list[AffineMap]]:
    def maps(op: Op) -> list[AffineMap]:
        terms = spelling.replace("->", ",").split(",")
        loops = list(dict.fromkeys(terms[-1] + "".join(terms)))
        found = [_projection(len(loops), [loops.index(letter) for letter in term]) for term in terms]
        spatial = [letter for letter in _SPATIAL if letter.upper() in loops]
        if spatial:
            strides, dilations = (op.ints(name, [1] * len(spatial)) for name in ("strides", "dilations"))
            results = list(found[0].results)
            for letter, stride, dilation in zip(spatial, strides, dilations, strict=True):
                place, tap = loops.index(letter), loops.index(letter.upper())
                results[terms[0].index(letter)] = ("+", ("*", ("d", place), stride), ("*", ("d", tap), dilation))
            found[0] = AffineMap(len(loops), 0, tuple(results))
        return found

    return maps


def _elementwise(op: Op) -> list[AffineMap]:
    rank = op.operands[-1].rank
    ranks = [rank if is_container(operand) and operand.rank else 0 for operand in op.operands]
    return [_projection(rank, range(own)) for own in ranks]


def _transpose(op: Op) -> list[AffineMap]:
    permutation = op.ints("permutation")
    rank = len(permutation)
    return [_projection(rank, [permutation.index(axis) for axis in range(rank)]), _projection(rank, range(rank))]


def _broadcast(op: Op) -> list[AffineMap]:
    added = op.ints("dimensions")
    rank = op.operand.rank + len(added)
    return [_projection(rank, [axis for axis in range(rank) if axis not in added]), _projection(rank, range(rank))]


def _reduce(op: Op) -> list[AffineMap]:
    rank, reduced, count = op.operand.rank, op.ints("dimensions"), max(len(op.operands) // 2, 1)
    kept = [axis for axis in range(rank) if axis not in reduced]
    return [_projection(rank, range(rank))] * count + [_projection(rank, kept)] * count


def _stated(op: Op) -> list[AffineMap]:
    return list(op.attr("indexing_maps"))


_MAPS: dict[str, Callable[[Op], list[AffineMap]]] = {
    **{name: _spelled(spelling) for name, spelling in (_CONTRACTIONS | _CONVOLUTIONS | _POOLINGS).items()},
    **dict.fromkeys(_ELEMENTWISE.split(), _elementwise),
    **dict.fromkeys(["generic", "contract", "scaled_contract"], _stated),
    "transpose": _transpose,
    "broadcast": _broadcast,
    "reduce": _reduce,
}
_MAY_STATE_MAPS = {"matmul", "batch_matmul", "batch_reduce_matmul", "elementwise"}

STRUCTURED_OPS = [f"linalg.{name}" for name in _MAPS]


def indexing_maps(op: Op) -> list[AffineMap]:
    """One map for each operand of a structured op, from its loops to that operand's indices."""
    name = op.name.removeprefix("linalg.")
    return _stated(op) if name in _MAY_STATE_MAPS and op.has("indexing_maps") else _MAPS[name](op)
