"""English phonemes in espeak-ng's notation, and the pronunciations that it gives to text."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

from edgernn.errors import InputError, ToolError
from edgernn.voices.programs import run_engine

# A word is a tuple of phonemes. A stressed vowel begins with ', or with , for a lesser stress.
Word = tuple[str, ...]
Words = tuple[Word, ...]

AMERICAN, BRITISH = "en-us", "en-gb"
STRESS_MARKS = "',"


def _table(text: str) -> dict[str, Word]:
    entries = (entry.split() for entry in re.split("[,\n]", text))
    return {entry[0]: tuple(entry[1:]) for entry in entries if entry}


# Each phoneme, and then its American sounds in ARPAbet, which is flite's notation.
VOWELS = _table("""
    @ ax, a# ax, @L ax l, I2 ih, I ih, i iy, i: iy, E eh, a ae, aa ae, V ah, U uh, u: uw
    0 aa, A: aa, O: ao, O2 ao, eI ey, aI ay, OI oy, aU aw, oU ow, i@ iy ax, aI@ ay ax
    3 er, 3: er, A@ aa r, O@ ao r, o@ ao r, e@ eh r, i@3 ih r, U@ uh r, aI3 ay er
""")
CONSONANTS = _table("""
    p p, b b, t t, d d, k k, g g, tS ch, dZ jh, f f, v v, T th, D dh, s s, z z, S sh, Z zh
    h hh, m m, n n, N ng, l l, r r, w w, j y
""")
ARPABET = VOWELS | CONSONANTS
# What a keyword network's body tells apart, in the order of its outputs.
SOUNDS = ("silence", *sorted({sound for sounds in ARPABET.values() for sound in sounds}))
# espeak-ng's finer shades, its pauses and its glides between words, as the phonemes above.
SHADES = _table("""
    t# t, t2 t, ? t, d# d, z# z, z/2 z, l# l, l/ l, w# w, r/ r, x k, n- @ n, m- @ m, l- @L
    @2 @, @5 @, @- @, @# @, I# I2, E# E, E2 E, e# E, e eI, e: eI, a2 a, A# A:, 0# 0, 02 0, O O:
    o oU, o: oU, oU# oU, u u:, i:: i:, aI2 aI, aU@ aU 3, IR 3:, VR 3:, A~ A: n, O~ O: n
    r-, ;, :, _, _:, _::, _!, _|
""")


def bare(phoneme: str) -> str:
    return phoneme.lstrip(STRESS_MARKS)


def stress_of(phoneme: str) -> str:
    return phoneme.removesuffix(bare(phoneme))


def is_vowel(phoneme: str) -> bool:
    return bare(phoneme) in VOWELS


def joined(words: Words) -> Word:
    return tuple(phoneme for word in words for phoneme in word)


def sounds_of(phonemes: Iterable[str]) -> list[int]:
    """As indices into SOUNDS."""
    return [SOUNDS.index(sound) for phoneme in phonemes for sound in ARPABET[bare(phoneme)]]


def written(words: Words, between: str = "") -> str:
    """As espeak-ng reads them. `between` is | to keep t and S from being read as tS."""
    return "[[" + " ".join(between.join(word) for word in words) + "]]"


def read_notation(text: str) -> Words:
    """The phonemes of what a user wrote between [[ and ]]."""
    names = sorted([*ARPABET, *SHADES], key=len, reverse=True)
    pattern = f"[{STRESS_MARKS}]?(?:{'|'.join(map(re.escape, names))})"
    if unknown := re.sub(rf"{pattern}|[\s|]", "", text):
        raise InputError(
            f"[[{text}]] has {unknown[0]!r}, which is no English phoneme in espeak-ng's notation. "
            "To see how it writes a word, run: espeak-ng -q -x -v en-us WORD"
        )
    return _folded(re.findall(pattern, word) for word in text.split())


def plain_text(text: str) -> str:
    """Only letters, digits and apostrophes, so that espeak-ng finds no markup and no clause."""
    text = unicodedata.normalize("NFKC", text).replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
    return " ".join(re.findall(r"[^\W_]+(?:'[^\W_]+)*", text.replace("&", " and ")))


def transcribe(lines: Sequence[str], accent: str, *options: str) -> list[str]:
    """What espeak-ng prints for each line, all from one call."""
    text = "".join(f"{line}\n" for line in lines)
    said = run_engine("espeak-ng", "-q", "-b", "1", "-v", accent, *options, text=text)
    answers = said.decode(errors="replace").splitlines()
    if len(answers) != len(lines):
        raise ToolError(f"espeak-ng gave {len(answers)} pronunciations for {len(lines)} texts.")
    return answers


def pronounce(texts: Sequence[str], accent: str = AMERICAN) -> list[Words]:
    """The phonemes of each text. One with nothing to say, or with a foreign sound, has none."""
    plain = [plain_text(text) for text in texts]
    answers = iter(transcribe([text for text in plain if text], accent, "-x", "--sep= "))
    return [
        _folded(word.split() for word in next(answers).split("  ")) if text else ()
        for text in plain
    ]


def phonemes_of(words: Iterable[str]) -> dict[str, list[str]]:
    """American pronunciations with no stress marks. Capitals are not read as initials."""
    distinct = sorted(set(words))
    spoken = pronounce([word.lower() for word in distinct])
    return {word: list(map(bare, joined(own))) for word, own in zip(distinct, spoken, strict=True)}


def _folded(words: Iterable[Sequence[str]]) -> Words:
    """In the phonemes of ARPABET, with each stress on the vowel that follows its mark."""
    result = []
    for word in words:
        phonemes: list[str] = []
        stress = ""
        for phoneme in word:
            stress, name = stress_of(phoneme) or stress, bare(phoneme).lstrip("%=")
            for part in SHADES.get(name, (name,) if name else ()):
                if part not in ARPABET:
                    return ()
                phonemes.append(stress + part if part in VOWELS else part)
                stress = "" if part in VOWELS else stress
        result.append(tuple(phonemes))
    return tuple(word for word in result if word)
