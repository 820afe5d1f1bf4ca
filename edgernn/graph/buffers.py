"""Values and buffers as numpy arrays."""

import numpy as np

from edgernn.graph.structure import Graph, Node, Port, Vector

# Arrays by name, the first axis being the sequence. A buffer is (sequences, frames, width), or for
# a stateful model also (streams, calls, frames, width): the calls of a stream share one state.
Arrays = dict[str, np.ndarray]


def gather(values: Arrays, vector: Vector) -> np.ndarray:
    parts = [values[span.value][..., span.elements] for span in vector]
    return parts[0] if len(parts) == 1 else np.concatenate(parts, axis=-1)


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
