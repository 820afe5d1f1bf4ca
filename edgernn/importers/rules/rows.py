"""A softmax or a layer normalization within a frame that an exporter has spelt out."""

from collections.abc import Iterator

import numpy as np

from edgernn.importers.rules.activations import is_close
from edgernn.importers.tensors.graph import TensorGraph
from edgernn.importers.tensors.ids import are_constants, places_among
from edgernn.importers.tensors.in_frame import (
    Apply,
    ByElement,
    Combine,
    Normalize,
    Reduce,
    Scale,
    Softmax,
)
from edgernn.importers.tensors.interpreter import probe

MOST_VECTORS = 24  # that are searched, going back from a result
# Of the samples. Zeros show a normalization's offset, and small ones its epsilon.
ZEROS, ORDINARY, SMALL = 0, 1, 3
SAMPLE_SIZES = np.array([0, 1, 3, 1e-3, 1e-2])


def spelt_out_softmax_or_normalization(graph: TensorGraph, operation: Combine) -> np.ndarray | None:
    """exp(x) / sum(exp(x))  ->  Softmax(x)

    gain * (x - mean(x)) / sqrt(variance(x) + epsilon) + offset  ->  Scale(Normalize(x))
    """
    rng = np.random.default_rng(0)
    for bands, places in _candidates(graph, operation):
        samples = SAMPLE_SIZES[:, None, None] * rng.normal(size=(len(SAMPLE_SIZES), *bands.shape))
        y = probe(graph, operation.ids[places], bands.ravel(), samples.reshape(len(samples), -1))
        powers = np.exp(samples)
        if is_close(y, powers / powers.sum(axis=-1, keepdims=True)):
            made = graph.add(Softmax((bands,)), like=operation)
        elif terms := _normalization_terms(samples, y):
            epsilon, gain, offset = terms
            normal = graph.add(Normalize((bands,), epsilon), like=operation)
            made = graph.add(Scale((normal.ravel(),), gain.ravel(), offset.ravel()), like=operation)
        else:
            continue
        return made.ravel()[places.argsort(axis=None)]
    return None


def _candidates(graph: TensorGraph, operation: Combine) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Bands that are reduced on the way to the result, and where in the result each element acts.

    The furthest come first, so that a softmax takes in its subtraction of the maximum.
    """
    vectors, reduced = [operation.ids], list[np.ndarray]()
    for vector in vectors:  # it grows as the search goes back
        source = graph.source_of(vector)
        if isinstance(source, ByElement) and len(vectors) < MOST_VECTORS:
            new = [x for x in source.operands if not any(np.array_equal(x, v) for v in vectors)]
            vectors += [x for x in new if not are_constants(x)]
        elif isinstance(maker := graph.maker(vector), Reduce):
            bands = maker.operands[0]
            inner = graph.source_of(bands)
            is_exponential = isinstance(inner, Apply) and inner.function == "exp"
            reduced.append(
                inner.operands[0].reshape(bands.shape) if inner and is_exponential else bands
            )
    for bands in sorted(reduced, key=np.max):
        if bands.size != operation.ids.size or bands.min() < 0:
            continue
        for vector in vectors:
            places = places_among(bands, vector)
            if np.array_equal(np.sort(places, axis=None), np.arange(vector.size)):
                yield bands, places
                break


def _normalization_terms(
    samples: np.ndarray, y: np.ndarray
) -> tuple[float, np.ndarray, np.ndarray] | None:
    """Epsilon, and each element's gain and offset, if y is a normalization of the samples."""
    centred, offset = samples - samples.mean(axis=-1, keepdims=True), y[ZEROS]
    variance = centred.var(axis=-1, keepdims=True)
    with np.errstate(all="ignore"):
        slopes = (y - offset) / centred  # gain / sqrt(variance + epsilon)
        ratios = np.nan_to_num((slopes[SMALL, 0] / slopes[ORDINARY, 0]) ** 2, nan=np.inf)
        ratio = np.median(ratios)
        epsilon = float((variance[ORDINARY, 0, 0] - ratio * variance[SMALL, 0, 0]) / (ratio - 1))
        gain = slopes[ORDINARY] * np.sqrt(variance[ORDINARY] + epsilon)
        if is_close(gain, gain[0]):  # equal to the bit, so that a matrix can take it in
            gain = np.broadcast_to(gain[0], gain.shape)
        is_same = is_close(y, gain * centred / np.sqrt(variance + epsilon) + offset)
    return (epsilon, gain, offset) if is_same and epsilon > 0 else None
