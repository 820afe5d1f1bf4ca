"""An export's misses and false accepts on long streams, with no reset."""

import random
from functools import partial
from pathlib import Path

import numpy as np

from edgernn.data.audio.background import BackgroundFile, open_background
from edgernn.data.audio.clips import label_of, open_clip_folder, read_clips
from edgernn.engines.encoding import encode, stored
from edgernn.engines.reference import Reference
from edgernn.formats.record import Record
from edgernn.graph.front_ends import SAMPLE_RATE
from edgernn.graph.model import IntegerModel
from edgernn.graph.spotter import NEVER, SCORE_ONE, Spotter
from edgernn.messages import note, progress
from edgernn.signal.detector import moving_sums, probabilities
from edgernn.signal.gate import through_gate
from edgernn.signal.words import word_scores
from edgernn.tasks.enrolled.streams import WordTrial
from edgernn.tasks.keywords.clip_scores import padded
from edgernn.tasks.keywords.trials import StreamTrial, splice

CLIPS = 50  # of each keyword
LONGEST_MINUTES = 120  # of speech, and of noise; any more is left out
STREAMS_AT_ONCE = 12


class ErrorCurve(Record):
    """As one keyword's threshold moves."""

    thresholds: list[float]
    misses: list[int]
    false_accepts_per_hour: list[float]


class KeywordErrors(Record):
    label: str
    threshold: float
    clips: int
    misses: int
    false_accepts: int
    false_accepts_per_hour: float
    noise_false_accepts: int
    curve: ErrorCurve


class StreamErrors(Record):
    speech_minutes: float
    noise_minutes: float
    keywords: list[KeywordErrors]


def stream_errors(
    model: IntegerModel, labels: list[str], data: Path, background: Path
) -> StreamErrors:
    """Each keyword's test clips go into a stream of their own, all of the same speech."""
    assert model.spotter
    spotter, thresholds = model.spotter, model.spotter.thresholds / SCORE_ONE
    keywords = np.flatnonzero(model.spotter.thresholds != NEVER).tolist()
    clips, recordings = open_clip_folder(data).test_clips(), open_background(background, "test")
    speech_files = [recording for recording in recordings if not recording.is_noise]
    noise_files = [recording for recording in recordings if recording.is_noise]
    words = [labels[keyword] for keyword in keywords]
    speech = _joined(speech_files or noise_files, words)
    noise = _joined(noise_files, words)
    noise_trial = _trial(spotter, noise, [])
    noise_scores = detector_scores(model, [noise_trial])[0]

    rows = []
    for first in range(0, len(keywords), STREAMS_AT_ONCE):
        group, trials = keywords[first : first + STREAMS_AT_ONCE], []
        for label in progress(group, "Splicing streams"):
            said = [clip for clip in clips if label_of(clip.word, labels) == labels[label]]
            chosen = np.linspace(0, len(said) - 1, min(len(said), CLIPS)).astype(int)
            trials.append(_trial(spotter, speech, read_clips([said[index] for index in chosen])))
        for label, trial, scores in zip(group, trials, detector_scores(model, trials), strict=True):
            misses, false_accepts = trial.errors(scores, thresholds, label)
            curve = trial.curve(scores, thresholds, label)
            rates = (curve[:, 1] / trial.hours).round(1)
            rows.append(
                KeywordErrors(
                    label=labels[label],
                    threshold=round(float(thresholds[label]), 4),
                    clips=len(trial.clips),
                    misses=misses,
                    false_accepts=false_accepts,
                    false_accepts_per_hour=round(false_accepts / trial.hours, 1),
                    noise_false_accepts=noise_trial.errors(noise_scores, thresholds, label)[1],
                    curve=ErrorCurve(
                        thresholds=trial.curve_thresholds.round(4).tolist(),
                        misses=curve[:, 0].tolist(),
                        false_accepts_per_hour=rates.tolist(),
                    ),
                )
            )
    return StreamErrors(
        speech_minutes=_minutes(speech), noise_minutes=_minutes(noise), keywords=rows
    )


def _trial(spotter: Spotter, speech: np.ndarray, clips: list[np.ndarray]) -> StreamTrial:
    trial = splice(speech, clips, spotter.framing)
    if spotter.templates:
        return WordTrial(trial.features, trial.clips, trial.framing, spotter.refractory_steps)
    return trial


def _minutes(samples: np.ndarray) -> float:
    return round(len(samples) / SAMPLE_RATE / 60, 1)


def _joined(recordings: list[BackgroundFile], keywords: list[str]) -> np.ndarray:
    """If they are too long, the recordings that fit are taken from all over."""
    blocks, room = [np.zeros(0, np.int16)], LONGEST_MINUTES * 60 * SAMPLE_RATE
    if sum(recording.seconds for recording in recordings) > LONGEST_MINUTES * 60:
        note(f"Using {LONGEST_MINUTES} minutes of the background.")
        recordings = random.Random(0).sample(recordings, len(recordings))
    for recording in progress(recordings, "Reading the background"):
        for block in recording.blocks(keywords):
            blocks.append(block[:room])
            room -= len(blocks[-1])
            if room == 0:
                return np.concatenate(blocks)
    return np.concatenate(blocks)


def detector_scores(model: IntegerModel, trials: list[StreamTrial]) -> np.ndarray:
    """What the device's detector would see, for several streams at once."""
    assert model.spotter
    features, smoothing = padded([t.features for t in trials]), trials[0].framing.smoothing_steps
    if model.spotter.templates:
        return np.stack([word_scores(model, row) for row in _outputs(model, features)]) / SCORE_ONE
    heard = through_gate(model.spotter, partial(_probabilities, model), features)
    return moving_sums(heard, smoothing) // smoothing / SCORE_ONE


def _probabilities(model: IntegerModel, features: np.ndarray) -> np.ndarray:
    assert model.spotter
    return probabilities(model.spotter, _outputs(model, features))


def _outputs(model: IntegerModel, features: np.ndarray) -> np.ndarray:
    rows = encode(model.encodings[model.graph.inputs[0].name], features)[0]
    return stored(model, Reference(model.graph.stages[0]).run(rows))
