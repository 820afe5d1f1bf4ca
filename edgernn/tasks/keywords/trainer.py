"""Train a keyword spotter on endless scenes, and choose its thresholds on validation streams."""

from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np
from keras import ops

from edgernn.data.answers import Network
from edgernn.formats.notes import Notes
from edgernn.graph.spotter import BANDS, FRONT_END, SAMPLE_RATE, SMOOTHING_FRAMES
from edgernn.messages import progress
from edgernn.signal.detector import moving_sums
from edgernn.tasks.classify.score import judge
from edgernn.tasks.keywords import networks
from edgernn.tasks.keywords.batches import STREAMS, stream_batches
from edgernn.tasks.keywords.clip_scores import ClipExamination, clip_features, padded
from edgernn.tasks.keywords.examples import KeywordData
from edgernn.tasks.keywords.scenes import Composer, play
from edgernn.tasks.keywords.trials import choose_thresholds, splice, threshold_costs
from edgernn.training.loop import fit, seeded
from edgernn.training.settings import Settings
from edgernn.training.trained import Trained

EPOCHS = 28  # under half an hour on two cores, for 8,600 clips
CLIPS_PER_STEP = 14  # sets an epoch's length; a step hears about five times as many
STEPS_PER_EPOCH = (100, 750)
WORD_WEIGHT = 4  # of a frame at which silence is wrong, since such frames are few
CALIBRATION_SEQUENCES, CALIBRATION_FRAMES = 32, 150
TRIAL_CLIPS = 150  # of each keyword, and of other words, in a validation stream
TRIAL_SPEECH_SECONDS = 600
TRIAL_VOICES = ((1.0, 1.0), (0.9, 0.5), (1.12, 1.5))  # speed and gain, for more speech to try
TRIAL_ROW_FRAMES = 3000


class KeywordTrainer:
    def __init__(self, data: KeywordData) -> None:
        self._data = data
        sequences = clip_features(data.validation_clips)
        self.validation = ClipExamination(sequences, data.validation_labels, data.labels)

    def untrained(self, settings: Settings) -> Trained:
        data = self._data
        composer = Composer(data.calibration, seeded(settings.seed))
        scenes = [composer.scene()[0][:CALIBRATION_FRAMES] for _ in range(CALIBRATION_SEQUENCES)]
        thresholds = [0.5 if i in data.keywords else None for i in range(len(data.labels))]
        return Trained(
            networks.plain_network(settings, BANDS, len(data.labels)),
            Notes(labels=data.labels, front_end=FRONT_END, thresholds=thresholds),
            {"input": padded(scenes).astype(np.float16)},
            settings.units or networks.UNITS,
        )

    def train(self, settings: Settings) -> Trained:
        data, result, rng = self._data, self.untrained(settings), seeded(settings.seed)
        composer = Composer(data.material, rng)
        sample = np.vstack([composer.scene()[0] for _ in range(64)])
        model = networks.training_network(settings, sample, STREAMS, len(data.labels))

        def folded() -> Network:
            networks.copy_folded(model, result.model)
            return result.model.predict_on_batch

        batches = stream_batches(composer, networks.context(settings), rng)
        steps = int(np.clip(len(data.material.words) // CLIPS_PER_STEP, *STEPS_PER_EPOCH))
        epochs = settings.epochs or EPOCHS
        history, scores = fit(
            model, _loss, batches, epochs, steps, lambda: judge(self.validation.answers(folded()))
        )
        thresholds = self._thresholds(folded())
        notes = replace(result.notes, thresholds=thresholds, history=history, validation=scores)
        return replace(result, notes=notes)

    def _thresholds(self, network: Network) -> list[float | None]:
        data = self._data
        speech = np.concatenate([np.zeros(SAMPLE_RATE, np.int16), *data.validation_speech])
        speech = speech[: TRIAL_SPEECH_SECONDS * SAMPLE_RATE]
        voices = [play(speech, speed) * gain for speed, gain in TRIAL_VOICES]
        speech = np.concatenate(voices).clip(-32768, 32767).astype(np.int16)

        def clips_of(chosen: np.ndarray) -> list[np.ndarray]:
            return list(compress(data.validation_clips, chosen))[:TRIAL_CLIPS]

        other_words = clips_of(~np.isin(data.validation_labels, data.keywords))
        costs = []
        for label in progress(data.keywords, "Choosing thresholds"):
            trial = splice(speech, clips_of(data.validation_labels == label), other_words)
            rows = np.array_split(trial.features, -(-len(trial.features) // TRIAL_ROW_FRAMES))
            outputs = zip(network(padded(rows)), rows, strict=True)
            heard = np.vstack([output[: len(row)] for output, row in outputs])
            scores = moving_sums(heard) / SMOOTHING_FRAMES
            costs.append(threshold_costs(trial, scores, data.keywords, label))
        chosen = dict(zip(data.keywords, choose_thresholds(np.array(costs)), strict=True))
        return [chosen.get(label) for label in range(len(data.labels))]


def _loss(right: Any, logits: Any) -> Any:
    """Minus the log of the probability that goes to the labels that count as right."""
    surprise = ops.logsumexp(logits, axis=-1) - ops.logsumexp(logits - 1e4 * (1 - right), axis=-1)
    return surprise * (WORD_WEIGHT - (WORD_WEIGHT - 1) * right[..., -1])
