"""The options that the networks for tables and arrays share."""

from dataclasses import dataclass

from edgernn.data.options import DataOptions
from edgernn.formats.options import option, options_of
from edgernn.training.settings import NETWORK, TRAINING, ConvolutionSettings, NetworkSettings

WINDOWS = "Classifying and forecasting"
LONGEST_WINDOW = 16_384  # rows


@dataclass(frozen=True, kw_only=True)
class SequenceSettings(NetworkSettings):
    data: DataOptions = options_of(DataOptions)
    window: int | None = option(
        "Rows of a table that the model sees at once.  [default: 64; estimates: up to 128]",
        NETWORK,
        metavar="ROWS",
        limits=(1, LONGEST_WINDOW),
    )
    augment: float | None = option(
        "How much to vary a table's gain, offset and noise; 1 is usual, and 0 is not at all.",
        TRAINING,
        metavar="STRENGTH",
        limits=(0, 5),
    )


@dataclass(frozen=True, kw_only=True)
class WindowSettings(SequenceSettings, ConvolutionSettings):
    """For the tasks that start each window from a reset, unless `carry_state` is set."""

    average: bool | None = option(
        "Answer from the mean of all steps, or from the last.",
        WINDOWS,
        opposite="--last",
        not_with="carry_state",
    )
    bidirectional: bool = option(
        "Read both ways. Such a model cannot stream.", WINDOWS, False, not_with="carry_state"
    )
    carry_state: bool = option("Train to run on and on, without a reset.", WINDOWS, False)
