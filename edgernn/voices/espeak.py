"""espeak-ng's voices. They sound like a machine, but there are many, in several accents."""

import io
import re
from dataclasses import dataclass

import numpy as np

from edgernn.voices.accents import pick
from edgernn.voices.phonemes import written
from edgernn.voices.programs import run_engine, sound_from
from edgernn.voices.voice import Delivery, Voice, with_last_vowel

ENGINE = "espeak-ng"
ACCENTS_WITH_R = ("en-us", "en-us", "en-us", "en-us", "en-gb-scotland")
# Each is the name of a voice's file. Given a language, such as en-gb, it ignores the variant.
ACCENTS_WITHOUT_R = ("en", "en-gb-x-rp", "en-gb-x-gbclan", "en-gb-x-gbcwmd", "en-029")
SOUND_EFFECTS = re.compile("robo|demonic|fast", re.IGNORECASE)  # variants that no person is like
TWINS = ("caleb", "klatt6")  # variants that give the very samples of klatt
WORDS_A_MINUTE = 165


@dataclass
class EspeakVoice:
    name: str
    variant: str
    engine: str = ENGINE
    weight: float = 1.0

    def speak(self, delivery: Delivery, rng: np.random.Generator) -> tuple[np.ndarray, int]:
        accent = pick(ACCENTS_WITH_R if delivery.is_american else ACCENTS_WITHOUT_R, rng)
        words = with_last_vowel(delivery.words, ":") if delivery.is_called else delivery.words
        # An American voice flaps every t that it can, but never t2.
        words = tuple(tuple("t2" if sound == "t" else sound for sound in word) for word in words)
        if (index := delivery.pauses_after) is not None:
            words = (*words[: index + 1], ("_:",), *words[index + 1 :])
        pitch_range = f"\x01{rng.integers(20, 100)}R"  # it has a command, but no option
        wav = run_engine(
            ENGINE,
            *("--stdout", "-z", "-a", "70", "-v", f"{accent}+{self.variant}"),
            *("-s", str(round(WORDS_A_MINUTE / delivery.slowness))),
            *("-p", str(rng.integers(25, 85))),
            text=f"{pitch_range} {written(words, '|')}{delivery.ending}\n",
        )
        return sound_from(ENGINE, io.BytesIO(wav))


def espeak_voices() -> list[Voice]:
    listing = run_engine(ENGINE, "--voices=variant").decode(errors="replace")
    variants = sorted(re.findall(r"!v/(\w+(?: \w+)?)", listing))
    wanted = [name for name in variants if name not in TWINS and not SOUND_EFFECTS.search(name)]
    return [EspeakVoice(f"{ENGINE}/{name}", name) for name in wanted]
