"""The window of a convolution or a pooling, along one axis."""

from dataclasses import dataclass

import numpy as np

from edgernn.graph.structure import Length
from edgernn.importers.limits import WIDEST_WINDOW
from edgernn.importers.refusals import Unsupported


@dataclass(frozen=True)
class Window:
    taps: int
    stride: int = 1
    dilation: int = 1
    before: int = 0  # padding
    after: int = 0

    @property
    def reach(self) -> int:
        """From the first tap to the last."""
        return (self.taps - 1) * self.dilation

    @property
    def is_padded(self) -> bool:
        return bool(self.before or self.after)

    def check(self, size: int) -> None:
        """Raises unless it can slide along an axis of this size."""
        smallest = min(self.taps, self.stride, self.dilation)
        largest = max(self.reach, self.stride, self.before, self.after)
        if smallest < 1 or min(self.before, self.after) < 0 or largest > WIDEST_WINDOW:
            raise Unsupported(f"has a window, stride or padding outside 1 to {WIDEST_WINDOW}")
        if self.before + size + self.after <= self.reach:
            raise Unsupported(
                f"needs {self.reach + 1} steps, but gets {size}", "Calibrate on longer sequences."
            )

    def length_after(self, length: Length) -> Length:
        """The number of windows."""
        return length.then(self.before + self.after - self.reach - 1 + self.stride, self.stride)

    def places(self, size: int) -> np.ndarray:
        """Where each tap of each window lies: (windows, taps). Padding is outside 0 to size - 1."""
        starts = np.arange(-self.before, size + self.after - self.reach, self.stride)
        return starts[:, None] + self.dilation * np.arange(self.taps)

    def counts(self, size: int) -> np.ndarray:
        """For each window, the number of its taps that do not meet padding."""
        places = self.places(size)
        return np.count_nonzero((places >= 0) & (places < size), axis=1)
