"""What all the operations ask of their operands, which are tensors or constant arrays."""

from collections.abc import Callable, Sequence

import numpy as np

from edgernn.importers.refusals import Unsupported
from edgernn.importers.tensors.ids import OTHER_SEQUENCE, are_constants
from edgernn.importers.tensors.operation import Operation
from edgernn.importers.tensors.tensor import Numbers, Operand, Tensor, ids_of
from edgernn.importers.tensors.timeline import example_of

MIXES_SEQUENCES = "mixes the sequences of a batch"
TRUNCATED = "gets numbers that were cast to integers, which only an embedding's token ids may be"
CHOOSES = "chooses what to do by the values of an input"
IF_A_SETTING = "If that is a setting, fix it with --set NAME=VALUE."


def example_shape(x: Operand) -> tuple[int, ...]:
    """Its shape in this reading. Unlike the sizes in `x.shape`, these fix no length when used."""
    return tuple(map(example_of, x.shape))


def holds_data(x: Operand) -> bool:
    """A tensor may not: zeros in the shape of a sequence depend only on its length."""
    return isinstance(x, Tensor) and not are_constants(x.ids)


def counted_axes(axes: Sequence[int], ndim: int) -> list[int]:
    """With negative ones counted from the end."""
    counted = [int(axis) % ndim for axis in axes if -ndim <= axis < ndim]
    if len(set(counted)) < len(axes):
        raise Unsupported(f"works along the axes {list(axes)} of a tensor that has {ndim}")
    return counted


def counted_axis(axis: int, ndim: int) -> int:
    return counted_axes([axis], ndim)[0]


def real_ids(x: Operand) -> np.ndarray:
    if isinstance(x, Tensor) and x.numbers == "truncated":
        raise Unsupported(TRUNCATED)
    return ids_of(x)


def common_numbers(parts: Sequence[Operand]) -> Numbers:
    """Of a tensor that is put together from these."""
    kinds = {x.numbers for x in parts if isinstance(x, Tensor)}
    if len(kinds) == 1:
        return kinds.pop()
    if "truncated" in kinds:
        raise Unsupported(TRUNCATED)
    return "real"


def of_first_sequence(rows: np.ndarray) -> np.ndarray:
    """For each row along the last axis, whether it belongs to the sequence that edgernn runs."""
    is_other = (rows == OTHER_SEQUENCE).any(axis=-1)
    if (rows[is_other] >= 0).any():
        raise Unsupported(MIXES_SEQUENCES)
    return np.asarray(~is_other)


def by_band(x: Tensor, make: Callable[[np.ndarray], Operation], width: int) -> Tensor:
    """An operation along the last axis, which must not be time, with results of this width.

    `make` gets the rows of the first sequence, as (bands, channels).
    """
    rows = real_ids(x)
    is_first = of_first_sequence(rows)
    bands = rows[is_first]
    ids = np.full((*is_first.shape, width), OTHER_SEQUENCE)
    if bands.size:
        is_repeated = (bands == bands[0]).all()  # as after a broadcast
        ids[is_first] = x.graph.add(make(bands[:1] if is_repeated else bands)).reshape(-1, width)
    return x.holding(ids)
