"""Misses and false accepts of enrolled words, on speakers and words that training never heard.

python examples/word_body/measure.py ARABIC_COMMANDS NOISE_FOLDER TALK_FOLDER...
"""

import shutil
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np

import edgernn
from edgernn.data.audio.clips import audio_files
from edgernn.data.audio.files import read_clip

TEST_SPEAKERS = (3, 11, 19, 27)
TEST_WORDS = ("close", "eight", "four", "no", "previous", "send", "three", "zero")
RATE, SLOT = 16000, 40000  # a try of one second begins a second into its slot of samples
ENROLLED_TRIES, NOISY_COPIES, NOISE_DB = 3, 3, 10


def joined(folder):
    return np.concatenate([read_clip(path, 3600) for path in audio_files(folder)])


def excerpt(samples, rng):
    while True:
        piece = samples[(start := rng.integers(len(samples) - SLOT)) : start + SLOT]
        if piece.std() > 30:  # some recordings are padded with silence
            return piece.astype(float)


def in_talk(clip, talk, rng):
    slot = excerpt(talk, rng)
    slot[RATE : RATE + len(clip)] = clip
    return slot


def in_noise(clip, noise, rng):
    slot = excerpt(noise, rng)
    slot *= clip.std() / slot.std() / 10 ** (NOISE_DB / 20)
    slot[RATE : RATE + len(clip)] += clip
    return slot


def heard_in(export, slots):
    """The labels that fire in each slot, from the start of its try on."""
    heard = [[] for _ in range(len(slots) + 1)]
    samples = np.concatenate(slots).clip(-32768, 32767).astype(np.int16)
    for found in edgernn.spot(export, samples).detections:
        slot, place = divmod(round(found.time * RATE), SLOT)
        heard[slot] += [found.label] * (place >= RATE)
    return heard[:-1]


def measure(tries, words, noise, backgrounds, folder, rng):
    """`tries` has one speaker's files of every word."""
    for word in words:
        (folder / "clips" / word).mkdir(parents=True)
        for path in tries[word][:ENROLLED_TRIES]:
            shutil.copy(path, folder / "clips" / word)
    export, counts = edgernn.enroll(folder / "clips", out=folder / "net").out, Counter()
    said = [(word, read_clip(path, 2)) for word in words for path in tries[word][ENROLLED_TRIES:]]
    for name, cases, mix, around in (
        ("in talk", said, in_talk, next(iter(backgrounds.values()))),
        ("in noise", said * NOISY_COPIES, in_noise, noise),
    ):
        heard = heard_in(export, [mix(clip, around, rng) for _, clip in cases])
        counts[f"tries {name}"] += len(cases)
        counts[f"missed {name}"] += sum(w not in h for (w, _), h in zip(cases, heard, strict=True))
    for name, is_new in (("words of training", False), ("new words", True)):
        others = [word for word in tries if word not in words and (word in TEST_WORDS) == is_new]
        paths = [path for word in others for path in tries[word][: 10 if is_new else 2]]
        samples = np.concatenate([read_clip(path, 2) for path in paths])
        counts[f"other {name}"] += len(paths)
        counts[f"fired by other {name}"] += len(edgernn.spot(export, samples).detections)
    for name, samples in (backgrounds | {"noise": noise}).items():
        counts[f"minutes of {name}"] += round(len(samples) / RATE / 60)
        counts[f"false accepts in {name}"] += len(edgernn.spot(export, samples).detections)
    return counts


def main(arabic, noise_folder, *talk_folders):
    noise, backgrounds = joined(noise_folder), {path.name: joined(path) for path in talk_folders}
    total, rng = Counter(), np.random.default_rng(0)
    for speaker in TEST_SPEAKERS:
        folders = sorted((arabic / "dataset").iterdir())
        tries = {word.name: sorted(word.glob(f"{speaker:08}_*")) for word in folders}
        for words in (TEST_WORDS[::2], TEST_WORDS[1::2]):
            with tempfile.TemporaryDirectory() as folder:
                counts = measure(tries, words, noise, backgrounds, Path(folder), rng)
            print(speaker, words, dict(counts), flush=True)
            total.update(counts)
    print(dict(total))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
