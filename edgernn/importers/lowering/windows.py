"""Operations that look at several frames: convolution, pooling and reshaping."""

from collections.abc import Callable
from dataclasses import replace
from typing import Literal

import numpy as np

from edgernn.graph import floating
from edgernn.graph.floating import Counter
from edgernn.graph.model import FloatGraph
from edgernn.graph.structure import Delay, Length, Select, Vector, join, part, size_of, split, whole
from edgernn.importers.lowering.builder import GraphBuilder, Tensor, Unsupported
from edgernn.importers.lowering.frames import affine, dense, elementwise

Padding = Literal["valid", "same", "causal"] | tuple[int, int]
WIDEST_WINDOW = 4096  # frames
LONGEST_COUNT = 32767
LONGEST_AVERAGE = 2048  # frames, where the model declares no length; then old frames fade out


def average_limits(graph: FloatGraph) -> dict[str, int]:
    """By layer, the most frames that an average over an open length takes in equal shares."""
    counters = [node for node in graph.nodes if isinstance(node, Counter) and not node.restarts]
    return {node.layer: node.limit for node in counters if node.limit >= LONGEST_AVERAGE}


def need_sequence(x: Tensor) -> None:
    if x.last:
        raise Unsupported("needs a sequence, but gets a single vector")


def convolve(
    build: GraphBuilder,
    x: Tensor,
    kernel: np.ndarray,
    bias: np.ndarray,
    stride: int,
    dilation: int,
    padding: Padding,
) -> Tensor:
    """`kernel` is (taps, features, filters)."""
    if x in build.paddings and padding in ("valid", (0, 0)):  # this way, a causal one can stream
        x, before, after = build.paddings[x]
        padding = before, after
    reach = (len(kernel) - 1) * dilation
    if build.is_lone_frame(x) and not x.last:
        before, after = padding_of(build, x, reach, stride, padding)
        if 0 <= before + after - reach < stride:  # one window, in which all other taps meet zeros
            tap = kernel[np.arange(len(kernel)) * dilation == before].sum(axis=0)
            return replace(dense(build, x, tap.T, bias), mask=())
    windows = windows_of(build, x, len(kernel), stride, dilation, padding)
    return dense(build, windows, kernel.reshape(-1, kernel.shape[2]).T, bias)


def pool(
    build: GraphBuilder,
    x: Tensor,
    largest: bool,
    size: int,
    stride: int,
    padding: Padding,
    counts_padding: bool = False,
) -> Tensor:
    """`counts_padding` makes the padding zeros like any other, which lower an average."""
    before, after = padding_of(build, x, size - 1, stride, padding)
    if counts_padding and (before or after):
        return pool(build, pad(build, x, before, after), largest, size, stride, "valid")
    if build.is_lone_frame(x) and not x.last and 0 <= before + after - (size - 1) < stride:
        return x.unmasked()
    # Repeating the edge frame leaves a maximum as it is, and zeros leave a sum.
    windows = windows_of(build, x, size, stride, 1, padding, edge=largest)
    taps = [join(part(w, tap * x.width, x.width) for w in windows.frames) for tap in range(size)]
    total = taps[0]
    for tap in taps[1:]:
        total = elementwise(build, windows, "maximum" if largest else "add", total, tap)
    pooled = windows.holding(total)
    if largest:
        return pooled
    if not before + after:
        return affine(build, pooled, 1 / size, 0)

    # Padding does not count towards an average, so each frame looks up its own divisor.
    length, group = build.fix_length(x), len(pooled.frames)
    steps = -(-(pooled.skip + build.fix_length(pooled)) // group)
    starts = (np.arange(-group, steps * group) - pooled.skip) * stride - before
    counts = (np.minimum(starts + size, length) - np.maximum(starts, 0)).clip(1)
    shares = split(by_step(build, pooled, 1 / counts.reshape(-1, group)), 1)
    frames = zip(pooled.frames, shares, strict=True)
    return pooled.holding(join(elementwise(build, pooled, "multiply", *pair) for pair in frames))


def pool_globally(build: GraphBuilder, x: Tensor, largest: bool) -> Tensor:
    """A running maximum or mean, so that the model still streams."""
    x = frame_by_frame(build, x)
    if build.is_lone_frame(x):
        return x.final()
    name = build.unique("delay")
    so_far = whole(name, x.width)
    position = len(x.stage.nodes)
    if largest:
        started = after_first_frame(build, x)
        larger = elementwise(build, x, "maximum", so_far, x.vector)
        pooled = build.node(x.stage, Select, x.width, [started, larger, x.vector])
    else:
        known = build.length_is_declared or not x.length.times
        longest = x.length.of(build.length) if known else max(LONGEST_AVERAGE, build.length)
        mask = counted_frames(build, x)
        share = by_step(
            build, x, 1 / np.arange(min(longest, LONGEST_COUNT) + 1).clip(1)[:, None], mask
        )
        difference = elementwise(build, x, "subtract", x.vector, so_far)
        pooled = elementwise(
            build, x, "add", so_far, elementwise(build, x, "multiply", difference, share)
        )
        if mask:
            pooled = build.node(x.stage, Select, x.width, [mask, pooled, so_far])
    x.stage.nodes.insert(position, Delay(name, build.layer, x.width, (pooled,)))
    x.stage.recurrent = True
    return x.holding(pooled).final()


def pad(build: GraphBuilder, x: Tensor, before: int, after: int, edge: bool = False) -> Tensor:
    """Add frames of zeros at each end, or copies of the edge frames. Negative counts crop."""
    need_sequence(x)
    if before == after == 0:
        return x.unmasked()
    stage = build.new_stage("pads or crops the sequence")
    padded = build.move(x.unmasked(), stage, first=-before, edge=edge)
    padded = replace(padded, length=x.length.then(before + after), buffer="")
    if not edge and min(before, after) >= 0:
        build.note_padding(padded)
        build.paddings[padded] = x, before, after
    return padded


def repeat(build: GraphBuilder, x: Tensor, times: int) -> Tensor:
    if times == 1 and build.is_lone_frame(x):
        return replace(x, last=False, buffer="")
    stage = build.new_stage("repeats the result of a whole sequence")
    repeated = build.feed(stage, build.store(x), x.width, Length.fixed(1), edge=True)
    return replace(repeated, length=Length.fixed(times))


def reshape(build: GraphBuilder, x: Tensor, shape: tuple[int, ...]) -> Tensor:
    """To (features,) or (steps, features). One of them may be -1."""
    if (shape in ((-1,), (x.width,)) and x.last) or (shape == (-1, x.width) and not x.last):
        return x
    current = (x.width,) if x.last else (build.fix_length(x), x.width)
    try:
        *steps, width = np.empty(current, bool).reshape(shape).shape
    except ValueError:
        raise Unsupported(f"cannot reshape {current} to {shape}") from None
    if len(steps) > 1:
        raise Unsupported("makes more axes than (steps, features)")
    if (*steps, width) == current:
        return x
    if width == x.width and build.is_lone_frame(x):
        return repeat(build, x, 1) if steps else x.final()
    stage = build.new_stage("reshapes the whole sequence")
    return build.feed(stage, build.store(x), width, Length.fixed(steps[0]) if steps else None)


def frame_by_frame(build: GraphBuilder, x: Tensor) -> Tensor:
    need_sequence(x)
    if len(x.frames) == 1:
        return x
    return build.move(x, build.new_stage("runs faster than another branch"))


def by_step(build: GraphBuilder, x: Tensor, table: np.ndarray, mask: Vector = ()) -> Vector:
    """Row n of the table at the nth step, counting from 1, and its last row from then on."""
    if len(table) > LONGEST_COUNT:
        raise Unsupported(f"would have to count more than {LONGEST_COUNT:,} steps")
    count = build.node(x.stage, floating.Counter, 1, [mask] if mask else [], len(table) - 1)
    return build.node(x.stage, floating.Lookup, table.shape[1], [count], table.astype(float))


def after_first_frame(build: GraphBuilder, x: Tensor) -> Vector:
    """A flag that is 0 up to and at x's first real frame."""
    return by_step(build, x, (np.arange(x.skip + 3) > x.skip + 1)[:, None])


def counted_frames(build: GraphBuilder, x: Tensor) -> Vector:
    """A mask that is 0 during warm-up and on masked frames, or none if there are neither."""
    if x.skip:  # convolution and pooling drop masks, so there are never both
        return by_step(build, x, (np.arange(x.skip + 2) > x.skip)[:, None])
    return x.mask


def padding_of(
    build: GraphBuilder, x: Tensor, reach: int, stride: int, padding: Padding
) -> tuple[int, int]:
    return padding_for(padding, reach, stride, lambda: build.fix_length(x))


def padding_for(
    padding: Padding, reach: int, stride: int, length: Callable[[], int]
) -> tuple[int, int]:
    """`length` is asked only if it matters."""
    if padding == "same":
        spare = (length() - 1) % stride if stride > 1 else 0
        total = max(reach - spare, 0)
        return total // 2, total - total // 2
    return padding if isinstance(padding, tuple) else (reach * (padding == "causal"), 0)


def windows_of(
    build: GraphBuilder,
    x: Tensor,
    taps: int,
    stride: int,
    dilation: int,
    padding: Padding,
    edge: bool = False,
) -> Tensor:
    """A sequence whose frames are windows of x: `taps` frames end to end."""
    need_sequence(x)
    reach = (taps - 1) * dilation
    if not 0 <= min(reach, stride - 1) <= max(reach, stride) <= WIDEST_WINDOW:
        raise Unsupported(f"has a window or stride outside 1 to {WIDEST_WINDOW} steps")
    before, after = padding_of(build, x, reach, stride, padding)
    # A history starts as zeros, which is padding in front unless warm-up frames come between.
    if after or (before and (x.skip or edge or before > reach)):
        x, before = pad(build, x, before, after, edge), 0
    if before:
        build.note_padding(x)
    x = build.grouped(x, stride)
    if x.length.of(build.length) + before <= reach:
        raise Unsupported(f"needs {reach + 1} steps, but gets {x.length.of(build.length)}")

    start = x.skip - before  # where the first window starts among the frames that steps bring
    skip = (start + reach) // stride
    first = start - skip * stride  # where each step's first window starts, among its own frames
    frames = x.frames
    if first < 0:
        name, size = build.unique("history"), -first * x.width
        timeline = join([whole(name, size), x.vector])
        x.stage.nodes.append(
            Delay(name, build.layer, size, (part(timeline, size_of(x.vector), size),))
        )
        frames, first = split(timeline, x.width), 0
    count = len(x.frames) // stride
    vector = join(
        frames[first + n * stride + t * dilation] for n in range(count) for t in range(taps)
    )
    length = x.length.then(before - reach - 1 + stride, stride)
    return Tensor(x.stage, vector, taps * x.width, length, skip)
