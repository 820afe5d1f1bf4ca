"""The nodes that treat each element of a stream by itself, and those that count steps."""

import math
from itertools import groupby
from typing import cast

import numpy as np

from edgernn.graph import floating
from edgernn.graph.curves import CURVES
from edgernn.graph.structure import Delay, Select, Vector, join, part, size_of, split
from edgernn.importers.refusals import Unsupported
from edgernn.importers.schedule.builder import FloatGraphBuilder
from edgernn.importers.schedule.streams import Stream

Term = np.ndarray | float  # one for each element of a frame, or one for all
LONGEST_COUNT = 32767  # steps are counted in int16
NARROWEST_BAND = 4  # elements; a loop over fewer costs more than repeating its one factor


def affine(build: FloatGraphBuilder, x: Stream, gain: Term, offset: Term = 0) -> Stream:
    size = size_of(x.vector)
    gains, offsets = (np.resize(np.asarray(term, float), size) for term in (gain, offset))
    return x.holding(build.node(x.stage, floating.Affine, size, [x.vector], gains, offsets))


def apply(build: FloatGraphBuilder, x: Stream, function: str, parameter: Term = 1) -> Stream:
    """Any of tensors.functions.FUNCTIONS."""
    size = size_of(x.vector)
    if function in CURVES:
        number = float(np.ravel(parameter)[0])
        return x.holding(build.node(x.stage, floating.Curve, size, [x.vector], function, number))
    if function in ("leaky_relu", "abs"):
        slopes = np.resize(np.asarray(-1 if function == "abs" else parameter, float), size)
        return x.holding(build.node(x.stage, floating.LeakyRelu, size, [x.vector], slopes))
    if function == "relu6":
        return bound(build, apply(build, x, "relu"), "minimum", 6)
    name = cast(floating.Function, function)
    return x.holding(build.node(x.stage, floating.Activate, size, [x.vector], name))


def combine(build: FloatGraphBuilder, x: Stream, how: floating.Operation, other: Vector) -> Stream:
    """`other` has the size of x's vector, or one element for all."""
    first, second = x.vector, other
    if how != "subtract" and size_of(_one_for_each_band(first)) < size_of(first) == size_of(second):
        first, second = second, first
    inputs = [first, _one_for_each_band(second)]
    return x.holding(build.node(x.stage, floating.Elementwise, size_of(first), inputs, how))


def _one_for_each_band(vector: Vector) -> Vector:
    """(a, a, a, a, b, b, b, b)  ->  (a, b). Any other vector stays as it is."""
    if size_of(vector) > len(vector):
        return vector
    width = math.gcd(*(len(list(same)) for _, same in groupby(vector)))
    return join([vector[::width]]) if width >= min(NARROWEST_BAND, len(vector)) else vector


def bound(build: FloatGraphBuilder, x: Stream, how: floating.Operation, limit: Term) -> Stream:
    """The maximum or the minimum of x and a constant."""
    if how == "maximum" and not np.any(limit):
        return apply(build, x, "relu")
    return combine(build, x, how, constant_like(build, x, limit))


def constant(
    build: FloatGraphBuilder, x: Stream, elements: np.ndarray, stored_like: Vector = ()
) -> Vector:
    """Fixed values in x's stage. They can have the number format of a vector of their size."""
    inputs, values = [stored_like or part(x.vector, 0, 1)], np.asarray(elements, float)
    return build.node(x.stage, floating.Constant, len(values), inputs, values, bool(stored_like))


def constant_like(build: FloatGraphBuilder, x: Stream, values: Term) -> Vector:
    return constant(build, x, np.resize(values, size_of(x.vector)), stored_like=x.vector)


def select(build: FloatGraphBuilder, flags: Vector, chosen: Stream, other: Vector) -> Stream:
    """`flags` has an element for each frame."""
    choices = zip(split(flags, 1), chosen.frames, split(other, chosen.width), strict=True)
    return chosen.holding(join(build.node(chosen.stage, Select, chosen.width, c) for c in choices))


class Running:
    """A value that a stage hands from each step to the next. It starts at 0.

    `before` is what the last step left, and `close` says what this one leaves.
    """

    def __init__(self, build: FloatGraphBuilder, like: Stream) -> None:
        self._stage, self._place = like.stage, len(like.stage.nodes)
        self.before = like.holding(build.node(like.stage, Delay, like.width, ()))

    def close(self, after: Stream) -> Stream:
        delay = self._stage.nodes[self._place]
        self._stage.nodes[self._place] = Delay(delay.name, delay.layer, delay.size, (after.vector,))
        return after


def by_step(build: FloatGraphBuilder, x: Stream, table: np.ndarray, mask: Vector = ()) -> Vector:
    """Row n of the table at the nth step, counting from 1, and its last row from then on.

    A step at which the mask is 0 does not count.
    """
    if len(table) > LONGEST_COUNT + 1:
        raise Unsupported(f"would have to count more than {LONGEST_COUNT:,} steps")
    count = build.node(x.stage, floating.Counter, 1, [mask] if mask else [], len(table) - 1)
    return build.node(x.stage, floating.Lookup, table.shape[1], [count], table.astype(float))


def after_first_frame(build: FloatGraphBuilder, x: Stream) -> Vector:
    """A flag that is 0 up to and at x's first real frame."""
    return by_step(build, x, (np.arange(x.skip + 3) > x.skip + 1)[:, None])


def counted_frames(build: FloatGraphBuilder, x: Stream, mask: Stream | None = None) -> Vector:
    """A flag that is 0 during warm-up and on masked frames, or none if there are neither."""
    if not x.skip:
        return mask.vector if mask else ()
    is_warm = by_step(build, x, (np.arange(x.skip + 2) > x.skip)[:, None])
    return combine(build, mask, "minimum", is_warm).vector if mask else is_warm
