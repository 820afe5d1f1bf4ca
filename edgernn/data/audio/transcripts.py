"""What is said in recordings, from the text files that speech corpora come with."""

import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath

from edgernn.data.folders import NOTES, all_files
from edgernn.errors import InputError

TEXT_SUFFIXES = (".txt", ".lab", ".csv", ".tsv")
KALDI_TRANSCRIPT = "text"
KALDI_LISTS = ("wav.scp", "utt2spk", "spk2utt", "spk2age", "spk2gender")  # nothing to read in them
LARGEST_TEXT = 200_000_000  # bytes
# A word's place is guessed from its place in the text. The guess may be out by this many seconds,
# and by this share of the recording's length on top.
DOUBT_SECONDS, DOUBT_SHARE = 1.2, 0.08


def text_files(folder: Path) -> list[Path]:
    return [
        path
        for path in all_files(folder)
        if path.suffix.lower() in TEXT_SUFFIXES or path.name in (KALDI_TRANSCRIPT, *KALDI_LISTS)
    ]


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error


def read_transcripts(texts: Sequence[Path], recordings: Sequence[Path]) -> dict[Path, str]:
    """From a file named as its recording is, or a line that names it in one of two first fields.

    A line is for the nearest recordings of that name, since two corpora may use the same names.
    """
    named: dict[str, list[Path]] = {}
    for path in recordings:
        named.setdefault(path.stem.casefold(), []).append(path)
    found: dict[Path, str] = {}
    for file in texts:
        if file.stem.casefold() in NOTES:
            continue
        if file.name in KALDI_LISTS or not file.is_file() or file.stat().st_size > LARGEST_TEXT:
            continue
        text = read_text(file)
        namesakes = [p for p in named.get(file.stem.casefold(), []) if p.parent == file.parent]
        found |= dict.fromkeys(namesakes, text)
        for line in [] if namesakes else text.splitlines():
            for count in (1, 2):
                fields = re.split(r"\s*[|\t,;]\s*|\s+", line.strip(), maxsplit=count)
                name = PureWindowsPath(fields[count - 1].strip('"')) if fields[count:] else Path()
                if alike := named.get(name.name.casefold()) or named.get(name.stem.casefold()):
                    nearest = max(alike, key=lambda p: len(set(p.parents) & set(file.parents)))
                    found[nearest] = fields[count]
                    break
    return found


def words_in(text: str) -> list[str]:
    plain = unicodedata.normalize("NFC", text).casefold().replace("\u2019", "'")
    return re.findall(r"[^\W_]+(?:'[^\W_]+)*", plain)


def moments_of(
    phrases: Sequence[str], transcript: str, seconds: float
) -> list[tuple[float, float]]:
    """From when until when each saying of a phrase may lie. "Alexa's" says "alexa"."""
    text, doubt = " ".join(words_in(transcript)), DOUBT_SECONDS + DOUBT_SHARE * seconds
    return sorted(
        (found.start() / len(text) * seconds - doubt, found.end() / len(text) * seconds + doubt)
        for phrase in phrases
        if (words := " ".join(words_in(phrase)))
        for found in re.finditer(rf"\b{re.escape(words)}(?:'?s)?\b", text)
    )
