"""Fold scalings and activations into the matrices beside them, and drop what nothing reads."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from edgernn.graph.floating import Activate, Affine, Cell, Dense, Depthwise
from edgernn.graph.model import FloatNode
from edgernn.graph.structure import Stage, join, part

OUTPUT = ""  # among the readers of a value that leaves the stage


def simplify(stage: Stage[FloatNode]) -> Stage[FloatNode]:
    stage = _pruned(stage)
    nodes = _Nodes(stage)
    for node in stage.nodes:
        if isinstance(node, Affine | Activate):
            nodes.fold_into_producer(node)
    for node in reversed(stage.nodes):
        if isinstance(nodes.by_name.get(node.name), Affine):
            nodes.fold_into_readers(node.name)
    return _pruned(replace(stage, nodes=nodes.in_order()))


def _pruned(stage: Stage[FloatNode]) -> Stage[FloatNode]:
    nodes = stage.needed_for(span.value for span in stage.output)
    read = {span.value for node in nodes for vector in node.inputs for span in vector}
    read |= {span.value for span in stage.output}
    return Stage(tuple(f for f in stage.feeds if f.name in read), tuple(nodes), stage.results)


class _Nodes:
    def __init__(self, stage: Stage[FloatNode]) -> None:
        self.by_name = {node.name: node for node in stage.nodes}
        self._places = {node.name: place for place, node in enumerate(stage.nodes)}
        self._readers: dict[str, set[str]] = defaultdict(set)  # by value
        for span in stage.output:
            self._readers[span.value].add(OUTPUT)
        for node in stage.nodes:
            self._link(node)

    def in_order(self) -> tuple[FloatNode, ...]:
        return tuple(sorted(self.by_name.values(), key=lambda node: self._places[node.name]))

    def _link(self, node: FloatNode) -> None:
        self.by_name[node.name] = node
        for span in (span for vector in node.inputs for span in vector):
            self._readers[span.value].add(node.name)

    def _unlink(self, node: FloatNode) -> None:
        del self.by_name[node.name]
        for span in (span for vector in node.inputs for span in vector):
            self._readers[span.value].discard(node.name)

    def fold_into_producer(self, node: Affine | Activate) -> None:
        """relu(dense(x)) or 2 * dense(x) + 1  ->  one Dense. Likewise a Depthwise or an Affine."""
        maker = self.by_name.get(node.inputs[0][0].value)
        if not maker or node.inputs[0] != maker.output or self._readers[maker.name] != {node.name}:
            return
        if merged := _followed_by(maker, node):
            self._unlink(node)
            self._unlink(maker)
            self._link(replace(merged, name=node.name))
            self._places[node.name] = self._places[maker.name]

    def fold_into_readers(self, name: str) -> None:
        """dense(2 * x + 1)  ->  one Dense, and likewise a cell. Only if every reader allows it."""
        node = self.by_name[name]
        assert isinstance(node, Affine)
        readers = [self.by_name.get(reader) for reader in sorted(self._readers[name])]
        folded = [_with_scaling_inside(reader, node) for reader in readers]
        if all(folded):
            self._unlink(node)
            for reader in filter(None, folded):
                self._unlink(self.by_name[reader.name])
                self._link(reader)


def _followed_by(maker: FloatNode, node: Affine | Activate) -> FloatNode | None:
    if isinstance(maker, Affine) and isinstance(node, Affine):
        gain, offset = maker.gain * node.gain, maker.offset * node.gain + node.offset
        return replace(maker, gain=gain, offset=offset)
    if not isinstance(maker, Dense | Depthwise) or maker.function != "linear":
        return None
    if isinstance(node, Affine):
        terms = _shared_by_bands(node.gain, node.offset, len(maker.bias))
        return maker.with_result_scaled(*terms) if terms else None
    if isinstance(maker, Dense):
        return replace(maker, function=node.function)
    return replace(maker, function="relu") if node.function == "relu" else None


def _with_scaling_inside(reader: FloatNode | None, scaling: Affine) -> FloatNode | None:
    if not isinstance(reader, Dense | Cell):
        return None
    if any(span.value == scaling.name for other in reader.inputs[1:] for span in other):
        return None
    parts, gains, offsets = [], [], []
    for span in reader.inputs[0]:
        is_scaled = span.value == scaling.name
        parts.append(part(scaling.inputs[0], span.start, span.size) if is_scaled else (span,))
        gains.append(scaling.gain[span.elements] if is_scaled else np.ones(span.size))
        offsets.append(scaling.offset[span.elements] if is_scaled else np.zeros(span.size))
    terms = _shared_by_bands(np.hstack(gains), np.hstack(offsets), reader.width)
    if not terms:
        return None
    return replace(reader.with_input_scaled(*terms), inputs=(join(parts), *reader.inputs[1:]))


def _shared_by_bands(
    gain: np.ndarray, offset: np.ndarray, width: int
) -> tuple[np.ndarray, np.ndarray] | None:
    """The first band's terms, if the others have the same, as they must to share one matrix."""
    is_shared = all((term.reshape(-1, width) == term[:width]).all() for term in (gain, offset))
    return (gain[:width], offset[:width]) if is_shared else None
