"""Made-up words in a made-up voice. No two tries are the same."""

import numpy as np
import soundfile

RATE = 16000
# A vowel's or a nasal's formants, or the middle of a hiss, in Hz.
SOUNDS = {
    "a": (730, 1090, 2440),
    "e": (530, 1840, 2480),
    "i": (270, 2290, 3010),
    "o": (500, 840, 2410),
    "u": (300, 800, 2240),
    "m": (250, 1100, 2100),
    "s": (6000,),
    "x": (2800,),
}
SOUND_SECONDS = 0.12


def said(word, seed=0, pace=1.0, pause=0.2, noise=10):
    """int16 samples, with a pause at each end."""
    rng = np.random.default_rng([seed, *word.encode()])
    pitch, parts = 120 * rng.uniform(0.93, 1.07), []
    for letter in word:
        count = int(RATE * SOUND_SECONDS * pace * rng.uniform(0.85, 1.15))
        formants = np.array(SOUNDS[letter]) * rng.uniform(0.98, 1.02)
        hertz, is_hiss = np.fft.rfftfreq(count, 1 / RATE)[:, None], len(formants) == 1
        source = rng.normal(size=count) if is_hiss else np.arange(count) % int(RATE / pitch) == 0
        gains = 1 / (1 + ((hertz - formants) / (700 if is_hiss else 70)) ** 2) / formants
        sound = np.fft.irfft(np.fft.rfft(source) * gains.sum(axis=1), count)
        level = 500 if is_hiss or letter == "m" else 2000
        parts.append(sound / sound.std() * level * np.hanning(count) ** 0.2)
    samples = np.pad(np.concatenate([[0], *parts]), int(pause * RATE))
    return (samples + rng.normal(0, noise, len(samples))).astype(np.int16)


def write(path, samples, rate=RATE):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, samples, rate)
    return path


def folder_of(folder, tries):
    """`tries` has the samples of each try, by label."""
    for label, clips in tries.items():
        for number, samples in enumerate(clips):
            write(folder / label / f"ann_{number:02}.wav", samples)
    return folder


def three(word):
    return [said(word, seed, pace) for seed, pace in enumerate((1, 0.85, 1.2))]


def with_breaths(word, seed):
    """A faint one before the word and one after, each about 0.25 s from it."""
    samples = said(word, seed, pause=0.6)
    breath = np.random.default_rng(seed).normal(0, 250, int(0.3 * RATE)).astype(np.int16)
    samples[800 : 800 + len(breath)] += breath
    samples[-800 - len(breath) : -800] += breath
    return samples
