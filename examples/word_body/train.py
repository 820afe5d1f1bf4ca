"""The recipe of the network that `edgernn enroll` uses. README.md describes the data.

python examples/word_body/train.py ARABIC_COMMANDS SPEECH_COMMANDS BACKGROUND
"""

import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
import torch
from measure import TEST_SPEAKERS, TEST_WORDS
from network import WordBody, loss
from scenes import Composer, steps_of
from shipping import ship

from edgernn.data.audio.background import open_background
from edgernn.data.audio.clips import open_clip_folder
from edgernn.data.audio.files import read_clip
from edgernn.graph.front_ends import LOG_MEL_2
from edgernn.messages import progress
from edgernn.signal.front_end import features
from edgernn.tasks.keywords.networks import BODIES

STEPS, WARM_UP_STEPS, LEARNING_RATE = 7000, 30, 6e-3


def features_of(path):
    return features(read_clip(path, 3600), LOG_MEL_2)


def arabic_tries(folder):
    words = sorted(word for word in folder.iterdir() if word.name not in TEST_WORDS)
    speakers = [number for number in range(1, 31, 2) if number not in TEST_SPEAKERS]
    return [
        [[features_of(path) for path in sorted(word.glob(f"{speaker:08}_*"))] for word in words]
        for speaker in progress(speakers, "Reading speakers")
    ]


def repeated_words(folder):
    """Each word that one speaker says twice or more."""
    paths = defaultdict(list)
    for clip in open_clip_folder(folder).usable():
        paths[clip.word, clip.speaker].append(clip.path)
    return [(word, list(map(features_of, said))) for (word, _), said in paths.items() if said[1:]]


def trained(composer, phoneme_body):
    torch.manual_seed(0)
    body = WordBody(phoneme_body)
    body.whiten(torch.tensor(in_steps(composer, batches=10)))
    matrices, biases = ([p for p in body.parameters() if p.ndim == axes] for axes in (2, 1))
    optimizers = [
        torch.optim.Muon(
            matrices, LEARNING_RATE, weight_decay=0.02, momentum=0.9, adjust_lr_fn="match_rms_adamw"
        ),
        torch.optim.Adam(biases, LEARNING_RATE / 2),
    ]
    schedules = [
        torch.optim.lr_scheduler.LambdaLR(o, lambda n: min((n + 1) / WARM_UP_STEPS, 1 - n / STEPS))
        for o in optimizers
    ]
    for _ in progress(range(STEPS), "Training"):
        body.zero_grad()
        loss(body, composer.batch()).backward()
        torch.nn.utils.clip_grad_norm_(body.parameters(), 1)
        for each in optimizers + schedules:
            each.step()
    return body.eval()


def in_steps(composer, batches):
    return np.array([steps_of(row) for _ in range(batches) for row in composer.batch().features])


def main(arabic, speech_commands, background):
    recordings = open_background(background, "train")
    talk, noise = (
        np.concatenate([features_of(r.path) for r in recordings if r.is_noise == is_noise])
        for is_noise in (False, True)
    )
    tries, lone_words = arabic_tries(arabic / "dataset"), repeated_words(speech_commands)
    composer = Composer(tries, lone_words, talk, noise, np.random.default_rng(0))
    ship(trained(composer, BODIES / "medium.npz"), in_steps(composer, batches=3))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
