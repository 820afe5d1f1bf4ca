"""The table of operations, and what they need to make sense of their arguments.

A function in it gets a call's arguments under the names that arguments.py gives them. A call that
has any other argument is refused. Unlike a layer, an operation neither reads nor keeps a mask.
"""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from edgernn.importers.ops import Operand, Tensor
from edgernn.importers.refusals import Unsupported
from edgernn.importers.tensors.timeline import Size

OperationReader = Callable[..., Operand | list[Operand]]
Entered = TypeVar("Entered", bound=OperationReader)

OPERATIONS: dict[str, OperationReader] = {}  # by plain name


def operation(*names: str) -> Callable[[Entered], Entered]:
    """Enters a function under each name that Keras or TensorFlow has for it."""

    def enter(function: Entered) -> Entered:
        OPERATIONS.update(dict.fromkeys(map(plain_name, names), function))
        return function

    return enter


def plain_name(name: str) -> str:
    """Its last part, in lower case and without underscores: nn.leaky_relu is leakyrelu."""
    return name.rpartition(".")[2].replace("_", "").lower()


def operation_named(name: str) -> OperationReader | None:
    return OPERATIONS.get(plain_name(name))


def operand(argument: Any) -> Operand:
    return argument if isinstance(argument, Tensor) else np.asarray(constant(argument))


def constant(argument: Any) -> Any:
    """As Python's numbers, lists and slices. A size that comes from an open length stays a Size."""
    if isinstance(argument, Tensor):
        raise Unsupported("gets a size, an index or a setting that depends on the input's values")
    if isinstance(argument, np.ndarray):
        return argument.tolist()
    if isinstance(argument, list | tuple):
        return list(map(constant, argument))
    if isinstance(argument, slice):
        return slice(*constant([argument.start, argument.stop, argument.step]))
    return argument


def sizes(argument: Any) -> list[int | Size]:
    """For one that may be a single number or several."""
    given = constant(argument)
    numbers = given if isinstance(given, list) else [given]
    return [size if isinstance(size, Size) else int(size) for size in numbers]


def axes_of(x: Operand, axis: Any) -> list[int]:
    """None means all of them."""
    return list(range(x.ndim)) if axis is None else list(map(int, sizes(axis)))


def stated_axis(axis: Any) -> int:
    """For an operation that would otherwise work across the sequences of a batch."""
    if axis is None:
        raise Unsupported("has axis=None, which takes in the whole batch", "Give it an axis.")
    (stated,) = sizes(axis)
    return int(stated)
