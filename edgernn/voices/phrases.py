"""A typed phrase, with the user's correction of how it sounds."""

import re
import unicodedata
from dataclasses import dataclass

from edgernn.errors import InputError
from edgernn.voices.common_words import COMMON_WORDS
from edgernn.voices.phonemes import (
    AMERICAN,
    ARPABET,
    BRITISH,
    Words,
    bare,
    is_vowel,
    joined,
    plain_text,
    pronounce,
    read_notation,
    stress_of,
    written,
)

MOST_CHARACTERS = 100
MOST_PHONEMES = 24  # about two seconds
FEWEST_SYLLABLES, FEWEST_SOUNDS = 2, 5  # below either, running speech is full of likenesses
NOTATION = r"\[\[(.*?)\]\]"


@dataclass(frozen=True)
class Phrase:
    label: str
    american: Words
    british: Words

    @property
    def phonemes(self) -> str:
        """In the form that a correction takes."""
        return written(self.american)


def parse_phrase(text: str) -> Phrase:
    """`text` is PHRASE, PHRASE=SPELLING or PHRASE=[[PHONEMES]]. A correction may mix the two."""
    label, is_corrected, correction = (" ".join(part.split()) for part in text.partition("="))
    if not label or (is_corrected and not correction):
        raise InputError(f"{text!r} is empty, or has nothing on one side of its = sign.")
    if not (label + correction).isprintable():
        raise InputError(f"{text!r} has a character that cannot be printed. Type it again.")
    if re.search(r"\[\[|\]\]", label):
        raise InputError(f"Phonemes follow the phrase's name, as in NAME={label}.")
    if max(len(label), len(correction)) > MOST_CHARACTERS:
        raise InputError(f"{label[:30]!r}... is too long. Use a phrase of one to four words.")
    american, british = (_sounds(correction or label, accent) for accent in (AMERICAN, BRITISH))
    if not any(map(is_vowel, joined(american))):
        raise InputError(f"{text!r} cannot be spoken: it has no word, or no vowel.")
    if (count := len(joined(american))) > MOST_PHONEMES:
        raise InputError(
            f"{label!r} is too long: it has {count} phonemes, and {MOST_PHONEMES} is the most. "
            "Use a phrase of one to four words."
        )
    return Phrase(label, american, british)


def warnings_for(phrase: Phrase) -> list[str]:
    """Why the phrase will often fire by mistake, if it will."""
    phonemes = joined(phrase.american)
    sounds = [sound for phoneme in phonemes for sound in ARPABET[bare(phoneme)]]
    syllables = sum(sound[0] in "aeiou" for sound in sounds)
    words = plain_text(phrase.label).lower().split()
    warnings = []
    if syllables < FEWEST_SYLLABLES or len(sounds) < FEWEST_SOUNDS:
        warnings.append(
            f"{phrase.label!r} is too short to tell well from other speech. A phrase of three or "
            "four syllables fires by mistake far less often."
        )
    is_said_as_spelt = pronounce([phrase.label]) == [phrase.american]
    if words and set(words) <= set(COMMON_WORDS) and is_said_as_spelt:
        warnings.append(
            f"{phrase.label!r} is too common: people will say it, or nearly, in ordinary talk. "
            "Add a rarer word."
        )
    return warnings


def _sounds(text: str, accent: str) -> Words:
    words: Words = ()
    for index, part in enumerate(re.split(NOTATION, text)):
        words += read_notation(part) if index % 2 else _spelt(part, accent)
    return words if any(map(stress_of, joined(words))) else _stressed(words)


def _spelt(text: str, accent: str) -> Words:
    if re.search(r"\[\[|\]\]", text):
        raise InputError(f"{text!r} has a [[ or a ]] without its partner.")
    plain = plain_text(text)
    is_latin = all("LATIN" in unicodedata.name(own, "") for own in plain if own.isalpha())
    words = pronounce([plain], accent)[0] if is_latin else ()
    if plain and not words:
        raise InputError(
            f"{text!r} cannot be spoken as English. Spell how it sounds after an = sign, as in "
            '"hey nguyen=hey win".'
        )
    return words


def _stressed(words: Words) -> Words:
    """With a stress on each word's first vowel, since flite and Piper mumble without any."""
    firsts = [next((i for i, own in enumerate(word) if is_vowel(own)), None) for word in words]
    return tuple(
        tuple(f"'{own}" if index == first else own for index, own in enumerate(word))
        for word, first in zip(words, firsts, strict=True)
    )
