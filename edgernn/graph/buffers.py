"""Values and buffers as numpy arrays."""

from functools import lru_cache
from itertools import accumulate

import numpy as np

from edgernn.graph.structure import Graph, Node, Port, Span, Vector, size_of

# Arrays by name, the first axis being the sequence. A buffer is (sequences, frames, width), or for
# a stateful model also (streams, calls, frames, width): the calls of a stream share one state.
Arrays = dict[str, np.ndarray]

FEW_SPANS = 8  # up to here, slices are quicker than an index
SHORT_SPAN = 32  # elements; and so they are for spans that are longer than this, on average


def gather(values: Arrays, vector: Vector) -> np.ndarray:
    if len(vector) > FEW_SPANS and (layout := _layout(_SameVector(vector))):
        sources, places = layout
        return _sliced(values, sources).take(places, axis=-1)
    return _sliced(values, vector)


def _sliced(values: Arrays, vector: Vector) -> np.ndarray:
    parts = [values[span.value][..., span.elements] for span in vector]
    return parts[0] if len(parts) == 1 else np.concatenate(parts, axis=-1)


def as_index(vector: Vector) -> tuple[Vector, np.ndarray]:
    """A span for each value that the vector reads, and where its elements lie among those."""
    starts: dict[str, int] = {}
    stops: dict[str, int] = {}
    for span in vector:
        starts[span.value] = min(span.start, starts.get(span.value, span.start))
        stops[span.value] = max(span.elements.stop, stops.get(span.value, 0))
    sources = tuple(Span(name, start, stops[name] - start) for name, start in starts.items())
    ends = accumulate(span.size for span in sources)
    origins = {s.value: end - s.elements.stop for s, end in zip(sources, ends, strict=True)}
    firsts = np.array([origins[span.value] + span.start for span in vector])
    sizes = np.array([span.size for span in vector])
    return sources, np.repeat(firsts - sizes.cumsum() + sizes, sizes) + np.arange(sizes.sum())


class _SameVector:
    """A key that goes by identity, since to compare a vector of many spans is slow."""

    def __init__(self, vector: Vector) -> None:
        self.vector = vector

    def __hash__(self) -> int:
        return id(self.vector)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _SameVector) and other.vector is self.vector


@lru_cache(maxsize=2048)
def _layout(key: _SameVector) -> tuple[Vector, np.ndarray] | None:
    return as_index(key.vector) if size_of(key.vector) <= SHORT_SPAN * len(key.vector) else None


def input_length(graph: Graph[Node], buffers: Arrays) -> int:
    lengths = [buffers[p.name].shape[-2] for p in graph.inputs if p.length and p.length.times]
    return lengths[0] if lengths else graph.length


def thinned(inputs: Arrays, most: int) -> Arrays:
    """At most this many sequences, evenly spaced."""
    count = len(next(iter(inputs.values())))
    chosen = np.linspace(0, count - 1, min(count, most)).astype(int)
    return {name: array[chosen] for name, array in inputs.items()}


def joined(parts: list[Arrays]) -> Arrays:
    """The sequences of all the parts, in order."""
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def used_frames(port: Port, buffer: np.ndarray) -> np.ndarray:
    """(frames, buffer width), without the masked ones."""
    frames = buffer.reshape(-1, port.buffer_width)
    return frames if port.mask_value is None else frames[frames[:, -1] > 0]


def with_padding(port: Port, buffer: np.ndarray) -> np.ndarray:
    """Three in each four sequences get a masked frame: the first, the middle one or the last."""
    if not port.may_be_masked or buffer.shape[1] < 2:
        return buffer
    padded = buffer.copy()
    for first, step in enumerate((0, buffer.shape[1] // 2, -1)):
        padded[first::4, step] = 0
    return padded
