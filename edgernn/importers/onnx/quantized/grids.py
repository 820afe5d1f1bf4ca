"""The real numbers that a quantized tensor's integers stand for."""

from dataclasses import dataclass

import numpy as np
from onnx import TensorProto

INTEGER_LIMITS: dict[int, tuple[int, int]] = {
    TensorProto.INT4: (-8, 7),
    TensorProto.UINT4: (0, 15),
    TensorProto.INT8: (-128, 127),
    TensorProto.UINT8: (0, 255),
    TensorProto.INT16: (-32768, 32767),
    TensorProto.UINT16: (0, 65535),
}


class NotFollowed(Exception):
    """Why a node has no float form. The text goes on from the node's name."""


@dataclass(frozen=True, eq=False)
class Grid:
    """The integer q stands for (q - zero) * scale.

    Several scales lie along `axis`: one for each index, or for each `block` of them.
    """

    scale: np.ndarray
    zero: np.ndarray
    axis: int = 1
    block: int = 0

    def real(self, integers: np.ndarray) -> np.ndarray:
        scale, zero = self._spread_over(integers.shape)
        return np.asarray((integers.astype(float) - zero) * scale, self.scale.dtype)

    def integers(self, real: np.ndarray, number_type: int) -> np.ndarray:
        scale, zero = self._spread_over(real.shape)
        return np.asarray(np.clip(np.rint(real / scale) + zero, *_limits(number_type)))

    def range(self, number_type: int) -> np.ndarray:
        """The least and the greatest value."""
        if self.scale.size > 1:
            raise NotFollowed("gives each channel of the model's data a different scale")
        return self.real(np.array(_limits(number_type)))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Grid) and self._key() == other._key()

    def _key(self) -> tuple[object, ...]:
        layout = (self.axis, self.block) if self.scale.size > 1 else ()
        zeros = self.zero.astype(float).ravel()
        return self.scale.ravel().tolist(), zeros.tolist() if zeros.any() else [], layout

    def _spread_over(self, shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
        def spread(values: np.ndarray) -> np.ndarray:
            if values.size == 1:
                return values.reshape(())
            if self.block:
                return values.take(np.arange(shape[self.axis]) // self.block, self.axis)
            if values.ndim > 1:
                return values
            sizes = [1] * len(shape)
            sizes[self.axis] = shape[self.axis]
            return values.reshape(sizes)

        try:
            return spread(self.scale), spread(self.zero.astype(float))
        except (IndexError, ValueError) as error:
            raise NotFollowed(f"has scales that do not fit a tensor of shape {shape}") from error


def _limits(number_type: int) -> tuple[int, int]:
    if number_type not in INTEGER_LIMITS:
        raise NotFollowed(f"rounds to {TensorProto.DataType.Name(number_type).lower()}")
    return INTEGER_LIMITS[number_type]
