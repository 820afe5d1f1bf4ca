"""From a folder of clips to labels, material for scenes, and validation data."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from edgernn.data.audio.background import LONGEST_HOURS, Background, read_background
from edgernn.data.audio.clips import (
    LONGEST_CLIP_SECONDS,
    SILENCE,
    UNKNOWN,
    Clip,
    label_of,
    open_clip_folder,
    plain_name,
    read_clips,
)
from edgernn.data.audio.files import SUFFIXES, read_clip
from edgernn.data.folders import visible_files
from edgernn.errors import InputError
from edgernn.messages import listed, note
from edgernn.tasks.keywords.scenes import Material, Word
from edgernn.training.settings import Settings, names_in


@dataclass(frozen=True)
class KeywordData:
    labels: list[str]  # the keywords, then unknown if anything teaches it, then silence
    material: Material
    calibration: Material
    validation_clips: list[np.ndarray]
    validation_labels: np.ndarray
    validation_speech: list[np.ndarray]

    @property
    def keywords(self) -> list[int]:
        return [index for index, label in enumerate(self.labels) if label not in (UNKNOWN, SILENCE)]


def read_keyword_data(root: Path, settings: Settings) -> KeywordData:
    folder = open_clip_folder(root)
    keywords = _keywords(root, folder.words, names_in(settings.keywords))
    training, validation = folder.split(keywords)
    background = Background([], [], [])
    if settings.background is not None:
        background = read_background(Path(settings.background), "train")
    speech, validation_speech = background.split_speech()

    all_labels = [*keywords, UNKNOWN, SILENCE]
    counts = Counter(label_of(clip.word, all_labels) for clip in training)
    if missing := [keyword for keyword in keywords if not counts[keyword]]:
        raise InputError(f"Every clip of {missing[0]!r} is on the validation or test list.")
    if missing := sorted(set(keywords) - {clip.word for clip in validation}):
        raise InputError(
            f"No clip of {missing[0]!r} validates, so its threshold cannot be chosen. Record more, "
            "or put some on the validation list."
        )
    labels = all_labels if speech or counts[UNKNOWN] else [*keywords, SILENCE]
    validation = [clip for clip in validation if label_of(clip.word, labels)]
    note(f"{len(training):,} clips train and {len(validation):,} validate: {', '.join(labels)}")
    note(f"The speakers who validate: {listed(sorted({clip.speaker for clip in validation}))}.")
    if unused := len(folder.clips) - len(training) - len(validation):
        note(f"Left out: {unused:,} clips that are on the test list, or validate no label.")

    def numbered(clips: list[Clip]) -> list[int]:
        return [labels.index(label_of(clip.word, labels) or "") for clip in clips]

    words = list(map(Word.locate, read_clips(training), numbered(training)))
    noise = background.noise + [read_clip(path, LONGEST_HOURS * 3600) for path in folder.noise]
    unknown = labels.index(UNKNOWN) if UNKNOWN in labels else None
    material = Material(len(labels), unknown, words, speech, noise)
    calibration = material if settings.calibration is None else _other(Path(settings.calibration))
    truth = np.array(numbered(validation))
    return KeywordData(
        labels, material, calibration, read_clips(validation), truth, validation_speech
    )


def _keywords(root: Path, words: list[str], wanted: list[str]) -> list[str]:
    """Each as its folder spells it."""
    spoken = [word for word in words if plain_name(word) not in (UNKNOWN, SILENCE)]
    found = [label_of(word, spoken) for word in wanted or spoken]
    if not found or None in found:
        missing = repr(wanted[found.index(None)]) if found else "any keyword"
        raise InputError(
            f"{root} has no folder of clips for {missing}. It has: {', '.join(words)}."
        )
    return list(dict.fromkeys(filter(None, found)))


def _other(folder: Path) -> Material:
    paths = visible_files(folder, SUFFIXES)
    if not paths:
        raise InputError(f"{folder} holds no audio. Give --calibration a folder of clips.")
    words = [Word.locate(read_clip(path, LONGEST_CLIP_SECONDS), 0) for path in paths]
    return Material(2, None, words, [], [])
