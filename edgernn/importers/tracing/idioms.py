"""Recognize what exporters write as several operations, and edgernn computes better as one.

Where there are many spellings, an idiom is known by its values on a few samples.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress

import numpy as np

from edgernn.importers.lowering import frames
from edgernn.importers.lowering.ids import OTHER_SEQUENCE, ZERO
from edgernn.importers.tracing.algebra import Algebra, NoMatch
from edgernn.importers.tracing.entries import (
    AcrossRow,
    Attend,
    ByElement,
    Choice,
    Combine,
    Entry,
    Function,
    Magnitude,
    Reduce,
    Scale,
    function_values,
)
from edgernn.importers.tracing.tape import DEEPEST_PROBE, Tape

Idiom = Callable[[Tape, Entry], np.ndarray | None]  # the ids that replace the entry's, if it is one

ACTIVATIONS = (
    *("sigmoid", "tanh", "elu", "selu", "gelu", "gelu_tanh", "hard_swish", "mish", "softplus"),
    *("softsign", "swish"),
)
NEGLIGIBLE_FLOOR = 1e-11  # under a square root, where it only keeps a gradient finite
GRID = np.sinh(np.linspace(-7, 7, 313))  # to 548, short of where exp overflows, and dense near 0
WIDE_GRID = np.sinh(np.linspace(-18, 18, 801))  # past any bound that a choice could mean


def rewrite(tape: Tape, idiom: Idiom) -> None:
    for entry in tape.newest_first():
        if (entry.ids >= 0).any() and (ids := idiom(tape, entry)) is not None:
            tape.replace(entry.ids, ids)


def _added(tape: Tape, new: Entry, old: Entry) -> np.ndarray:
    return tape.add(new, new.inputs[0] == OTHER_SEQUENCE, old)


def _is_close(actual: np.ndarray, expected: np.ndarray) -> bool:
    return np.allclose(actual, expected, rtol=2e-5, atol=2e-6)


def activation(tape: Tape, entry: Entry) -> np.ndarray | None:
    for x in reversed(list(_sole_inputs(tape, entry))):
        own = entry.ids >= 0
        y = tape.probe(entry.ids[own][:1], x[:1], GRID[:, None])[:, 0]
        ids = np.full_like(entry.ids, OTHER_SEQUENCE)
        ids[own], ones = x, np.broadcast_to(1.0, ids.shape)
        name = next((name for name in ACTIVATIONS if _is_close(y, function_values(name, GRID))), "")
        if not name and y[0] < 0 and _is_close(y, function_values("elu", GRID, -y[0])):
            return _added(tape, Function((ids,), "elu", ones * -y[0]), entry)
        if not name and isinstance(entry, Choice):
            leak = y[0] / GRID[0]
            if _is_close(y, function_values("leaky_relu", GRID, leak)):
                return _added(tape, Function((ids,), "leaky_relu", ones * leak), entry)
        if not name and (ramp := (y > 1e-6) & (y < 1 - 1e-6)).sum() > 1 and np.ptp(y) > 0.999:
            slope, offset = np.polyfit(GRID[ramp], y[ramp], 1)
            # One that falls is a GRU's 1 - z, which has to stay tied to its z.
            if slope > 0 and _is_close(y, np.clip(slope * GRID + offset, 0, 1)):
                name = frames.hard_sigmoid(slope, offset) or ""
                if not name:
                    stretched = Scale((ids,), ones * 6 * slope, ones * (6 * offset - 3))
                    name, ids = "hard_sigmoid", _added(tape, stretched, entry)
        if name:
            return _added(tape, Function((ids,), name, ones), entry)
    return None


def needless_choice(tape: Tape, entry: Entry) -> np.ndarray | None:
    """One that only spares floats their rounding, as in PyTorch's softplus and lerp."""
    if not isinstance(entry, Choice) or entry.compute is not np.where:
        return None
    own = entry.ids[entry.ids >= 0]
    for x in _sole_inputs(tape, entry):
        y, *branches = (
            tape.probe(ids[:1], x[:1], WIDE_GRID[:, None])
            for ids in (own, *entry.operands(own)[1:])
        )
        for branch, ids in zip(branches, entry.inputs[1:], strict=True):
            if _is_close(branch, y):
                return ids
    with suppress(NoMatch):
        a, b = map(Algebra(tape).expand, entry.operands(own)[1:])
        if a.keys() == b.keys() and all(_is_close(a[term], b[term]) for term in a):
            return entry.inputs[1]
    return None


def _sole_inputs(tape: Tape, entry: Entry) -> Iterator[np.ndarray]:
    """Each vector of which the entry is one function for all elements, by two or more steps."""
    frontier = [entry.ids[entry.ids >= 0]]
    for steps in range(DEEPEST_PROBE):
        frontier.sort(key=lambda ids: ids[0])
        maker = tape.maker(ids := frontier.pop())
        if not isinstance(maker, ByElement):
            return
        fixed = [maker.at(term, ids) for term in maker.terms]
        for x in maker.operands(ids):
            fixed += [x] if (x <= ZERO).all() else []
            is_new = (x > ZERO).any() and not any(np.array_equal(x, other) for other in frontier)
            frontier += [x] if is_new else []
        if any(map(np.ptp, fixed)) or not 0 < len(frontier) < 6:
            return
        if steps and len(frontier) == 1:
            yield frontier[0]


def magnitude(tape: Tape, entry: Entry) -> np.ndarray | None:
    """sqrt(a * a + b * b), or the logarithm of a power. A square would need twice the bits."""
    if not (isinstance(entry, Function) and (entry.is_power(0.5) or entry.name == "log")):
        return None
    ids, floor = entry.inputs[0][entry.ids >= 0], np.zeros(1)
    total = tape.maker(ids)
    if isinstance(total, Scale) and (total.at(total.gain, ids) == 1).all():
        ids, floor = total.operands(ids)[0], total.at(total.offset, ids)
    parts = [np.full_like(entry.ids, OTHER_SEQUENCE) for _ in range(2)]
    roots = _roots(tape, ids)
    for part, root in zip(parts, roots, strict=False):
        part[entry.ids >= 0] = root
    if not roots or np.ptp(floor) or floor[0] < 0:
        return None
    if entry.name != "log":
        is_plain = len(roots) == 2 and floor[0] < NEGLIGIBLE_FLOOR
        return _added(tape, Magnitude(tuple(parts)), entry) if is_plain else None
    size = _added(tape, Magnitude(tuple(parts)), entry) if len(roots) == 2 else parts[0]
    return _added(tape, Function((size,), "log_of_square", np.full(size.shape, floor[0])), entry)


def _roots(tape: Tape, ids: np.ndarray) -> list[np.ndarray]:
    """a, or a and b, if the ids are a * a or a * a + b * b. The sum may be along an axis of two."""
    total, squares = tape.maker(ids), [ids]
    if isinstance(total, Combine) and total.operation == "add":
        squares = total.operands(ids)
    elif isinstance(total, Reduce) and total.how == "sum":
        squares = list(total.sources(ids).T)
    roots = []
    for square in squares if len(squares) <= 2 else []:
        maker = tape.maker(square)
        if not (isinstance(maker, Combine) and maker.operation == "multiply"):
            return []
        root, other = maker.operands(square)
        if not np.array_equal(root, other):
            return []
        roots.append(root)
    return roots


def across_row(tape: Tape, entry: Entry) -> np.ndarray | None:
    """Layer normalization and softmax, along the axis of a reduction that lies a few steps back."""
    if not isinstance(entry, Combine):
        return None
    ids, rng = entry.ids[entry.ids >= 0][:1], np.random.default_rng(0)
    for x, axis in _reduced_inputs(tape, ids, entry.ids.shape):
        rows, results = (
            np.moveaxis(a, axis, -1)[(np.moveaxis(entry.ids, axis, -1) >= 0).all(-1)]
            for a in (x, entry.ids)
        )
        given, wanted = rows.ravel(), results.ravel()
        if given.min(initial=0) < 0 or not given.size:
            continue
        # A small sample shows epsilon, and a constant one the offset.
        sizes = np.array([0, 1, 3, 1e-3, 1e-2])[:, None, None]
        samples = sizes * rng.normal(size=(len(sizes), *rows.shape))
        y = tape.probe(wanted, given, samples.reshape(len(sizes), -1)).reshape(samples.shape)
        turned = np.moveaxis(x, axis, -1)
        powers = np.exp(samples)
        if _is_close(y, powers / powers.sum(-1, keepdims=True)):
            return np.moveaxis(_added(tape, AcrossRow((turned,), "softmax"), entry), -1, axis)
        if terms := _normalization_terms(samples, y):
            standard = _added(tape, AcrossRow((turned,), "standardize", terms[0]), entry)
            gain, offset = (np.broadcast_to(term, standard.shape) for term in terms[1:])
            return np.moveaxis(_added(tape, Scale((standard,), gain, offset), entry), -1, axis)
    return None


def _reduced_inputs(
    tape: Tape, ids: np.ndarray, shape: tuple[int, ...]
) -> Iterator[tuple[np.ndarray, int]]:
    """The arrays that these ids may be a function of, row by row, and the axis of their rows."""
    for _ in range(DEEPEST_PROBE):
        earlier = [np.zeros(0, np.int64)]
        for maker in tape.makers(ids):
            own = ids[tape.maker_numbers(ids) == tape.maker_numbers(np.array(maker.first))][:1]
            if isinstance(maker, ByElement):
                earlier += maker.operands(own)
            elif isinstance(maker, Reduce) and maker.inputs[0].size == np.prod(shape):
                x, count = maker.inputs[0].reshape(shape), maker.sources(own).size
                inner = tape.maker(x[x >= 0])
                choices = [x]
                if isinstance(inner, Function) and inner.name == "exp":
                    choices = [np.where(x >= 0, inner.operands(x.clip(inner.first))[0], x)]
                yield from (
                    (c, axis) for c in choices for axis, n in enumerate(shape) if n == count > 1
                )
                earlier.append(maker.sources(own)[:, 0])
        ids = np.concatenate(earlier)


def _normalization_terms(
    samples: np.ndarray, y: np.ndarray
) -> tuple[float, np.ndarray, np.ndarray] | None:
    """Epsilon, gain and offset, if y is gain * (x - mean) / sqrt(variance + epsilon) + offset."""
    centred, offset = samples - samples.mean(-1, keepdims=True), y[0, 0]
    variance = centred.var(-1, keepdims=True)
    with np.errstate(all="ignore"):
        slopes = (y - offset) / centred
        ratio = np.nanmedian(np.nan_to_num((slopes[3, 0] / slopes[1, 0]) ** 2, nan=np.inf))
        epsilon = float((variance[1, 0, 0] - ratio * variance[3, 0, 0]) / (ratio - 1))
        gain = slopes[1, 0] * np.sqrt(variance[1, 0] + epsilon)
        is_same = _is_close(y, gain * centred / np.sqrt(variance + epsilon) + offset)
    return (epsilon, gain, offset) if is_same and epsilon > 0 else None


def attention(tape: Tape, entry: Entry) -> np.ndarray | None:
    """A sum or a mean over time of values, each times its share of one softmax."""
    if not isinstance(entry, Reduce) or entry.how not in ("sum", "mean"):
        return None
    own = entry.ids >= 0
    products = entry.sources(entry.ids[own])  # (features, steps)
    maker = tape.maker(products)
    if not isinstance(maker, Combine) or maker.operation != "multiply" or products.shape[1] < 2:
        return None
    operands = maker.operands(products)
    for shares, values in (operands, operands[::-1]):
        softmax = tape.maker(shares)
        if isinstance(softmax, AcrossRow) and softmax.name == "softmax":
            rows, scores = (x.reshape(-1, x.shape[-1]) for x in (softmax.ids, softmax.inputs[0]))
            row = (shares[0, 0] - softmax.first) // rows.shape[1]
            if rows.shape[1] == shares.shape[1] and (shares == rows[row]).all():
                ids = np.full_like(entry.ids, OTHER_SEQUENCE)
                ids[own] = tape.add(
                    Attend((scores[row], values.T)), np.zeros(len(values), bool), entry
                )
                share = np.broadcast_to(1 / rows.shape[1], ids.shape)
                return (
                    ids
                    if entry.how == "sum"
                    else _added(tape, Scale((ids,), share, 0 * share), entry)
                )
    return None


BEFORE_CELLS: tuple[Idiom, ...] = (needless_choice, activation, magnitude, across_row)
