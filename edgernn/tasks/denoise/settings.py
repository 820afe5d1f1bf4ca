"""The options of a denoiser."""

from dataclasses import dataclass

from edgernn.formats.files import AnyPath
from edgernn.formats.options import option, options_of
from edgernn.training.settings import AUDIO, NetworkSettings, TaskSettings, background_option


@dataclass(frozen=True, kw_only=True)
class DenoiseSettings(TaskSettings):
    job = "taking the noise out of speech"

    denoise: bool = option(
        "Take the noise out of speech. It learns from --background, or from DATA with the folders "
        "clean and noisy.",
        AUDIO,
        False,
    )
    background: AnyPath | None = background_option()
    network: NetworkSettings = options_of(NetworkSettings, without=("cell", "layers", "layer_norm"))
