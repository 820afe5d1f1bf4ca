"""Labelled clips, put through enrolled words as `spot` would hear each from a reset."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from edgernn.data.answers import Answers, Network
from edgernn.data.audio.clips import UNKNOWN, labelled_test_clips, read_clips
from edgernn.data.splits import ARRAY_SUFFIXES, part_of
from edgernn.engines.encoding import encode
from edgernn.errors import InputError
from edgernn.formats.export_folder import Export
from edgernn.graph.model import IntegerModel
from edgernn.messages import progress
from edgernn.signal.front_end import step_features
from edgernn.signal.words import LATE_SAMPLES, Chooser, word_scores
from edgernn.tasks.keywords.clip_scores import STEPS_AT_ONCE, padded


@dataclass(frozen=True)
class WordExamination:
    """A clip's answer is the first word that fires in it, or "unknown" if none does."""

    model: IntegerModel
    sequences: list[np.ndarray]
    truth: np.ndarray
    labels: list[str]  # "unknown" is last

    @property
    def rows(self) -> np.ndarray:
        return np.concatenate(self.sequences)

    def answers(self, network: Network) -> Answers:
        count, fired = max(STEPS_AT_ONCE // max(map(len, self.sequences)), 1), list[int]()
        for start in progress(range(0, len(self.sequences), count), "Scoring clips"):
            batch = self.sequences[start : start + count]
            for outputs, features in zip(network(padded(batch)), batch, strict=True):
                fired.append(self._first_fired(outputs[: len(features)]))
        return Answers(np.eye(len(self.labels))[fired], self.truth, self.labels)

    def _first_fired(self, outputs: np.ndarray) -> int:
        model, spotter = self.model, self.model.spotter
        assert spotter
        integers, _ = encode(model.encodings[model.graph.outputs[0].name], outputs)
        chooser = Chooser(spotter.thresholds, spotter.refractory_steps)
        return next((match.label for match in chooser.feed(word_scores(model, integers))), -1)


def word_examination(export: Export, data: Path) -> WordExamination:
    if part_of(data, "test").suffix.lower() in ARRAY_SUFFIXES:
        raise InputError("Enrolled words are scored on a folder of clips, and not on arrays.")
    assert export.model.spotter
    labels, framing = [*export.notes.labels, UNKNOWN], export.model.spotter.framing
    clips, truth = labelled_test_clips(data, labels)
    sequences = [
        step_features(np.pad(clip, (0, LATE_SAMPLES)), framing)
        for clip in progress(read_clips(clips), "Computing features")
    ]
    return WordExamination(export.model, sequences, truth, labels)
