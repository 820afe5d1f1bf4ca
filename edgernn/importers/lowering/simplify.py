"""Fold scalings and activations into the matrices beside them, and drop what nothing reads."""

from dataclasses import replace

import numpy as np

from edgernn.graph.floating import Activate, Affine, Cell, Dense
from edgernn.graph.model import FloatNode
from edgernn.graph.structure import Stage, join, part, whole


def simplify(stage: Stage[FloatNode]) -> Stage[FloatNode]:
    stage = _pruned(stage)
    for fold in (_fold_into_producer, _fold_into_readers):
        names = [node.name for node in stage.nodes if isinstance(node, Affine | Activate)]
        for name in names if fold is _fold_into_producer else reversed(names):
            stage = fold(stage, next(node for node in stage.nodes if node.name == name))
    return _pruned(stage)


def _pruned(stage: Stage[FloatNode]) -> Stage[FloatNode]:
    nodes = stage.needed_for(span.value for span in stage.output)
    read = {span.value for node in nodes for vector in node.inputs for span in vector}
    read |= {span.value for span in stage.output}
    return Stage(tuple(f for f in stage.feeds if f.name in read), tuple(nodes), stage.results)


def _readers(stage: Stage[FloatNode], value: str) -> list[FloatNode] | None:
    """The nodes that read a value, or None if it also leaves the stage."""
    if any(span.value == value for span in stage.output):
        return None
    return [n for n in stage.nodes if any(s.value == value for vector in n.inputs for s in vector)]


def _fold_into_producer(stage: Stage[FloatNode], node: FloatNode) -> Stage[FloatNode]:
    dense = next((n for n in stage.nodes if whole(n.name, n.size) == node.inputs[0]), None)
    if not isinstance(dense, Dense) or dense.function != "linear":
        return stage
    if _readers(stage, dense.name) != [node]:
        return stage
    if isinstance(node, Affine):
        if not (terms := _shared_by_frames(node.gain, node.offset, len(dense.bias))):
            return stage
        gain, offset = terms
        merged = replace(
            dense, weights=dense.weights * gain[:, None], bias=dense.bias * gain + offset
        )
    else:
        assert isinstance(node, Activate)
        merged = replace(dense, function=node.function)
    merged = replace(merged, name=node.name)
    return replace(
        stage, nodes=tuple(merged if n is dense else n for n in stage.nodes if n is not node)
    )


def _fold_into_readers(stage: Stage[FloatNode], node: FloatNode) -> Stage[FloatNode]:
    readers = _readers(stage, node.name)
    if not isinstance(node, Affine) or readers is None:
        return stage
    folded: dict[FloatNode, FloatNode] = {}
    for reader in readers:
        if not isinstance(reader, Dense | Cell):
            return stage
        parts, gains, offsets = [], [], []
        for span in reader.inputs[0]:
            scaled = span.value == node.name
            parts.append(part(node.inputs[0], span.start, span.size) if scaled else (span,))
            gains.append(node.gain[span.elements] if scaled else np.ones(span.size))
            offsets.append(node.offset[span.elements] if scaled else np.zeros(span.size))
        terms = _shared_by_frames(np.hstack(gains), np.hstack(offsets), reader.weights.shape[-1])
        if not terms or any(s.value == node.name for other in reader.inputs[1:] for s in other):
            return stage
        gain, offset = terms
        folded[reader] = replace(
            reader,
            inputs=(join(parts), *reader.inputs[1:]),
            weights=reader.weights * gain,
            bias=reader.bias + reader.weights @ offset,
        )
    return replace(stage, nodes=tuple(folded.get(n, n) for n in stage.nodes))


def _shared_by_frames(
    gain: np.ndarray, offset: np.ndarray, width: int
) -> tuple[np.ndarray, np.ndarray] | None:
    """The first frame's terms, if the others have the same, as they must to share one matrix."""
    is_shared = all((term.reshape(-1, width) == term[:width]).all() for term in (gain, offset))
    return (gain[:width], offset[:width]) if is_shared else None
