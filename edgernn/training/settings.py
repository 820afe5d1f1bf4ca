"""The options that tasks share. Each task adds to them in its own `settings.py`."""

from dataclasses import dataclass
from typing import Any, ClassVar

from edgernn.formats.options import OptionSet, option

CELLS = ("rnn", "gru", "lstm")
NETWORK, TRAINING, AUDIO = "The network", "Training", "Audio"  # headings in --help


def background_option() -> Any:
    return option(
        "Recordings of talk, and of noise in a folder called noise.", AUDIO, metavar="FOLDER"
    )


@dataclass(frozen=True, kw_only=True)
class TaskSettings(OptionSet):
    """A task takes the options that are fields of its settings, and refuses all others."""

    job: ClassVar[str]  # ends the sentence "--window does not apply to ..."


@dataclass(frozen=True, kw_only=True)
class NetworkSettings(TaskSettings):
    """For every task that trains a recurrent network."""

    cell: str = option("The kind of recurrent layer.", NETWORK, "gru", choices=CELLS)
    units: int | None = option(
        "In each recurrent layer.  [default: 48; keywords: by --size; --denoise: 96]",
        NETWORK,
        limits=(1, 1024),
    )
    layers: int = option("Recurrent layers, one after another.", NETWORK, 1, limits=(1, 8))
    layer_norm: bool = option("Normalize each recurrent layer's output.", NETWORK, False)
    epochs: int | None = option(
        "How long to train.  [default: 30; audio: 20; one phrase: 10; --remaining: 10 to 30]",
        TRAINING,
        limits=(1, 10_000),
    )
    seed: int = option(
        "For the weights, the batches and the augmentation.", TRAINING, 0, limits=(0, 2**32 - 1)
    )


@dataclass(frozen=True, kw_only=True)
class ConvolutionSettings(NetworkSettings):
    """For the tasks whose network may begin with convolutions."""

    filters: int | None = option(
        "In each causal convolution before the cell; 0 for none.",
        NETWORK,
        limits=(0, 512),
        not_with="carry_state",
    )
