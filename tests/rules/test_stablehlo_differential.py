"""With random attributes and sizes, the formulas give what StableHLO's verifier accepts, and refuse what it refuses."""

import random
import re

import pytest
from hlo_programs import verifies
from support import infer, results_at

from dimwise import ShapeError
from dimwise.hosts import bindings

SUM = "({^bb0(%p: tensor<f32>, %q: tensor<f32>): stablehlo.return %p : tensor<f32>})"
GREATER = """({^bb0(%p: tensor<f32>, %q: tensor<f32>):
  %c = stablehlo.compare GE, %p, %q : (tensor<f32>, tensor<f32>) -> tensor<i1>
  stablehlo.return %c : tensor<i1>})"""


class Case:
    """One op. `sample` draws operand shapes that are often valid; `elements` end with the result's."""

    def __init__(self, name, attributes, sample, rank, elements=None, regions=""):
        self.name, self.attributes, self.sample, self.rank = name, attributes, sample, rank
        self.elements, self.regions = elements or ["f32"] * 4, regions

    def text(self, shapes, result):
        types = [tensor(shape, element) for shape, element in zip(shapes, self.elements, strict=False)]
        names, out = [f"%a{i}" for i in range(len(types))], tensor(result, self.elements[-1])
        return f"""func.func @main({", ".join(map("{}: {}".format, names, types))}) -> {out} {{
          %r = "stablehlo.{self.name}"({", ".join(names)}) {self.regions} {{{self.attributes}}} : ({", ".join(types)}) -> {out}
          return %r : {out}
        }}"""


def tensor(shape, element):
    return f"tensor<{''.join(f'{size}x' for size in shape)}{element}>"


def arrays(**lists):
    return ", ".join(f"{k} = array<i64{': ' if v else ''}{', '.join(map(str, v))}>" for k, v in lists.items())


def draw(rng, count, low=0, high=6):
    return [rng.randint(low, high) for _ in range(count)]


def padding(rng, count):
    return f"padding = dense<{[draw(rng, 2, -1, 3) for _ in range(count)]}> : tensor<{count}x2xi64>"


def shuffled(rng, items):
    return rng.sample(list(items), len(items))


def convolution(rng):
    count = rng.randint(1, 2)
    features, batches = rng.choice([(1, 1), (1, 1), (2, 1), (1, 2), (3, 1)])
    labels = [shuffled(rng, [*pair, *map(str, range(count))]) for pair in ("bf", "oi", "bf")]
    numbers = "[{}]x[{}]->[{}]".format(*map(", ".join, labels))
    steps = arrays(**{name: draw(rng, count, 1, 3) for name in ("window_strides", "lhs_dilation", "rhs_dilation")})

    def sample():
        inner, batch, outer = draw(rng, 3, 0, 3)
        named = {"b": batch * batches, "f": inner * features, "i": inner, "o": outer * features * batches}
        return [
            [named.get(label, rng.randint(0, top)) for label in row] for row, top in zip(labels, (8, 4), strict=False)
        ]

    groups = f"feature_group_count = {features}, batch_group_count = {batches}"
    attributes = f"dimension_numbers = #stablehlo.conv<{numbers}>, {steps}, {padding(rng, count)}, {groups}"
    return Case("convolution", attributes, sample, count + 2)


def reduce_window(rng):
    rank = rng.randint(1, 3)
    names = ("window_dimensions", "window_strides", "base_dilations", "window_dilations")
    attributes = f"{arrays(**{name: draw(rng, rank, 1, 3) for name in names})}, {padding(rng, rank)}"
    return Case("reduce_window", attributes, lambda: [draw(rng, rank, 0, 9), []], rank, regions=SUM)


def select_and_scatter(rng):
    attributes = f"{arrays(window_dimensions=draw(rng, 1, 1, 3), window_strides=draw(rng, 1, 2, 3))}, {padding(rng, 1)}"
    regions = f"{GREATER[:-1]}, {SUM[1:]}"
    return Case("select_and_scatter", attributes, lambda: [draw(rng, 1), draw(rng, 1, 0, 3), []], 1, regions=regions)


def pad(rng):
    rank = rng.randint(1, 3)
    low, high, interior = draw(rng, rank, -3, 3), draw(rng, rank, -3, 3), draw(rng, rank, 0, 2)
    attributes = arrays(edge_padding_low=low, edge_padding_high=high, interior_padding=interior)
    return Case("pad", attributes, lambda: [draw(rng, rank), []], rank)


def slice_(rng):
    rank = rng.randint(1, 2)
    starts = draw(rng, rank, 0, 2)
    limits = [start + rng.randint(0, 4) for start in starts]
    attributes = arrays(start_indices=starts, limit_indices=limits, strides=draw(rng, rank, 1, 3))
    return Case("slice", attributes, lambda: [draw(rng, rank, 0, 8)], rank)


def indexing(rng, scatter):
    kinds = [rng.choice(["window", "dropped", "batching"]) for _ in range(rng.randint(1, 3))]
    kept, dropped, batching = (
        [i for i, k in enumerate(kinds) if k == kind] for kind in ("window", "dropped", "batching")
    )
    indexed = rng.sample(kept + dropped, rng.randint(0, len(kept + dropped)))
    places = len(batching) + rng.randint(0, 2)
    implicit = len(indexed) == 1 and rng.random() < 0.5
    vector = places if implicit else rng.randint(0, places)
    paired = rng.sample(range(places), len(batching))
    window = sorted(rng.sample(range(places + len(kept)), len(kept)))
    lists = (window, dropped, batching, [axis + (axis >= vector) for axis in paired], indexed, vector)

    def sample():
        operand, batch = draw(rng, len(kinds), 0, 4), draw(rng, places, 0, 3)
        for axis, place in zip(batching, paired, strict=True):
            batch[place] = operand[axis]
        indices = batch[:vector] + [len(indexed)] * (not implicit) + batch[vector:]
        for place, axis in zip(window, kept, strict=True):
            batch.insert(place, rng.randint(0, operand[axis]))
        return [operand, indices, batch][: 2 + scatter]

    if scatter:
        numbers = (
            "scatter_dimension_numbers = #stablehlo.scatter<update_window_dims = {}, inserted_window_dims = {}, "
            "input_batching_dims = {}, scatter_indices_batching_dims = {}, scatter_dims_to_operand_dims = {}, index_vector_dim = {}>"
        )
        return Case("scatter", numbers.format(*lists), sample, len(kinds), ["f32", "i32", "f32"], SUM)
    numbers = (
        "dimension_numbers = #stablehlo.gather<offset_dims = {}, collapsed_slice_dims = {}, operand_batching_dims = {}, "
        "start_indices_batching_dims = {}, start_index_map = {}, index_vector_dim = {}>, "
    )
    sizes = arrays(slice_sizes=[rng.randint(0, 3 if kind == "window" else 1) for kind in kinds])
    return Case("gather", numbers.format(*lists) + sizes, sample, places + len(kept), ["f32", "i32", "f32"])


def dot_general(rng):
    batch, inner, *free = draw(rng, 4, 0, 2)
    orders = [shuffled(rng, range(batch + inner + extra)) for extra in free]
    numbers = ", ".join(
        f"{side}_batching_dimensions = {order[:batch]}, {side}_contracting_dimensions = {order[batch : batch + inner]}"
        for side, order in zip(("lhs", "rhs"), orders, strict=True)
    )

    def sample():
        shared = draw(rng, batch + inner, 0, 4)
        sizes = [dict(zip(order, shared + draw(rng, 2), strict=False)) for order in orders]
        return [[by_axis[axis] for axis in sorted(by_axis)] for by_axis in sizes]

    return Case("dot_general", f"dot_dimension_numbers = #stablehlo.dot<{numbers}>", sample, batch + sum(free))


def fft(rng):
    kind, lengths, batch = rng.choice(["FFT", "IFFT", "RFFT", "IRFFT"]), draw(rng, rng.randint(1, 3)), rng.randint(0, 1)
    last = lengths[-1] and lengths[-1] // 2 + 1 if kind == "IRFFT" else lengths[-1]
    elements = ["f32" if kind == real else "complex<f32>" for real in ("RFFT", "IRFFT")]
    attributes = f"fft_type = #stablehlo<fft_type {kind}>, {arrays(fft_length=lengths)}"
    return Case("fft", attributes, lambda: [[*draw(rng, batch), *lengths[:-1], last]], batch + len(lengths), elements)


MAKERS = {
    "convolution": convolution,
    "reduce_window": reduce_window,
    "select_and_scatter": select_and_scatter,
    "pad": pad,
    "slice": slice_,
    "gather": lambda rng: indexing(rng, False),
    "scatter": lambda rng: indexing(rng, True),
    "dot_general": dot_general,
    "fft": fft,
}


def as_mhlo(text):
    def dense(found):
        values = found[1] or ""
        return f"dense<{f'[{values}]' if values else ''}> : tensor<{len(values.split())}xi64>"

    return re.sub(r"array<i64(?:: ([^>]*))?>", dense, text).replace("stablehlo", "mhlo")


@pytest.mark.parametrize("name", MAKERS)
def test_agrees_with_the_verifier(name):
    rng, upstream, verdicts = random.Random(name), bindings.iree(), []
    for round_ in range(30):
        case = MAKERS[name](rng)
        open_result = ["?"] * case.rank
        text = case.text([["?"] * len(shape) for shape in case.sample()], open_result)
        try:
            function = infer(as_mhlo(text) if round_ % 10 == 9 else text)
        except ShapeError:
            function = None
        for _ in range(15):
            shapes = case.sample()
            if rng.random() < 0.4 and (shape := rng.choice(shapes)):
                shape[rng.randrange(len(shape))] = rng.randint(0, 4)
            results = function and results_at(function, *shapes)
            static = case.text(shapes, results[0] if results else open_result)
            assert verifies(upstream, static) == bool(results), static
            assert not results or None not in results[0], static
            verdicts.append(bool(results))
    assert sum(verdicts) > 50 and (name == "reduce_window" or not all(verdicts))
