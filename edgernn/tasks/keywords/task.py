"""The task of any folder that holds audio."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from edgernn.data.answers import Answers, Examination
from edgernn.data.arrays import ArrayData
from edgernn.data.audio.clips import (
    LONGEST_CLIP_SECONDS,
    NOISE_FOLDER,
    SILENCE,
    UNKNOWN,
    audio_files,
    labelled_test_clips,
    read_clips,
)
from edgernn.data.audio.files import SUFFIXES, read_clip
from edgernn.data.folders import visible_files
from edgernn.data.splits import ARRAY_SUFFIXES, Part, part_of
from edgernn.formats.notes import Notes
from edgernn.formats.record import optional
from edgernn.formats.scores import Scores
from edgernn.graph.spotter import Framing
from edgernn.messages import note, progress
from edgernn.reports.section import Section
from edgernn.tasks.classify import score
from edgernn.tasks.classify.task import CONFUSION
from edgernn.tasks.keywords.clip_scores import ClipExamination, clip_features, padded
from edgernn.tasks.keywords.examples import read_keyword_data
from edgernn.tasks.keywords.settings import KeywordSettings
from edgernn.tasks.keywords.stream_errors import StreamErrors
from edgernn.tasks.task import BothAnswers, Evaluation, Task
from edgernn.training.trained import Trainer


class KeywordEvaluation(Evaluation):
    """Each accuracy is None where there are no such clips."""

    keyword_accuracy: float | None
    unknown_accuracy: float | None
    float_keyword_accuracy: float | None
    float_unknown_accuracy: float | None
    streams: StreamErrors | None = optional()


class Keywords(Task):
    settings = KeywordSettings

    def __init__(self, input_width: int = 0) -> None:
        self._input_width = input_width

    def is_asked_for(self, data: Path, given: Mapping[str, Any]) -> bool:
        is_sound_file = data.is_file() and data.suffix.lower() in SUFFIXES
        return "say" in given or is_sound_file or bool(visible_files(data, SUFFIXES))

    def trainer(self, data: Path | None, settings: KeywordSettings) -> Trainer[KeywordSettings]:
        recordings = read_keyword_data(data, settings)
        from edgernn.tasks.keywords.trainer import KeywordTrainer

        return KeywordTrainer(recordings)

    def suits(self, notes: Notes) -> bool:
        return notes.front_end is not None

    def for_width(self, input_width: int) -> Task:
        return Keywords(input_width)

    def _framing(self, notes: Notes) -> Framing:
        assert notes.front_end
        return Framing.of(notes.front_end, self._input_width)

    def inputs(self, path: Path, notes: Notes, part: Part, most: int) -> ArrayData:
        path = part_of(path, part)
        if path.suffix.lower() in ARRAY_SUFFIXES:
            return path
        paths = audio_files(path)
        paths = [p for p in paths if p.parent.name.casefold() != NOISE_FOLDER] or paths
        if 0 < most < len(paths):
            note(f"Using {most} of {len(paths):,} clips.")
            paths = [paths[index] for index in np.linspace(0, len(paths) - 1, most).astype(int)]
        clips = [read_clip(path, LONGEST_CLIP_SECONDS) for path in progress(paths, "Reading clips")]
        return padded(clip_features(clips, self._framing(notes)))

    def examination(self, path: Path, notes: Notes) -> Examination | None:
        if part_of(path, "test").suffix.lower() in ARRAY_SUFFIXES:
            return None
        labels = notes.labels
        clips, truth = labelled_test_clips(path, labels)
        framing = self._framing(notes)
        return ClipExamination(clip_features(read_clips(clips), framing), truth, labels, framing)

    def evaluation(self, answers: BothAnswers) -> KeywordEvaluation:
        words = np.array(answers.int8.labels)[answers.int8.truth]
        keywords, unknown = ~np.isin(words, (UNKNOWN, SILENCE)), words == UNKNOWN
        return KeywordEvaluation(
            **score.evaluation(answers),
            keyword_accuracy=_accuracy(answers.int8, keywords),
            unknown_accuracy=_accuracy(answers.int8, unknown),
            float_keyword_accuracy=_accuracy(answers.original, keywords),
            float_unknown_accuracy=_accuracy(answers.original, unknown),
        )

    def section(self, scores: Scores) -> Section:
        return CONFUSION


def _accuracy(answers: Answers, chosen: np.ndarray) -> float | None:
    return float((answers.classes == answers.truth)[chosen].mean()) if chosen.any() else None
