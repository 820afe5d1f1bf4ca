"""A folder of noisy recordings, each with the same recording free of noise."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from edgernn.data.audio.clips import CLEAN_WORDS, NOISY_WORDS, audio_files
from edgernn.data.audio.files import read_clip
from edgernn.data.names import words_in
from edgernn.data.splits import Part, part_named
from edgernn.errors import InputError
from edgernn.messages import note

LONGEST_SECONDS = 3600
LENGTH_SLACK_SECONDS = 0.1  # by which a codec's padding may make one of a pair longer
COMPARED_SECONDS, LONGEST_LAG_SECONDS = 20, 0.5
MUCH_CLOSER = 2  # times the correlation that the two have with no lag
LAYOUT = "Give a folder that holds clean/ and noisy/, with files of the same names in both."


@dataclass(frozen=True)
class Pair:
    clean: Path
    noisy: Path

    def read(self, rate: int) -> tuple[np.ndarray, np.ndarray]:
        """The clean samples and the noisy ones, which must be in step."""
        clean, noisy = (read_clip(path, LONGEST_SECONDS, rate) for path in (self.clean, self.noisy))
        if abs(len(clean) - len(noisy)) > LENGTH_SLACK_SECONDS * rate:
            raise InputError(
                f"{self.noisy} lasts {len(noisy) / rate:.2f} s, but {self.clean} "
                f"{len(clean) / rate:.2f} s. The two of a pair must be the same recording."
            )
        length = min(len(clean), len(noisy))
        if lag := _lag(clean[:length], noisy[:length], rate):
            raise InputError(
                f"{self.noisy} is {abs(lag)} samples {'behind' if lag > 0 else 'ahead of'} "
                f"{self.clean}. Cut them so that they start together."
            )
        return clean[:length], noisy[:length]


def files_of_part(folder: Path, part: Part) -> list[Path]:
    """All its audio, unless names such as train/ and noisy_testset_wav/ split it."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. {LAYOUT}")
    paths, by_part = audio_files(folder), dict[Part | None, list[Path]]()
    for path in paths:
        named = map(part_named, path.relative_to(folder).parts[:-1])
        by_part.setdefault(next(filter(None, named), None), []).append(path)
    if not by_part.keys() & {"test", "validation"}:  # a folder called train may hold its noise
        return paths
    order: list[Part | None] = ["train", None] if part == "train" else ["test", "validation"]
    if found := [each for each in order if each in by_part]:
        if len(by_part) > 1:
            note(f"Reading the {found[0] or 'unsplit'} part of {folder}.")
        return by_part[found[0]] + (by_part.get(None, []) if found[0] == "train" else [])
    raise InputError(f"All of {folder} is named as test or validation data. Give training data.")


def side_of(path: Path, folder: Path) -> str | None:
    """Gives "clean" or "noisy", by the outermost folder that says, or else by the file's name."""
    for name in path.relative_to(folder).with_suffix("").parts:
        words = words_in(name)
        if words & NOISY_WORDS or words & CLEAN_WORDS:
            return "noisy" if words & NOISY_WORDS else "clean"
    return None


def pairs_among(paths: list[Path], folder: Path) -> list[Pair]:
    """One for each noisy file. Several may share a clean one."""
    cleans: dict[tuple[str, ...], list[Path]] = {}
    for path in paths:
        if side_of(path, folder) == "clean":
            cleans.setdefault(_key(path, folder)[-1:], []).append(path)
    pairs = []
    for noisy in (path for path in paths if side_of(path, folder) == "noisy"):
        key = _key(noisy, folder)
        found = cleans.get(key[-1:], [])
        if len(found) > 1:  # as alice/1.wav and bob/1.wav are
            found = [path for path in found if _key(path, folder) == key] or found
        if len(found) > 1:  # as snr-5.wav and snr+5.wav are
            found = [path for path in found if path.stem == noisy.stem] or found
        if len(found) != 1:
            problem = f"{found[0]} and {found[1]} both have" if found else "No clean file has"
            raise InputError(f"{problem} the name of {noisy}. {LAYOUT}")
        pairs.append(Pair(found[0], noisy))
    return pairs


def open_pairs(folder: Path, part: Part) -> list[Pair]:
    if not (pairs := pairs_among(files_of_part(folder, part), folder)):
        raise InputError(f"{folder} holds no noisy recordings. {LAYOUT}")
    return pairs


def _key(path: Path, folder: Path) -> tuple[str, ...]:
    """Its folders and name, less the words for a side. Microsoft's sets number files by fileid."""
    *folders, name = (part.casefold() for part in path.relative_to(folder).with_suffix("").parts)
    if numbered := re.search(r"fileid_\d+", name):
        return (numbered[0],)
    sides = CLEAN_WORDS | NOISY_WORDS
    name = "_".join(word for word in re.split(r"[\W_]+", name) if word not in sides)
    return (*(each for each in folders if not words_in(each) & sides), name)


def _lag(clean: np.ndarray, noisy: np.ndarray, rate: int) -> int:
    """How many samples the noisy one is behind, or 0 if no lag fits much better than none."""
    size = 1 << (min(len(clean), COMPARED_SECONDS * rate) + rate).bit_length()
    spectra = [np.fft.rfft(x[: COMPARED_SECONDS * rate].astype("f"), size) for x in (clean, noisy)]
    cross = spectra[1] * spectra[0].conj()
    # With every frequency weighed alike, the peak is one sample wide.
    matches = np.abs(np.fft.irfft(cross / (np.abs(cross) + 1e-3 * np.abs(cross).mean() + 1e-9)))
    lags = np.arange(-(most := round(LONGEST_LAG_SECONDS * rate)), most + 1)
    best = int(lags[matches[lags].argmax()])
    is_clear = matches[best] > max(MUCH_CLOSER * matches[0], 10 * matches[lags].std())
    plain = np.abs(np.fft.irfft(cross))  # which a faint part of the sound cannot sway
    return best if is_clear and plain[best] > plain[0] else 0
