"""What each front end and each back end provides: its numpy twin, its C and its cost."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from edgernn.engines.reference import Reference
from edgernn.formats.export_folder import Export
from firmware_export.kernels.kernel import Kernel
from firmware_export.parts import PartCode, PartCost


@dataclass(frozen=True)
class Reading:
    """Something that a device shows after each call, and that `verify` compares."""

    what: str
    layout: str  # of its bytes, as the struct module spells it
    layer: str = ""  # to blame for a difference; if empty, the network's last


# By `Reading.what`, in the order in which the values are computed.
Shown = dict[str, np.ndarray]
# What a front end hands to its back end for one chunk: most often an array. Its length is a count.
Steps = Any


class FrontEnd(ABC):
    """From what a sensor gives to the network's steps. A chunk is what one call is fed."""

    sample_rate = 0  # in Hz, or 0 if it takes rows, as NAME_quantize makes them
    chunks_per_step = 1  # when each is as long as a device takes
    rows_per_step = 1  # of a front end that takes rows
    steps_per_second = 0.0  # 0 if the data sets the rate

    @property
    def takes_samples(self) -> bool:
        return self.sample_rate > 0

    @property
    @abstractmethod
    def readings(self) -> list[Reading]: ...

    @abstractmethod
    def follow(self, chunks: Iterable[np.ndarray]) -> Iterator[tuple[Steps, Shown]]:
        """From a reset: the steps that each chunk completes, and what is shown after it."""

    @property
    @abstractmethod
    def code(self) -> PartCode: ...

    @abstractmethod
    def cost(self, kernel: Kernel) -> PartCost: ...

    @abstractmethod
    def hard_input(self, export: Export) -> np.ndarray:
        """A stream that is made to find faults."""

    @abstractmethod
    def awkward_chunks(self, stream: np.ndarray) -> list[np.ndarray]:
        """The stream, cut so that steps end at every kind of place in a chunk."""

    @abstractmethod
    def usual_chunks(self, export: Export, steps: int) -> list[np.ndarray]:
        """Input for that many steps, on which to count instructions."""


class BackEnd(ABC):
    """Runs the network on the front end's steps, and turns its outputs into answers."""

    # The C type that firmware keeps and the function that it feeds, without the export's name.
    memory_type, feed_function = "spotter", "spotter_feed"
    warm_up_steps = 0  # after a reset, in which it does less than its full work
    period = 1  # steps, after which its work repeats
    rests_in_silence = False

    @property
    @abstractmethod
    def readings(self) -> list[Reading]:
        """In the order in which a device sends them."""

    @abstractmethod
    def follow(self, steps: Iterable[Steps], network: Reference) -> Iterator[Shown]:
        """From a reset: what is shown after each chunk's steps."""

    @property
    @abstractmethod
    def code(self) -> PartCode: ...

    @abstractmethod
    def cost(self, kernel: Kernel) -> PartCost: ...
