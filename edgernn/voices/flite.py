"""flite's voices, which were made from recordings of four people."""

import string
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from edgernn.voices.accents import without_r
from edgernn.voices.phonemes import ARPABET, Word, bare, stress_of
from edgernn.voices.programs import run_engine, sound_from
from edgernn.voices.voice import Delivery, Voice, with_last_vowel

ENGINE = "flite"
PITCHES = {"kal16": 105, "awb": 130, "rms": 100, "slt": 175}  # Hz
PITCH_FACTORS = (0.8, 1.5)
PITCH_DEVIATIONS = (0.06, 0.3)  # as shares of the pitch


@dataclass
class FliteVoice:
    name: str
    speaker: str
    engine: str = ENGINE
    weight: float = 1.0

    def speak(self, delivery: Delivery, rng: np.random.Generator) -> tuple[np.ndarray, int]:
        """Given phonemes, flite drones. So it reads made-up words, which a lexicon explains."""
        words = delivery.words if delivery.is_american else tuple(map(without_r, delivery.words))
        if delivery.is_called and _is_steady(words[-1]):
            words = with_last_vowel(words)
        names = [f"worda{letter}" for letter in string.ascii_lowercase[: len(words)]]
        lexicon = "".join(f"{n} : {_arpabet(word)}\n" for n, word in zip(names, words, strict=True))
        if delivery.pauses_after is not None:
            names[delivery.pauses_after] += ","
        pitch = PITCHES[self.speaker] * rng.uniform(*PITCH_FACTORS)
        with tempfile.TemporaryDirectory() as temporary:
            lexicon_file, wav = Path(temporary, "lexicon"), Path(temporary, "speech.wav")
            lexicon_file.write_text(lexicon)
            run_engine(
                ENGINE,
                *("-voice", self.speaker, "-add_lex", str(lexicon_file)),
                *("--setf", f"duration_stretch={delivery.slowness}"),
                *("--setf", f"int_f0_target_mean={pitch}"),
                *("--setf", f"int_f0_target_stddev={pitch * rng.uniform(*PITCH_DEVIATIONS)}"),
                *("-t", " ".join(names) + delivery.ending, "-o", str(wav)),
            )
            return sound_from(ENGINE, wav)


def flite_voices() -> list[Voice]:
    built_in = run_engine(ENGINE, "-lv").decode(errors="replace").split()
    return [FliteVoice(f"{ENGINE}/{own}", own) for own in PITCHES if own in built_in]


def _is_steady(word: Word) -> bool:
    """Whether its last vowel is one sound. Any other, if doubled, is heard as two syllables."""
    vowels = [sounds for own in word if (sounds := ARPABET[bare(own)])[0][0] in "aeiou"]
    return bool(vowels) and len(vowels[-1]) == 1 and vowels[-1][0] not in ("ay", "aw", "oy", "ey")


def _arpabet(word: Word) -> str:
    sounds = []
    for phoneme in word:
        for index, sound in enumerate(ARPABET[bare(phoneme)]):
            stress = "1" if stress_of(phoneme) and not index else "0"
            sounds.append(sound + stress if sound[0] in "aeiou" else sound)
    return " ".join(sounds)
