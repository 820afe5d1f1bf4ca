"""A tensor graph as text, for whoever works on an importer."""

from typing import Any

import numpy as np

from edgernn.graph.structure import Length
from edgernn.importers.tensors.cells import CellWeights
from edgernn.importers.tensors.graph import TensorGraph, places_in
from edgernn.importers.tensors.ids import constants_of, runs_of
from edgernn.importers.tensors.operation import Delayed, Operation

MOST_RUNS = 4  # that are shown of one operand


def graph_text(graph: TensorGraph) -> str:
    """A line for each operation, such as `v2: T x 2 = Product(v1[0:8], ...)  # head`."""
    operations = graph.live()
    names = {operation: f"v{number}" for number, operation in enumerate(operations)}

    def operand(ids: np.ndarray) -> str:
        return _operand_text(graph, names, ids.ravel())

    lines = []
    for operation in operations:
        sizes = [_length_text(operation.length)] if operation.length else []
        sizes += map(str, operation.shape)
        arguments = list(map(operand, operation.operands))
        for name, value in operation.settings.items():
            if name not in ("frames", "frame_shape") and value is not False:
                arguments.append(f"{name}={_setting_text(value)}")
        call = f"{type(operation).__name__}({', '.join(arguments)})"
        lines.append(f"{names[operation]}: {' x '.join(sizes)} = {call}  # {operation.layer}")
    for operation in operations:
        if isinstance(operation, Delayed) and operation.following is not None:
            lines.append(f"next {names[operation]} = {operand(operation.following)}")
    lines += [f"output {name} = {operand(ids[ids >= 0])}" for name, ids in graph.outputs.items()]
    return "\n".join(lines)


def _operand_text(graph: TensorGraph, names: dict[Operation, str], ids: np.ndarray) -> str:
    if not ids.size:
        return "none"
    makers, pieces = graph.maker_numbers(ids), []
    for same_maker in runs_of(makers, step=0):
        part, maker = ids[same_maker], graph.maker(ids[same_maker])
        if maker is None:
            pieces.append(_setting_text(constants_of(part)))
            continue
        places = places_in(maker, part)
        for run in (places[run] for run in runs_of(places)):
            span = "" if len(run) == maker.ids.size else f"[{run[0]}:{run[-1] + 1}]"
            pieces.append(names[maker] + span)
    if len(pieces) > MOST_RUNS:
        pieces[MOST_RUNS - 1 : -1] = ["..."]
    return pieces[0] if len(pieces) == 1 else f"[{' '.join(pieces)}]"


def _setting_text(value: Any) -> str:
    if isinstance(value, CellWeights):
        return value.kind
    if isinstance(value, np.ndarray):
        is_uniform = (value == value.flat[0]).all()
        return f"{value.flat[0]:g}" if is_uniform else f"<{' x '.join(map(str, value.shape))}>"
    return getattr(value, "__name__", str(value))


def _length_text(length: Length) -> str:
    """T is the length of the model's input."""
    if not length.times:
        return f"{length.of(0)} frames"
    text = f"({' + '.join(map(_length_text, length.parts))})" if length.parts else "T"
    text = text if length.times == 1 else f"{length.times}{text}"
    if length.add:
        text = f"({text} {'+' if length.add > 0 else '-'} {abs(length.add)})"
    if length.divisor > 1:
        text = f"{text} // {length.divisor}"
    return text if length.most is None else f"min({text}, {length.most})"
