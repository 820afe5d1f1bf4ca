"""The table of ONNX operators. A function enters it by the decorator `operator`.

The function gets the node, and says what that computes with calls of `ops`. It gives one result,
or a tuple if the node has several.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from edgernn.importers.onnx.nodes import OnnxNode, Value

ReadNode = Callable[[OnnxNode], Value | tuple[Value, ...]]
Decorated = TypeVar("Decorated", bound=ReadNode)


@dataclass(frozen=True)
class OnnxOperator:
    read: ReadNode
    on_data: bool
    on_constants: bool
    moves: bool
    measures: bool
    only: Mapping[str, tuple[Any, ...]]


OPERATORS: dict[str, OnnxOperator] = {}


def operator(
    *kinds: str,
    on_data: bool = True,
    on_constants: bool = False,
    moves: bool = False,
    measures: bool = False,
    only: Mapping[str, tuple[Any, ...]] | None = None,
) -> Callable[[Decorated], Decorated]:
    """Most operators need nothing but their name.

    on_data: it may get the model's data. Otherwise it is only for shapes and other constants.
    on_constants: the function also gets nodes that see no data, so that an open length can pass
        through it. Otherwise ONNX's evaluator computes those.
    moves: its results are elements of its inputs. That implies `on_constants`.
    measures: it reads the shape of its input, and not the values. That does too.
    only: for an attribute, the values that edgernn follows. A model with another is refused.
    """

    def enter(read: Decorated) -> Decorated:
        takes_constants = on_constants or moves or measures
        entry = OnnxOperator(read, on_data, takes_constants, moves, measures, only or {})
        OPERATORS.update(dict.fromkeys(kinds, entry))
        return read

    return enter
