"""The options of a keyword spotter."""

from collections.abc import Sequence
from dataclasses import dataclass

from edgernn.formats.files import AnyPath
from edgernn.formats.options import option
from edgernn.training.settings import ConvolutionSettings, background_option

KEYWORDS, PHRASES = "Keywords in audio", "A wake word from typed text"


@dataclass(frozen=True, kw_only=True)
class KeywordSettings(ConvolutionSettings):
    job = "spotting keywords in audio"

    keywords: str | Sequence[str] | None = option(
        "The words to spot. Other words are 'unknown'.", KEYWORDS, metavar="A,B,C"
    )
    background: AnyPath | None = background_option()
    size: str = option("Of the network.", KEYWORDS, "medium", choices=("small", "medium", "large"))
    false_accepts: float | None = option(
        "Set the thresholds for so many an hour.  [default: 1 for each keyword]",
        KEYWORDS,
        metavar="COUNT",
        limits=(0.01, 1000),
        needs="background",
    )
    calibration: AnyPath | None = option(
        "Clips to quantize by, in place of the training clips.", KEYWORDS, metavar="FOLDER"
    )
    say: str | Sequence[str] | None = option(
        "A phrase to spot, which voices synthesize. Repeat for more.",
        PHRASES,
        metavar="PHRASE",
        repeats=True,
    )
    not_: str | Sequence[str] | None = option(
        "A phrase that must not fire.", PHRASES, metavar="PHRASE", repeats=True, needs="say"
    )
    voices: str | None = option(
        "Engines, voices or folders.  [default: all]", PHRASES, metavar="A,B,C", needs="say"
    )
    listen: AnyPath | None = option(
        "Where to save a few clips.  [default: OUT_clips]", PHRASES, metavar="FOLDER", needs="say"
    )
