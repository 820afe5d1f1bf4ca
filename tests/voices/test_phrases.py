"""From what the user types to phonemes."""

import pytest

from edgernn import InputError
from edgernn.voices.phonemes import phonemes_of
from edgernn.voices.phrases import parse_phrase, warnings_for


def test_each_word_gets_its_own_phonemes():
    assert phonemes_of(["US", "...", "city", "DON'T"]) == {
        "US": ["V", "s"],
        "...": [],
        "city": ["s", "I", "t", "i"],
        "DON'T": ["d", "oU", "n", "t"],
    }


@pytest.mark.parametrize(
    "correction", ["hey win", "[[h'eI w'In]]", " hey [[w'In]] ", "[[heI wIn]]", "[['heI 'wIn]]"]
)
def test_a_correction_changes_the_sound_and_not_the_label(correction):
    phrase = parse_phrase(f"hey Nguyen={correction}")
    assert (phrase.label, phrase.phonemes) == ("hey Nguyen", "[[h'eI w'In]]")
    assert phrase.british == phrase.american


def test_what_is_shown_can_be_typed_back():
    phrase = parse_phrase("Good morning, fire button 42!")
    assert parse_phrase(f"name={phrase.phonemes}").american == phrase.american


@pytest.mark.parametrize("text", ["--help me", "<help> 'me'", '$(help); "me"', "help. me?"])
def test_options_and_markup_are_only_words(text):
    phrase = parse_phrase(text)
    assert (phrase.label, phrase.american) == (text, parse_phrase("help me").american)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (" ", "is empty"),
        ("hello=", "one side"),
        ("?!", "cannot be spoken"),
        ("hush=[[S]]", "no vowel"),
        ("hey \N{CYRILLIC SMALL LETTER YA}", "as English"),
        ("a\x01b", "cannot be printed"),
        ("[[h'eI]]", "follow the phrase's name"),
        ("hey=[[h'eI", "partner"),
        ("hey=[[h'eI Q]]", "'Q', which is no English phoneme"),
        ("would you be so kind as to turn on the kitchen lights", "phonemes, and 24"),
        ("a" * 5000, "too long"),
    ],
)
def test_what_cannot_be_said_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        parse_phrase(text)


@pytest.mark.parametrize(
    ("text", "faults"),
    [
        ("hey lantern", []),
        ("zap", ["short"]),
        ("Good morning!", ["common"]),
        ("go", ["short", "common"]),
        ("go=hey lantern", []),
    ],
)
def test_short_and_common_phrases_get_warnings(text, faults):
    warnings = warnings_for(parse_phrase(text))
    assert [own.split(" too ")[1].split()[0].rstrip(":") for own in warnings] == faults
