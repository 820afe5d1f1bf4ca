"""The ONNX operators that compute nothing from the model's data, so that they can run on ids."""

from collections.abc import Callable
from typing import Any

import numpy as np

from edgernn.importers.onnx.calls import Call, Value
from edgernn.importers.tracing import operations as ops

MEASURING = ("Shape", "Size")
# Which inputs of each hold the elements that it moves. The others must be constants.
MOVING = {
    **dict.fromkeys(["Expand", "Flatten", "Gather", "GatherElements", "GatherND"], slice(1)),
    **dict.fromkeys(["Identity", "Reshape", "Slice", "Split", "SplitToSequence"], slice(1)),
    **dict.fromkeys(["Squeeze", "Tile", "Transpose", "Unsqueeze", "ReverseSequence"], slice(1)),
    **dict.fromkeys(["ScatterND", "ScatterElements"], slice(0, 3, 2)),
    "Concat": slice(None),
    "Where": slice(1, 3),
}


def _inserted(call: Call) -> Value:
    sequence: Any = list(call.inputs[0])  # type: ignore[arg-type]
    sequence.insert(call.option("position", 2, len(sequence)), call.inputs[1])
    return sequence


def _concatenated(call: Call) -> Value:
    join: Any = np.stack if call.attributes.get("new_axis") else np.concatenate
    return ops.joined(call.inputs[0], lambda parts: join(parts, call.attributes["axis"]))  # type: ignore[arg-type]


# On lists of tensors, as PyTorch's loops make.
ON_LISTS: dict[str, Callable[[Any], Value]] = {
    "ConcatFromSequence": _concatenated,
    "SequenceAt": lambda call: call.inputs[0][call.option("position", 1)],
    "SequenceConstruct": lambda call: list(call.inputs),
    "SequenceEmpty": lambda call: [],
    "SequenceInsert": _inserted,
    "SequenceLength": lambda call: np.array(len(call.inputs[0])),
}
