"""What every engine's voices have in common."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from edgernn.voices.phonemes import Words, is_vowel


@dataclass(frozen=True)
class Delivery:
    """What to say, and how."""

    words: Words
    is_american: bool
    slowness: float  # 1 is the voice's own pace, and 2 takes twice as long
    is_called: bool  # the last syllable is drawn out, as when calling someone
    pauses_after: int | None  # the index of a word
    ending: str  # a punctuation mark, which sets the intonation


class Voice(Protocol):
    name: str
    engine: str
    weight: float  # how often it speaks, beside the other voices of its engine

    def speak(self, delivery: Delivery, rng: np.random.Generator) -> tuple[np.ndarray, int]:
        """Float samples, and their rate in Hz. A failure of the engine is a ToolError."""


def with_last_vowel(words: Words, *added: str) -> Words:
    """Puts `added` after the last vowel, or with none the vowel again."""
    w, p = max(
        (w, p) for w, word in enumerate(words) for p, own in enumerate(word) if is_vowel(own)
    )
    word = (*words[w][: p + 1], *(added or words[w][p : p + 1]), *words[w][p + 1 :])
    return (*words[:w], word, *words[w + 1 :])
