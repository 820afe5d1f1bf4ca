"""Audio files as the inputs of an export that has a front end, just as its C would make them."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from edgernn.data.answers import Answers, Network
from edgernn.data.audio.clips import NOISE_FOLDER, audio_files, labelled_test_clips
from edgernn.data.audio.files import read_clip
from edgernn.data.audio.pairs import side_of
from edgernn.data.splits import ARRAY_SUFFIXES, part_of
from edgernn.errors import InputError
from edgernn.formats.export_folder import Export
from edgernn.graph.model import IntegerModel
from edgernn.messages import note, progress
from edgernn.signal.audio import as_model_input, clip_values

LONGEST_SECONDS = 3600
SAMPLES_AT_ONCE = 1 << 22
SHOWN_SECONDS = 10  # of each recording, for a look inside the network


def is_audio(data: object) -> bool:
    """As against arrays, which hold a model's features."""
    if not isinstance(data, str | os.PathLike):
        return False
    return part_of(Path(data), "train").suffix.lower() not in ARRAY_SUFFIXES


def inputs_of_files(model: IntegerModel, paths: Sequence[Path]) -> Iterator[np.ndarray]:
    """Batches of (sequences, frames, features), in the order of the files, each of one length.

    A model of clips takes one from each file, and from a single file all that it holds.
    """
    assert model.audio
    batch: list[np.ndarray] = []
    padded, features = 0, model.audio.features
    for path in progress(paths, "Reading audio"):
        samples = read_clip(path, LONGEST_SECONDS, features.sample_rate)
        padded += len(samples) < features.clip_samples
        for sequence in _sequences(model, samples, path, is_alone=len(paths) == 1):
            if batch and (
                len(sequence) != len(batch[0]) or len(batch) * len(sequence) > SAMPLES_AT_ONCE
            ):
                yield _inputs(model, np.stack(batch))
                batch = []
            batch.append(sequence)
    if padded:
        note(f"Silence fills up {padded:,} recordings that are shorter than the model's clip.")
    yield _inputs(model, np.stack(batch))


def _sequences(model: IntegerModel, samples: np.ndarray, path: Path, is_alone: bool) -> np.ndarray:
    assert model.audio
    features, graph = model.audio.features, model.graph
    length, rate = features.clip_samples, features.sample_rate
    if not length:
        if features.frames_in(len(samples)) < (
            graph.length if graph.stateful else graph.shortest_length
        ):
            raise InputError(
                f"{path} holds {len(samples):,} samples, too few for the model to answer."
            )
        return samples[None]
    if features.frames_in(len(samples)) <= features.clip_frames:
        return np.pad(samples[:length], (0, max(length - len(samples), 0)))[None]
    if not is_alone:
        raise InputError(
            f"{path} lasts {len(samples) / rate:.2f} s, but the model hears clips of "
            f"{length / rate:g} s. Cut it, or give it alone for an answer to each such clip."
        )
    clips = np.pad(samples, (0, -len(samples) % length)).reshape(-1, length)
    note(f"{path} is cut into {len(clips):,} clips of {length / rate:g} s, with a row for each.")
    return clips


def _inputs(model: IntegerModel, sequences: np.ndarray) -> np.ndarray:
    assert model.audio
    inputs = as_model_input(model, clip_values(model.audio.features, sequences))
    call = model.graph.length if model.graph.stateful else 1
    return inputs[:, : inputs.shape[1] // call * call]


def some_inputs(model: IntegerModel, path: Path, most: int) -> np.ndarray:
    """The start of up to so many files, all cut to one length."""
    assert model.audio
    features, paths = model.audio.features, files_to_hear(part_of(path, "test"))
    paths = [
        paths[index] for index in np.linspace(0, len(paths) - 1, min(most, len(paths)), dtype=int)
    ]
    recordings = [read_clip(each, LONGEST_SECONDS, features.sample_rate) for each in paths]
    usual = min(int(np.median([len(x) for x in recordings])), SHOWN_SECONDS * features.sample_rate)
    shortest = features.transform.window + features.transform.hop * model.graph.length
    length = features.clip_samples or max(usual, min(shortest, features.sample_rate))
    return _inputs(model, np.stack([np.pad(x, (0, length))[:length] for x in recordings]))


def files_to_hear(path: Path) -> list[Path]:
    """Without a data set's recordings of noise, or the clean side of pairs."""
    paths = audio_files(path)
    paths = [each for each in paths if each.parent.name.casefold() != NOISE_FOLDER] or paths
    return [each for each in paths if path.is_dir() and side_of(each, path) == "noisy"] or paths


@dataclass(frozen=True)
class LabelledClips:
    batches: list[np.ndarray]
    truth: np.ndarray
    labels: list[str]

    @property
    def rows(self) -> np.ndarray:
        return np.concatenate([batch.reshape(-1, batch.shape[-1]) for batch in self.batches])

    def answers(self, network: Network) -> Answers:
        outputs = [network(batch) for batch in progress(self.batches, "Scoring")]
        return Answers(np.concatenate(outputs), self.truth, self.labels)


def labelled_clips(export: Export, path: Path) -> LabelledClips:
    labels = export.notes.labels
    if not labels:
        raise InputError(
            "To score a model on folders of clips, list its labels in its front end's file, as in "
            'labels = ["yes", "no"], and export it again.'
        )
    clips, truth = labelled_test_clips(path, labels)
    batches = list(inputs_of_files(export.model, [clip.path for clip in clips]))
    if sum(map(len, batches)) != len(clips):
        raise InputError(f"{clips[0].path} is longer than the model's clip. Cut it.")
    return LabelledClips(batches, truth, labels)
