"""Fold column gains into the weights of the layer before, where they cost nothing at run time.

relu(s * x) is s * relu(x), so a row can be scaled up if each column that reads it is scaled down.
Meeting halfway lets a faint row, and a faint column, make better use of int8.
"""

from dataclasses import replace

import numpy as np

from edgernn.graph import floating
from edgernn.graph.buffers import Arrays, gather
from edgernn.graph.cells import FloatCell
from edgernn.graph.model import FloatGraph, FloatNode
from edgernn.graph.structure import Delay, Stage, Vector, size_of

WIDEST = 2  # no row is scaled by more, or by less than its inverse; one near zero may be unused

Reader = floating.Dense | FloatCell


def equalized(graph: FloatGraph) -> FloatGraph:
    """The same function, with other values between its layers."""
    stages = []
    for stage in graph.stages:
        for index in range(len(stage.nodes)):
            stage = _with_rows_scaled(stage, index)
        stages.append(stage)
    return graph.with_stages(stages)


def _with_rows_scaled(stage: Stage[FloatNode], index: int) -> Stage[FloatNode]:
    maker = stage.nodes[index]
    if not isinstance(maker, floating.Dense) or maker.function != "relu":
        return stage
    if maker.size != len(maker.bias) or not (readers := _rows_read(stage, maker)):
        return stage
    rows = np.abs(maker.weights).max(axis=1)
    columns = np.zeros(len(rows) + 1)  # the spare element takes the -1s
    for reader, read in readers.items():
        np.maximum.at(columns, read, np.abs(reader.matrix).max(axis=0))
    scales = np.sqrt(columns[:-1].clip(1e-30) / rows.clip(1e-30))
    scales = (scales / np.median(scales)).clip(1 / WIDEST, WIDEST)
    changed: dict[FloatNode, FloatNode] = {
        reader: reader.with_input_scaled(1 / np.append(scales, 1)[read], np.zeros(len(read)))
        for reader, read in readers.items()
    }
    changed[maker] = maker.with_result_scaled(scales)
    return replace(stage, nodes=tuple(changed.get(node, node) for node in stage.nodes))


def _rows_read(stage: Stage[FloatNode], maker: floating.Dense) -> dict[Reader, np.ndarray]:
    """For each matrix that reads the maker, the row that each of its columns is a copy of, or -1.

    Nothing, if anything but a matrix reads it.
    """
    origin: Arrays = {v: np.full(node.size, -1) for node in stage.nodes for v in node.values}
    origin |= {feed.name: np.full(feed.size, -1) for feed in stage.feeds}
    origin[maker.name] = np.arange(maker.size)
    delays, is_settled = [node for node in stage.nodes if isinstance(node, Delay)], False
    while not is_settled:  # each turn follows the rows one step further into a history
        moved = {delay.name: gather(origin, delay.inputs[0]) for delay in delays}
        is_settled = all(np.array_equal(origin[name], rows) for name, rows in moved.items())
        origin |= moved

    def reads(vector: Vector) -> bool:
        return bool(vector) and bool((gather(origin, vector) >= 0).any())

    readers: dict[Reader, np.ndarray] = {}
    others = [stage.output]
    for node in (node for node in stage.nodes if node not in delays):
        if isinstance(node, Reader) and size_of(node.inputs[0]) == node.width:
            others += node.inputs[1:]
            readers |= {node: gather(origin, node.inputs[0])} if reads(node.inputs[0]) else {}
        else:
            others += node.inputs
    return {} if any(map(reads, others)) else readers
