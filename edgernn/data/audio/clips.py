"""A folder of clips for each label: what it holds, and which clips train, validate and test."""

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path, PureWindowsPath
from string import digits

import numpy as np

from edgernn.data.audio.files import SUFFIXES, read_clip
from edgernn.data.audio.transcripts import read_text, text_files
from edgernn.data.folders import all_files, name_the_rest, visible_files
from edgernn.data.foreign_files import refuse_any_foreign, refuse_foreign
from edgernn.data.splits import (
    PART_WORDS,
    InnerSplit,
    Part,
    hold_out,
    part_named,
    part_of,
    parts_by_name,
    parts_of,
)
from edgernn.errors import InputError
from edgernn.messages import listed, progress, warn

UNKNOWN, SILENCE = "unknown", "silence"
NOISE_FOLDER = "_background_noise_"
LISTS: dict[Part, str] = {"validation": "validation_list.txt", "test": "testing_list.txt"}
LONGEST_CLIP_SECONDS = 60
UNEVEN_PARTS = 1.5  # a training part has at least so many times the clips of another
LAYOUT = "Give a folder that has a folder of clips for each label, such as yes/alice_1.wav."
# What the data sets of noise suppression call their folders, as in clean_trainset_wav.
CLEAN_WORDS, NOISY_WORDS = {"clean", "cleanspeech"}, {"noisy", "noisyspeech", "mixture", "mix"}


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
    parts: dict[Part, list[Clip]]  # where folders, and not lists, split the clips

    @property
    def words(self) -> list[str]:
        return sorted({clip.word for clip in self.clips})

    @property
    def is_for_denoising(self) -> bool:
        """Whether its clips are sorted into clean and noisy sound, and not by what is said."""
        sides = set()
        for folder in {clip.path.parent for clip in self.clips}:
            words = set(re.findall("[a-z]+", os.path.relpath(folder, self.root).casefold()))
            is_noisy = "noise" in words or words & NOISY_WORDS
            sides.add("noisy" if is_noisy else "clean" if words & CLEAN_WORDS else "")
        return sides == {"clean", "noisy"}

    def listed(self, part: Part) -> list[Clip] | None:
        """The clips that the user has put in that part. None if the user has not said.

        A list names them whatever their case and suffix.
        """
        path = self.root / LISTS[part]
        if part in self.parts or not path.is_file():
            return self.parts.get(part)
        lines = read_text(path).splitlines()
        names = {_list_key(line.strip().strip('"')) for line in lines}
        inside = [clip for clip in self.clips if clip.path.is_relative_to(self.root)]
        found = [c for c in inside if _list_key(str(c.path.relative_to(self.root))) in names]
        if not found:
            raise InputError(
                f"{path} names none of the clips. It needs one line such as yes/clip.wav for "
                "each, in UTF-8."
            )
        return found

    def test_clips(self) -> list[Clip]:
        return self.listed("test") or self.parts.get("validation") or self.clips

    def usable(self) -> list[Clip]:
        """Those that are not on the test list."""
        test = set(self.listed("test") or [])
        return [clip for clip in self.clips if clip not in test]

    def split(self, keywords: Sequence[str] = ()) -> tuple[list[Clip], list[Clip]]:
        """Training and validation clips. Those on the test list are in neither.

        Unless a list decides, each keyword, or else each word, has clips on both sides.
        """
        usable = self.usable()
        validation = set(self.listed("validation") or _hold_out(usable, keywords or self.words))
        return [c for c in usable if c not in validation], [c for c in usable if c in validation]


def open_clip_folder(path: Path, part: Part = "train") -> ClipFolder:
    """Of a folder that is split, the part; for training, with the validation part."""
    parts = parts_of(path)
    folder = _open_one(part_of(path, part), is_a_part=len(parts) > 1)
    if part != "train" or "validation" not in parts:
        return folder
    spellings = {plain_name(word): word for word in folder.words}
    held = [
        replace(clip, word=spellings.get(plain_name(clip.word), clip.word))
        for clip in _open_one(parts["validation"], is_a_part=True).clips
    ]
    return replace(folder, clips=[*folder.clips, *held], parts={"validation": held})


def open_word_folder(path: Path) -> ClipFolder:
    """As for training, but a folder such as `start training` that holds clips itself is a word."""
    training = part_of(path, "train")
    is_word = training != path and training.is_dir() and not any(training.glob("*/*"))
    return _open_one(path, is_a_part=True) if is_word else open_clip_folder(path)


def _open_one(root: Path, is_a_part: bool) -> ClipFolder:
    if not root.is_dir():
        refuse_foreign(root, "audio")
        raise InputError(f"{root} is not a folder. {LAYOUT}")
    found = [path for path in visible_files(root, SUFFIXES) if path.parent != root]
    noise = [p for p in found if p.relative_to(root).parts[0].casefold() == NOISE_FOLDER]
    paths = sorted(set(found) - set(noise))
    if not paths:
        refuse_any_foreign(all_files(root), "audio")
        raise InputError(f"{root} holds no labelled audio. {LAYOUT}")
    lists = [root / name for name in LISTS.values()]
    name_the_rest(root, [*found, *lists], "labelled audio", "audio")
    split = InnerSplit({"train": paths}) if is_a_part else parts_by_name(root, paths)
    names = [split.without_parts(path.relative_to(root).with_suffix("").parts) for path in paths]
    if min(map(len, names)) < 2:
        raise InputError(f"The parts of {root} hold no labelled audio. {LAYOUT}")
    speakers = _speakers([path.stem for path in paths], [word for word, *_ in names])
    clips = {}
    for path, (word, *folders, _), speaker in zip(paths, names, speakers, strict=True):
        clips[path] = Clip(path, word, folders[0] if folders else speaker)
    by_part = {part: [clips[path] for path in chosen] for part, chosen in split.parts.items()}
    return ClipFolder(root, list(clips.values()), noise, by_part)


def refuse_unnamed_split(folder: ClipFolder) -> None:
    """A few folders of unlike sizes, which each hold the same folders, are parts and not words."""
    sizes = Counter(clip.word for clip in folder.clips)
    inner: dict[str, set[str]] = {word: set() for word in sizes}
    for clip in folder.clips:
        if clip.path.parent.name != clip.word:
            inner[clip.word].add(clip.path.parent.name)
    shared = set.intersection(*inner.values())
    is_uneven = max(sizes.values()) >= UNEVEN_PARTS * min(sizes.values())
    names_a_part = any(map(part_named, sizes))
    are_parts = 1 < len(sizes) <= len(PART_WORDS) and (is_uneven or names_a_part)
    are_numbered = len({word.rstrip(digits) for word in sizes}) == 1 and not min(sizes).isdigit()
    if len(shared) > 1 and (are_parts or are_numbered):  # as fold1 and fold2 are
        raise InputError(
            f"Each folder of {folder.root} holds the folders {listed(sorted(shared), 4)}. If "
            "those are the words, call the outer ones train, val and test. If they are speakers, "
            f"give --keywords {','.join(folder.words)}."
        )


def audio_files(path: Path) -> list[Path]:
    """A file, or all the audio in a folder, whether or not it is labelled."""
    if not path.is_dir():
        return [path]
    paths = visible_files(path, SUFFIXES)
    if not paths:
        refuse_any_foreign(all_files(path), "audio")
        raise InputError(f"{path} holds no audio.")
    name_the_rest(path, [*paths, *text_files(path)], "audio", "audio")
    return paths


def read_clips(clips: list[Clip]) -> list[np.ndarray]:
    return [read_clip(c.path, LONGEST_CLIP_SECONDS) for c in progress(clips, "Reading clips")]


def labelled_test_clips(path: Path, labels: list[str]) -> tuple[list[Clip], np.ndarray]:
    """With the index of each one's label."""
    clips = open_clip_folder(path, "test").test_clips()
    if strangers := sorted({clip.word for clip in clips if not label_of(clip.word, labels)}):
        raise InputError(
            f"{path} has clips of {strangers[0]!r}, but the model knows only {', '.join(labels)}."
        )
    return clips, np.array([labels.index(label_of(clip.word, labels) or "") for clip in clips])


def label_of(word: str, labels: list[str]) -> str | None:
    """The label that a folder's clips have: its own name in any case, or else "unknown"."""
    if word in labels:
        return word
    names = plain_name(word), UNKNOWN
    return next((label for name in names for label in labels if plain_name(label) == name), None)


def plain_name(word: str) -> str:
    """The folders hey_lantern and Hey-Lantern both hold "hey, lantern"."""
    plain = unicodedata.normalize("NFC", word).casefold()
    return " ".join(re.sub(r"[-_,.!?]", " ", plain).split())


def _list_key(name: str) -> tuple[str, ...]:
    path = PureWindowsPath(name.casefold())  # takes both kinds of slash
    return (*path.parent.parts, path.stem)


def speaker_in(stem: str) -> str:
    """The speaker in names such as 0a7c2a8d_nohash_0, alice_3, alice03 and 17-2."""
    return _speaker(_parts(stem)) or stem


def _parts(stem: str) -> list[str]:
    return [part for part in re.split(r"[-_ .()]+", stem.casefold()) if part]


def _speaker(parts: list[str]) -> str:
    if len(parts) == 1:
        return parts[0].rstrip(digits) or parts[0]
    return parts[0] if parts else ""


def _speakers(stems: list[str], words: list[str]) -> list[str]:
    """As speaker_in, after any part that repeats the folder or numbers a take: 0_george_1."""
    names = [
        [p for p in _parts(stem) if p.rstrip(digits) != word.casefold() != p] or _parts(stem)
        for stem, word in zip(stems, words, strict=True)
    ]
    while all(len(parts) > 2 or (len(parts) == 2 and not parts[1].isdigit()) for parts in names):
        pairs = {(word, parts[0]) for word, parts in zip(words, names, strict=True)}
        kinds = Counter(word for word, _ in pairs).values()  # of first part, in each folder
        repeats_folder = 2 * sum(count == 1 for count in kinds) >= len(kinds)
        later_words = {part for parts in names for part in parts[1:] if part.isalpha()}
        is_a_number = all(parts[0].isdigit() for parts in names) and len(later_words) > 1
        if not repeats_folder and not is_a_number:
            break
        names = [parts[1:] for parts in names]
    return [_speaker(parts) or stem for parts, stem in zip(names, stems, strict=True)]


def _hold_out(clips: list[Clip], needed: Sequence[str]) -> list[Clip]:
    """By speaker; and clip by clip for a word that has too few speakers for that."""
    held = list(compress(clips, hold_out([c.word for c in clips], [c.speaker for c in clips])))
    lacking = sorted(set(needed if held else [c.word for c in clips]) - {c.word for c in held})
    rest = [clip for clip in clips if clip.word in lacking]
    held += compress(
        rest, hold_out([c.word for c in rest], [f"{c.word}/{c.path.name}" for c in rest])
    )
    if not held:
        raise InputError("There are too few clips to train and validate. Record more.")
    if lacking:
        warn(
            f"The file names show too few speakers of {listed(lacking)} to hold one out, so "
            "validation will flatter. Name clips as SPEAKER_1.wav, or give each speaker a folder."
        )
    return held
