"""The recipe of the phoneme bodies: python examples/phoneme_body/train.py BACKGROUND SIZE

A body is a keyword network without its last layer, trained to name the last three phonemes of real
speech. BACKGROUND needs transcripts; `edgernn download background-speech` has them.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from alignment import align
from keras import ops

from edgernn.data.audio.background import open_background
from edgernn.formats.scores import Scores
from edgernn.messages import progress
from edgernn.tasks.keywords import networks
from edgernn.tasks.keywords.levels import FRAMING, in_steps, levels_of
from edgernn.tasks.keywords.loss import phoneme_loss
from edgernn.tasks.keywords.material import NO_PHONEME, Material, Word
from edgernn.tasks.keywords.mixes import RECORDED
from edgernn.tasks.keywords.networks import PHONEME_DELAY, REMEMBERED
from edgernn.tasks.keywords.scenes import Composer
from edgernn.tasks.keywords.settings import KeywordSettings
from edgernn.tasks.keywords.talk import held_out_of
from edgernn.tasks.keywords.trainer import RESET_CHANCES, ROWS
from edgernn.training.loop import Batch, fit, seeded
from edgernn.training.optimizers import Muon
from edgernn.voices.phonemes import SOUNDS

EPOCHS, STEPS = 20, 500
NO_WORDS = replace(RECORDED, odds=(0, 0, 0.9, 0.03, 0.07))


def targets(heard):
    """(rows, steps, REMEMBERED): the phoneme of a moment ago, and those before it."""
    frames = np.arange(heard.shape[1])
    is_start = np.diff(heard, axis=1, prepend=NO_PHONEME - 1) != 0
    starts = np.maximum.accumulate(np.where(is_start, frames, 0), axis=1)
    moment, found = np.broadcast_to(frames - PHONEME_DELAY, heard.shape), []
    for _ in range(REMEMBERED):
        named = np.take_along_axis(heard, moment.clip(0), 1)
        found.append(np.where(moment < 0, NO_PHONEME, named))
        moment = np.where(moment < 0, -1, np.take_along_axis(starts, moment.clip(0), 1) - 1)
    every = FRAMING.frames_per_step
    return np.stack(found, axis=2)[:, every - 1 :: every].astype(np.float32)


def loss(wanted, logits):
    logits = ops.reshape(logits, (*wanted.shape, len(SOUNDS)))
    return ops.mean(phoneme_loss(wanted, logits), axis=-1)


def batches(speech, phonemes, noise, rng):
    material = Material.join(1, 3, [Word.whole(speech[0][:3], 0)], speech, noise)
    material.phonemes[:] = SOUNDS.index("silence")
    material.phonemes[material.speech] = np.concatenate(phonemes)
    composer = Composer(material, rng, NO_WORDS)
    while True:
        scenes = composer.scenes(ROWS)
        reset = rng.random(ROWS) < RESET_CHANCES
        yield Batch(in_steps(scenes.features), targets(scenes.phonemes), reset)


def train(training, validation, size):
    model = networks.training_network(
        KeywordSettings(size=size), ROWS, 64, REMEMBERED * len(SOUNDS)
    )
    trials = [next(validation) for _ in range(4)]

    def validate():
        right = []
        for batch in trials:
            named = model.predict_on_batch(batch.inputs)[..., : len(SOUNDS)].argmax(axis=-1)
            right += list((named == batch.targets[..., 0])[batch.targets[..., 0] > 0])
        return Scores(examples=len(right), accuracy=float(np.mean(right))), 0

    fit(model, loss, training, EPOCHS, STEPS, validate, Muon)
    networks.save_body(model, size)


def main(background, *sizes):
    recordings, rng = open_background(Path(background), "train"), seeded(0)
    noise = [levels_of(own.blocks([])) for own in recordings if own.is_noise]
    spoken = [own for own in recordings if own.transcript and not own.is_noise]
    speech = [levels_of(own.blocks([])) for own in progress(spoken, "Computing features")]
    phonemes = align(speech, [own.transcript for own in spoken])
    # Those who will set a model's thresholds stay strangers to its body too.
    held = held_out_of(recordings)

    def part(is_held):
        chosen = [index for index, own in enumerate(spoken) if (own in held) == is_held]
        return batches([speech[i] for i in chosen], [phonemes[i] for i in chosen], noise, rng)

    for size in sizes:
        train(part(False), part(True), size)


if __name__ == "__main__":
    main(*sys.argv[1:])
