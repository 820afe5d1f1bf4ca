"""A folder of clips for each label: what it holds, and which clips train, validate and test."""

import re
import unicodedata
from dataclasses import dataclass
from itertools import compress
from pathlib import Path, PureWindowsPath

import numpy as np

from edgernn.audio.files import SUFFIXES, read_clip
from edgernn.errors import InputError
from edgernn.messages import progress, warn
from edgernn.splits import hold_out, visible_files

UNKNOWN, SILENCE = "unknown", "silence"
NOISE_FOLDER = "_background_noise_"
VALIDATION_LIST, TEST_LIST = "validation_list.txt", "testing_list.txt"
LONGEST_CLIP_SECONDS = 60


@dataclass(frozen=True)
class Clip:
    path: Path
    word: str  # the name of its folder
    speaker: str


@dataclass(frozen=True)
class ClipFolder:
    root: Path
    clips: list[Clip]
    noise: list[Path]

    @property
    def words(self) -> list[str]:
        return sorted({clip.word for clip in self.clips})

    def listed(self, list_name: str) -> list[Clip] | None:
        """The clips that a list names, whatever their case and suffix. None without the list."""
        path = self.root / list_name
        if not path.is_file():
            return None
        lines = path.read_text(encoding="utf-8-sig", errors="replace").splitlines()
        names = {_list_key(line.strip().strip('"')) for line in lines}
        found = [c for c in self.clips if _list_key(str(c.path.relative_to(self.root))) in names]
        if not found:
            raise InputError(
                f"{path} names none of the clips. It needs one line such as yes/clip.wav for "
                "each, in UTF-8."
            )
        return found

    def test_clips(self) -> list[Clip]:
        return self.listed(TEST_LIST) or self.clips

    def split(self) -> tuple[list[Clip], list[Clip]]:
        """Training and validation clips. Those on the test list are in neither."""
        test = set(self.listed(TEST_LIST) or [])
        usable = [clip for clip in self.clips if clip not in test]
        validation = set(self.listed(VALIDATION_LIST) or _hold_out(usable))
        return [c for c in usable if c not in validation], [c for c in usable if c in validation]


def open_clip_folder(root: Path) -> ClipFolder:
    if not root.is_dir():
        raise InputError(f"{root} is not a folder.")
    clips, noise = [], []
    for path in visible_files(root, SUFFIXES):
        word, *below = path.relative_to(root).parts
        if word.casefold() == NOISE_FOLDER:
            noise.append(path)
        elif below:
            clips.append(Clip(path, word, below[0] if below[1:] else speaker_in(path.stem, word)))
    if not clips:
        raise InputError(
            f"{root} holds no labelled audio. It needs a folder of clips for each label, "
            "such as yes/alice_1.wav."
        )
    return ClipFolder(root, clips, noise)


def read_clips(clips: list[Clip]) -> list[np.ndarray]:
    return [read_clip(c.path, LONGEST_CLIP_SECONDS) for c in progress(clips, "Reading clips")]


def label_of(word: str, labels: list[str]) -> str | None:
    """The label that a folder's clips have: its own name in any case, or else "unknown"."""
    alike = [label for label in labels if plain_name(label) == plain_name(word)]
    return word if word in labels else alike[0] if alike else UNKNOWN if UNKNOWN in labels else None


def plain_name(word: str) -> str:
    return unicodedata.normalize("NFC", word).strip("_ ").casefold()


def _list_key(name: str) -> tuple[str, ...]:
    path = PureWindowsPath(name.casefold())  # takes both kinds of slash
    return (*path.parent.parts, path.stem)


def speaker_in(stem: str, word: str = "") -> str:
    """The speaker in names such as 0a7c2a8d_nohash_0, yes_alice_3, alice03 and 17-2."""
    parts = [part for part in re.split(r"[-_ .()]+", stem.casefold()) if part]
    parts = [part for part in parts if part != word.casefold()] or parts
    if len(parts) > 1:
        return parts[0]
    return stem if not parts else parts[0].rstrip("0123456789") or parts[0]


def _hold_out(clips: list[Clip]) -> list[Clip]:
    words = [clip.word for clip in clips]
    held = hold_out(words, [clip.speaker for clip in clips])
    if not any(held):
        held = hold_out(words, [f"{clip.word}/{clip.path.name}" for clip in clips])
        if not any(held):
            raise InputError("There are too few clips to train and validate. Record more.")
        warn("The file names show too few speakers to hold one out, so validation will flatter.")
    return list(compress(clips, held))
