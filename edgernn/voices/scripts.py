"""What the voices are given to say: the phrases, and what must not be taken for them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from numpy.random import Generator

from edgernn.errors import InputError
from edgernn.voices.accents import pick, vary
from edgernn.voices.common_words import COMMON_WORDS
from edgernn.voices.likeness import holds, is_distinct
from edgernn.voices.phonemes import Word, Words, is_vowel, joined, pronounce, stress_of
from edgernn.voices.phrases import Phrase

AMERICAN_SHARE = 0.65
TRIES = 30  # at one kind of negative before another is taken, and of kinds
# Sounds to make words from, with the commoner ones more than once. An onset begins a syllable.
SPARE_CONSONANTS = (*"pbttddkkgfvssSzmmnnllT", "tS", "dZ")
SPARE_ONSETS = (*SPARE_CONSONANTS, *"rrwhj")
SPARE_VOWELS = ("i:", "I", "E", "a", "V", "u:", "0", "O:", "eI", "aI", "aU", "oU", "3:", "A@", "O@")
SPARE_WEAK_VOWELS = ("@", "@", "I", "i", "3", "oU")


@dataclass(frozen=True)
class ScriptLine:
    words: Words
    is_american: bool
    kind: str
    label: str | None = None


class Script:
    """Draws lines. Every kind is varied in the same ways, so that no accent gives one away."""

    def __init__(self, phrases: Sequence[Phrase], not_phrases: Sequence[Phrase]) -> None:
        for index, phrase in enumerate(phrases):
            for other in [*phrases[:index], *phrases[index + 1 :], *not_phrases]:
                if holds(other.american, phrase):
                    raise InputError(
                        f"Whoever says {other.label!r} also says {phrase.label!r}, so no model can "
                        "tell them apart as it listens. Leave one of them out."
                    )
        self._phrases = phrases
        self._common = pronounce(COMMON_WORDS)
        # Each kind of negative, with its share of them.
        self._kinds: dict[str, tuple[Callable[[Words, Generator], Words], float]] = {
            "near miss": (_near_miss, 0.35),
            "part": (_part, 0.15),
            "word replaced": (self._with_word_replaced, 0.15),
            "common words": (self._common_words, 0.2),
            "made-up word": (_made_up_word, 0.15),
        }

    def positive(self, phrase: Phrase, rng: Generator) -> ScriptLine:
        words, is_american = _in_an_accent(phrase, rng)
        return ScriptLine(vary(words, is_american, rng), is_american, "phrase", phrase.label)

    def named_negative(self, not_phrase: Phrase, rng: Generator) -> ScriptLine:
        """The user has chosen it, so it may be nearer to a phrase than any that is made up."""
        words, is_american = _in_an_accent(not_phrase, rng)
        varied = vary(words, is_american, rng)
        if any(holds(varied, phrase) for phrase in self._phrases):
            varied = not_phrase.american
        return ScriptLine(varied, is_american, "not phrase")

    def negative(self, rng: Generator) -> ScriptLine:
        shares = [share for _, share in self._kinds.values()]
        for _ in range(TRIES):
            kind = str(rng.choice(list(self._kinds), p=shares))
            for _ in range(TRIES):
                words, is_american = _in_an_accent(pick(self._phrases, rng), rng)
                words = vary(self._kinds[kind][0](words, rng), is_american, rng)
                is_speech = any(map(is_vowel, joined(words)))
                if is_speech and all(is_distinct(words, own) for own in self._phrases):
                    return ScriptLine(words, is_american, kind)
        raise InputError("Nearly all speech sounds like one of these phrases. Use longer ones.")

    def _common_words(self, _: Words, rng: Generator) -> Words:
        return sum((pick(self._common, rng) for _ in range(rng.integers(1, 4))), ())

    def _with_word_replaced(self, words: Words, rng: Generator) -> Words:
        """A phrase of one word has its start or its end replaced."""
        other = pick(self._common, rng) if rng.random() < 0.7 else _made_up_word(words, rng)
        if len(words) > 1:
            index = rng.integers(len(words))
            return (*words[:index], *other, *words[index + 1 :])
        cut = rng.integers(len(words[0]))
        return (words[0][: cut + 1], *other) if rng.random() < 0.5 else (*other, words[0][cut:])


def _in_an_accent(phrase: Phrase, rng: Generator) -> tuple[Words, bool]:
    is_american = rng.random() < AMERICAN_SHARE
    return phrase.american if is_american else phrase.british, is_american


def _near_miss(words: Words, rng: Generator) -> Words:
    """Two to four phonemes are changed, and a consonant is sometimes dropped instead."""
    places = [(w, p) for w, word in enumerate(words) for p in range(len(word))]
    changed = [list(word) for word in words]
    for place in rng.permutation(len(places))[: rng.integers(2, 5)]:
        w, p = places[place]
        own, following = words[w][p], "".join(words[w][p + 1 : p + 2])
        if is_vowel(own):
            spares = SPARE_VOWELS if stress_of(own) else SPARE_WEAK_VOWELS
            changed[w][p] = stress_of(own) + pick(spares, rng)
        else:
            spare = pick(SPARE_ONSETS if is_vowel(following) else SPARE_CONSONANTS, rng)
            changed[w][p] = spare if rng.random() < 0.8 else ""
    return tuple(tuple(filter(None, word)) for word in changed if any(word))


def _part(words: Words, rng: Generator) -> Words:
    """One word, or all that comes before or after some phoneme."""
    if len(words) > 1 and rng.random() < 0.4:
        return (pick(words, rng),)
    w = rng.integers(len(words))
    p = rng.integers(len(words[w]) + 1)
    part = (*words[:w], words[w][:p]) if rng.random() < 0.5 else (words[w][p:], *words[w + 1 :])
    return tuple(word for word in part if word)


def _made_up_word(_: Words, rng: Generator) -> Words:
    syllables = rng.integers(1, 5)
    stressed = rng.integers(syllables)
    word: Word = ()
    for index in range(syllables):
        if index or rng.random() < 0.8:
            word += (pick(SPARE_ONSETS, rng),)
        is_stressed = index == stressed
        word += ("'" + pick(SPARE_VOWELS, rng) if is_stressed else pick(SPARE_WEAK_VOWELS, rng),)
        if rng.random() < 0.35:
            word += (pick(SPARE_CONSONANTS, rng),)
    return (word,)
