"""The calibration data, as far as its names and shapes tell which inputs it is for."""

import math
from collections.abc import Mapping

from edgernn.data.arrays import BATCH_VALUES, ArrayData, in_order, numbers, opened
from edgernn.errors import InputError
from edgernn.importers.source import DataShapes
from edgernn.quantizer.calibration_data import LONGEST_STREAM


class GivenData:
    def __init__(self, data: ArrayData | None = None) -> None:
        self._arrays, self._what = opened({} if data is None else data, "The calibration data")
        self.names = list(self._arrays) if isinstance(self._arrays, Mapping) else []
        self.count = len(self._arrays) if isinstance(self._arrays, Mapping | list | tuple) else 1

    def shapes_for(self, inputs: list[str]) -> DataShapes | None:
        """Of one sequence, if the data has an array for each of just these inputs."""
        try:
            arrays = in_order(self._arrays, inputs, self._what, "inputs")
        except InputError:
            return None
        pairs = zip(inputs, arrays, strict=True)
        shapes = {name: numbers(x, self._what).shape[1:] for name, x in pairs}
        if sum(map(math.prod, shapes.values())) <= BATCH_VALUES:
            return shapes
        return {name: _of_a_piece(shape) for name, shape in shapes.items()}


def _of_a_piece(shape: tuple[int, ...]) -> tuple[int, ...]:
    """Calibration cuts a very long sequence into pieces."""
    return (min(shape[0], LONGEST_STREAM), *shape[1:]) if len(shape) > 1 else shape
