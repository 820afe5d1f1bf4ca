"""As much of TFLite's flatbuffer schema as the writer needs.

LiteRT has this as generated code, but has no wheel for every computer. The tests parse each file
with that code.
"""

from typing import Any

import flatbuffers
import numpy as np

BUFFER_ALIGNMENT = 16  # TFLite Micro reads constants in place, int64 biases among them
NO_PADDING = 1  # VALID
TENSOR_TYPES = {"int32": 2, "int64": 4, "int16": 7, "int8": 9}
# For each operator: its code, the first version that takes these types, and its kind of options.
OPERATORS = {
    "ADD": (0, 3, 11),
    "CAST": (53, 1, 0),
    "CONCATENATION": (2, 3, 10),
    "DEPTHWISE_CONV_2D": (4, 5, 2),
    "FULLY_CONNECTED": (9, 7, 8),
    "GATHER": (36, 2, 23),
    "LOGISTIC": (14, 3, 0),
    "MAXIMUM": (55, 4, 0),
    "MINIMUM": (57, 4, 0),
    "MUL": (18, 4, 21),
    "QUANTIZE": (114, 1, 0),
    "RESHAPE": (22, 1, 0),
    "SLICE": (65, 4, 0),
    "SUB": (41, 3, 28),
}
# The slot of each field that is used. Scalars are numpy's, whose type gives their size.
SLOTS = {
    "Model": {"version": 0, "operator_codes": 1, "subgraphs": 2, "description": 3, "buffers": 4},
    "OperatorCode": {"deprecated_builtin_code": 0, "version": 2, "builtin_code": 3},
    "SubGraph": {"tensors": 0, "inputs": 1, "outputs": 2, "operators": 3, "name": 4},
    "Tensor": {"shape": 0, "type": 1, "buffer": 2, "name": 3, "quantization": 4},
    "Quantization": {"scale": 2, "zero_point": 3, "quantized_dimension": 6},
    "Operator": {"opcode_index": 0, "inputs": 1, "outputs": 2, "options_type": 3, "options": 4},
    "Options": {
        "axis": 0,  # of CONCATENATION and GATHER
        "pot_scale_int16": 1,  # of ADD and SUB
        "padding": 0,
        "stride_w": 1,
        "stride_h": 2,
        "depth_multiplier": 3,  # of a convolution
    },
    "Buffer": {"data": 0},
}


class FlatTable:
    """A field is a numpy scalar or array, bytes, a string, a table or a list of tables."""

    def __init__(self, kind: str, **fields: Any) -> None:
        self.kind, self.fields = kind, fields


def pack(model: FlatTable) -> bytes:
    builder = flatbuffers.Builder(1024)
    builder.Finish(_offset(builder, model), file_identifier=b"TFL3")
    return bytes(builder.Output())


def _offset(builder: flatbuffers.Builder, item: Any) -> int:
    if isinstance(item, str):
        return builder.CreateString(item)
    if isinstance(item, bytes):
        builder.Prep(BUFFER_ALIGNMENT, len(item))
        return builder.CreateByteVector(item)
    if isinstance(item, np.ndarray):
        return builder.CreateNumpyVector(item)
    if isinstance(item, list):
        offsets = [_offset(builder, table) for table in item]
        builder.StartVector(4, len(offsets), 4)
        for offset in reversed(offsets):
            builder.PrependUOffsetTRelative(offset)
        return builder.EndVector()
    slots = SLOTS[item.kind]
    scalars = {name: v for name, v in item.fields.items() if isinstance(v, np.generic)}
    children = {name: _offset(builder, v) for name, v in item.fields.items() if name not in scalars}
    builder.StartObject(max(slots.values()) + 1)
    for name, offset in children.items():
        builder.PrependUOffsetTRelativeSlot(slots[name], offset, 0)
    for name, value in scalars.items():
        getattr(builder, f"Prepend{value.dtype.name.title()}")(value.item())
        builder.Slot(slots[name])
    return builder.EndObject()
