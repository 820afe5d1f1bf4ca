"""Fold scalings and activations into the matrices beside them, and drop what nothing reads."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from edgernn.graph.buffers import as_index
from edgernn.graph.floating import Activate, Affine, Cell, Dense, Depthwise
from edgernn.graph.model import FloatNode
from edgernn.graph.structure import Stage, Vector, join, part, size_of

OUTPUT = ""  # among the readers of a value that leaves the stage


def simplify(stage: Stage[FloatNode]) -> Stage[FloatNode]:
    stage = _pruned(stage)
    nodes = _Nodes(stage)
    for node in stage.nodes:
        if isinstance(node, Affine | Activate):
            nodes.fold_into_producer(node.name)
    for node in reversed(stage.nodes):
        if isinstance(nodes.by_name.get(node.name), Affine):
            nodes.fold_into_readers(node.name)
    return _pruned(Stage(stage.feeds, nodes.in_order(), nodes.results))


def _pruned(stage: Stage[FloatNode]) -> Stage[FloatNode]:
    nodes = stage.needed_for(span.value for span in stage.output)
    read = {span.value for node in nodes for vector in node.inputs for span in vector}
    read |= {span.value for span in stage.output}
    return Stage(tuple(f for f in stage.feeds if f.name in read), tuple(nodes), stage.results)


class _Nodes:
    def __init__(self, stage: Stage[FloatNode]) -> None:
        self.by_name = {node.name: node for node in stage.nodes}
        self.results = stage.results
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

    def fold_into_producer(self, name: str) -> None:
        """relu(dense(x)) or 2 * dense(x) + 1  ->  one Dense. Likewise a Depthwise or an Affine.

        It may read just a part of that, as after a crop, if nothing else reads the rest.
        """
        node = self.by_name[name]
        assert isinstance(node, Affine | Activate)
        sources, elements = as_index(node.inputs[0])
        maker = self.by_name.get(sources[0].value)
        if not maker or len(sources) > 1 or self._readers[maker.name] != {name}:
            return
        if merged := _followed_by(maker, node, sources[0].start + elements):
            self._unlink(node)
            self.by_name[maker.name] = merged
            self._read_instead(name, node.inputs[0])

    def _read_instead(self, value: str, source: Vector) -> None:
        def changed(vector: Vector) -> Vector:
            return join(part(source, s.start, s.size) if s.value == value else (s,) for s in vector)

        for name in self._readers.pop(value):
            self._readers[source[0].value].add(name)
            if name == OUTPUT:
                self.results = tuple(replace(r, vector=changed(r.vector)) for r in self.results)
            else:
                reader = self.by_name[name]
                self.by_name[name] = replace(reader, inputs=tuple(map(changed, reader.inputs)))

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


def _followed_by(
    maker: FloatNode, node: Affine | Activate, elements: np.ndarray
) -> FloatNode | None:
    """`elements` are those of the maker that the node reads."""
    if isinstance(maker, Affine) and isinstance(node, Affine):
        if not (terms := _terms_of_a_band(node.gain, node.offset, elements, maker.size)):
            return None
        return replace(maker, gain=maker.gain * terms[0], offset=maker.offset * terms[0] + terms[1])
    if not isinstance(maker, Dense | Depthwise) or maker.function != "linear":
        return None
    if isinstance(node, Affine):
        terms = _terms_of_a_band(node.gain, node.offset, elements, len(maker.bias))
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
    columns = np.arange(size_of(reader.inputs[0]))
    terms = _terms_of_a_band(np.hstack(gains), np.hstack(offsets), columns, reader.width)
    if not terms:
        return None
    return replace(reader.with_input_scaled(*terms), inputs=(join(parts), *reader.inputs[1:]))


def _terms_of_a_band(
    gain: np.ndarray, offset: np.ndarray, elements: np.ndarray, width: int
) -> tuple[np.ndarray, np.ndarray] | None:
    """None unless these elements agree in all the bands, as they must to share weights."""
    places, gains, offsets = elements % width, np.ones(width), np.zeros(width)
    gains[places], offsets[places] = gain, offset
    is_shared = (gains[places] == gain).all() and (offsets[places] == offset).all()
    return (gains, offsets) if is_shared else None
