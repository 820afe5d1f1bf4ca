"""Train a denoiser on scenes that are mixed as it goes."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from edgernn.formats.front_end import DENOISER
from edgernn.formats.notes import Notes
from edgernn.formats.scores import Scores
from edgernn.tasks.denoise import loss
from edgernn.tasks.denoise.material import Material
from edgernn.tasks.denoise.network import copy_folded, denoiser
from edgernn.tasks.denoise.scenes import SCENE_FRAMES, WIDTHS, Scene, scenes_of
from edgernn.tasks.denoise.settings import DenoiseSettings
from edgernn.training.loop import Batch, fit, seeded
from edgernn.training.optimizers import Muon
from edgernn.training.trained import Trained

UNITS, EPOCHS, STEPS_PER_EPOCH = 96, 20, 500
ROWS, FRAMES = 24, SCENE_FRAMES // 2  # of a batch
# A row's state goes on into its next scene with these odds, so some run for minutes on end.
CARRIED_ODDS = np.where(np.arange(ROWS) < 3, 0.97, 0.25)
VALIDATION_SCENES = 192


class DenoiseTrainer:
    def __init__(self, training: Material, validation: Material) -> None:
        self._training = training
        scenes = scenes_of(validation, np.random.default_rng(0))
        self._validation = list(islice(scenes, VALIDATION_SCENES))
        self._features = np.stack([scene.features for scene in self._validation])
        self._targets = np.stack([loss.targets_of(scene) for scene in self._validation])

    def train(self, settings: DenoiseSettings) -> Trained:
        rng, units = seeded(settings.network.seed), settings.network.units or UNITS
        model, plain = denoiser(units, (ROWS, FRAMES)), denoiser(units)

        def validate() -> tuple[Scores, float]:
            copy_folded(model, plain)
            gains = plain.predict_on_batch(self._features)
            scores = Scores(examples=len(gains), si_sdr=_median_si_sdr(self._validation, gains))
            return scores, -float(np.mean(loss.loss(self._targets, gains)))

        batches, epochs = _batches(self._training, rng), settings.network.epochs or EPOCHS
        history, scores = fit(model, loss.loss, batches, epochs, STEPS_PER_EPOCH, validate, Muon)
        copy_folded(model, plain)
        notes = Notes(audio=DENOISER, history=history, validation=scores)
        return Trained(plain, notes, self._features.astype(np.float16), units)  # half the file


def _batches(material: Material, rng: np.random.Generator) -> Iterator[Batch]:
    scenes = scenes_of(material, rng)
    while True:
        rows = list(islice(scenes, ROWS))
        features = np.stack([scene.features for scene in rows])
        targets = np.stack([loss.targets_of(scene) for scene in rows])
        for first in range(0, SCENE_FRAMES, FRAMES):
            reset = (rng.random(ROWS) > CARRIED_ODDS) & (first == 0)
            part = slice(first, first + FRAMES)
            yield Batch(features[:, part], targets[:, part], reset)


def _median_si_sdr(scenes: list[Scene], gains: np.ndarray) -> float:
    """In dB, from the bands' powers. A mean would be swayed by the scenes that have no noise."""
    ratios = []
    for scene, spread in zip(scenes, gains @ loss.SPREAD, strict=True):
        powers = scene.clean, spread * scene.shared, spread**2 * scene.noisy
        clean, shared, cleaned = (np.sum(power * WIDTHS, dtype=float) for power in powers)
        if clean > 0:
            speech = shared**2 / clean
            ratios.append(speech / max(cleaned - speech, 1e-9 * speech, 1e-30))
    return round(float(10 * np.log10(np.median(ratios))), 3)
