"""TensorFlow's TensorLists, which a loop keeps when it is converted with SELECT_TF_OPS."""

from dataclasses import dataclass, replace

import numpy as np

from edgernn.importers import ops
from edgernn.importers.limits import MOST_OPERATIONS
from edgernn.importers.ops import Operand
from edgernn.importers.refusals import Unsupported
from edgernn.importers.tensors.timeline import Size
from edgernn.importers.tflite.operators.table import OperatorCall, reads


@dataclass(frozen=True)
class TensorList:
    items: list[Operand | None]  # None for one that is not yet written
    count: int | Size


@reads("TensorListFromTensor")
def list_of_rows(call: OperatorCall) -> TensorList:
    return TensorList(list(ops.unstack(call.x, 0)), call.x.shape[0])


@reads("TensorListReserve")
def empty_list(call: OperatorCall) -> TensorList:
    (count,) = call.sizes(1)
    if ops.example_of(count) > MOST_OPERATIONS:
        raise Unsupported(f"makes a list of over {MOST_OPERATIONS:,} tensors, the limit")
    return TensorList([None] * ops.example_of(count), count)


@reads("TensorListLength")
def length(call: OperatorCall) -> np.ndarray:
    return np.asarray(call.inputs[0].count)


@reads("TensorListGetItem")
def item(call: OperatorCall) -> Operand:
    return _written(call.inputs[0].items[_place(call)])


@reads("TensorListSetItem")
def with_item(call: OperatorCall) -> TensorList:
    given: TensorList = call.inputs[0]
    items = given.items.copy()
    items[_place(call)] = call.inputs[2]
    return replace(given, items=items)


@reads("TensorListStack")
def stack_items(call: OperatorCall) -> Operand:
    return ops.stack([_written(x) for x in call.inputs[0].items])


def _place(call: OperatorCall) -> int:
    """A loop answers for the length itself. Outside one, an open count becomes fixed."""
    (place,) = call.integers(1)
    count = call.inputs[0].count
    count = ops.example_of(count) if call.reader.graph.timeline.loop_depth else int(count)
    if not 0 <= place < count:
        raise Unsupported(f"uses the item {place} of a list of {count}")
    return place


def _written(x: Operand | None) -> Operand:
    if x is None:
        raise Unsupported("reads an item of a list before anything is written there")
    return x
