"""Misses and false accepts of enrolled words, on speakers that training never heard.

python examples/word_body/measure.py ARABIC_COMMANDS SPEECH_COMMANDS NOISE_FOLDER TALK_FOLDER...
"""

import shutil
import sys
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np

import edgernn
from edgernn.data.audio.clips import audio_files, open_clip_folder
from edgernn.data.audio.files import read_clip

TEST_SPEAKERS = (3, 11, 19, 27)
TEST_WORDS = ("close", "eight", "four", "no", "previous", "send", "three", "zero")
RATE, SLOT = 16000, 40000  # a try of one second begins a second into its slot of samples
ENROLLED_TRIES, NOISY_COPIES, NOISE_DB = 3, 3, 10
LONGER_ENGLISH = {
    "backward", "follow", "forward", "happy", "marvin", "seven", "sheila", "visual", "zero",
}  # fmt: skip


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


def enrolled_from(tries, words, folder):
    """`tries` has one speaker's files of every word."""
    for word in words:
        (folder / "clips" / word).mkdir(parents=True)
        for path in tries[word][:ENROLLED_TRIES]:
            shutil.copy(path, folder / "clips" / word)
    return edgernn.enroll(folder / "clips", out=folder / "net").out


def misses(export, tries, words, noise, talk, rng):
    said = [(word, read_clip(path, 2)) for word in words for path in tries[word][ENROLLED_TRIES:]]
    counts = Counter()
    for name, cases, mix, around in (
        ("in talk", said, in_talk, talk),
        ("in noise", said * NOISY_COPIES, in_noise, noise),
    ):
        heard = heard_in(export, [mix(clip, around, rng) for _, clip in cases])
        counts[f"tries {name}"] += len(cases)
        counts[f"missed {name}"] += sum(w not in h for (w, _), h in zip(cases, heard, strict=True))
    return counts


def false_accepts(export, tries, words, backgrounds):
    counts = Counter()
    for name, is_new in (("words of training", False), ("new words", True)):
        others = [word for word in tries if word not in words and (word in TEST_WORDS) == is_new]
        paths = [path for word in others for path in tries[word][: 10 if is_new else 2]]
        samples = np.concatenate([read_clip(path, 2) for path in paths])
        counts[f"other {name}"] += len(paths)
        counts[f"fired by other {name}"] += len(edgernn.spot(export, samples).detections)
    for name, samples in backgrounds.items():
        counts[f"minutes of {name}"] += round(len(samples) / RATE / 60)
        counts[f"false accepts in {name}"] += len(edgernn.spot(export, samples).detections)
    return counts


def on_arabic(arabic, noise, talks):
    total, rng, talk = Counter(), np.random.default_rng(0), next(iter(talks.values()))
    for speaker in TEST_SPEAKERS:
        folders = sorted((arabic / "dataset").iterdir())
        tries = {word.name: sorted(word.glob(f"{speaker:08}_*")) for word in folders}
        for words in (TEST_WORDS[::2], TEST_WORDS[1::2]):
            with tempfile.TemporaryDirectory() as folder:
                export = enrolled_from(tries, words, Path(folder))
                counts = misses(export, tries, words, noise, talk, rng)
                counts.update(false_accepts(export, tries, words, talks | {"noise": noise}))
            print(speaker, words, dict(counts), flush=True)
            total.update(counts)
    return total


def on_english(speech_commands, noise, talk):
    """Each word of one syllable that a speaker of the test list says often enough."""
    total, rng = Counter(), np.random.default_rng(0)
    by_speaker = defaultdict(lambda: defaultdict(list))
    for clip in open_clip_folder(speech_commands).test_clips():
        by_speaker[clip.speaker][clip.word].append(clip.path)
    for tries in by_speaker.values():
        words = [w for w in tries if len(tries[w]) > ENROLLED_TRIES and w not in LONGER_ENGLISH]
        if words:
            with tempfile.TemporaryDirectory() as folder:
                export = enrolled_from(tries, words, Path(folder))
                total.update(misses(export, tries, words, noise, talk, rng))
            total.update(speakers=1, words=len(words))
    return total


def main(arabic, speech_commands, noise_folder, *talk_folders):
    noise, talks = joined(noise_folder), {path.name: joined(path) for path in talk_folders}
    print("Arabic:", dict(on_arabic(arabic, noise, talks)))
    print("English:", dict(on_english(speech_commands, noise, next(iter(talks.values())))))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
