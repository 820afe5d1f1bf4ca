"""Have many voices say the phrases, and much else, in many ways."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

import numpy as np
import soxr
from numpy.random import Generator

from edgernn.errors import ToolError
from edgernn.graph.front_ends import SAMPLE_RATE
from edgernn.messages import listed, note, progress
from edgernn.voices import espeak, flite, piper
from edgernn.voices.accents import pick
from edgernn.voices.phonemes import Words, written
from edgernn.voices.phrases import Phrase
from edgernn.voices.scripts import Script, ScriptLine
from edgernn.voices.voice import Delivery, Voice

ENGINE_SHARES = {espeak.ENGINE: 0.3, flite.ENGINE: 0.3, piper.ENGINE: 0.4}  # of the clips
CLIPS_A_TAKE = {espeak.ENGINE: 1, flite.ENGINE: 1, piper.ENGINE: 3}  # Piper is slow
NEGATIVES, NAMED_NEGATIVES = 2.0, 0.2  # for each clip of one phrase
SPEEDS = (0.8, 1.25)  # played this much faster, a voice is that of a smaller person
SLOWNESSES = (0.85, 1.4)
CALLED_SHARE, PAUSED_SHARE = 0.25, 0.15
ENDINGS = "..,!?"
TRIM_FRAME = SAMPLE_RATE // 100
QUIET = 10 ** (-40 / 10)  # of the loudest frame's power
PEAK = 16000
MOST_THREADS = 8
FAILURES_TO_JUDGE = 10  # after so many, an engine that fails more often than it works is broken


@dataclass(frozen=True)
class Spoken:
    samples: np.ndarray  # int16 at 16 kHz, with no silence at either end
    label: str | None  # None for what must not fire
    voice: str
    words: Words  # the phonemes that were said
    kind: str


@dataclass(frozen=True)
class Take:
    """One try by one voice: its clips, or why it has none."""

    voice: Voice
    label: str | None
    clips: list[Spoken]
    failure: str = ""


def synthesize(
    phrases: Sequence[Phrase],
    not_phrases: Sequence[Phrase],
    voices: Sequence[Voice],
    rng: Generator,
    count: int = 1000,
) -> Iterator[Spoken]:
    """`count` clips of each phrase, a fifth as many of each not-phrase, and 2 * `count` others.

    Engines crash on a rare run of sounds. Those clips are left out, and counted in a note.
    """
    script = Script(phrases, not_phrases)
    named_count = max(round(count * NAMED_NEGATIVES), 1)
    wanted: list[tuple[Callable[[Generator], ScriptLine], int]] = [
        *((partial(script.positive, phrase), count) for phrase in phrases),
        *((partial(script.named_negative, phrase), named_count) for phrase in not_phrases),
        (script.negative, round(count * NEGATIVES)),
    ]
    chances = _chances(voices)
    # Each take has its own generator, so the order in which threads finish changes nothing.
    takes = []
    for draw_line, missing in wanted:
        while missing > 0:
            voice = voices[rng.choice(len(voices), p=chances)]
            clips = min(CLIPS_A_TAKE[voice.engine], missing)
            takes.append(partial(_take, voice, draw_line, clips, rng.spawn(1)[0]))
            missing -= clips
    pool = ThreadPoolExecutor(min(os.cpu_count() or 1, MOST_THREADS))
    try:
        futures = progress([pool.submit(take) for take in takes], "Synthesizing speech")
        yield from _clips_of((future.result() for future in futures), len(takes))
    finally:
        pool.shutdown(cancel_futures=True)


def _clips_of(takes: Iterable[Take], count: int) -> Iterator[Spoken]:
    """Raises a ToolError if an engine cannot speak, or cannot say one of the phrases."""
    worked, failed = Counter[tuple[str, str | None]](), Counter[tuple[str, str | None]]()
    failures = []
    for take in takes:
        job = (take.voice.engine, take.label)
        if take.clips:
            worked[job] += 1
            yield from take.clips
            continue
        failed[job] += 1
        failures.append(take)
        if failed[job] >= FAILURES_TO_JUDGE and failed[job] > worked[job]:
            raise _broken(take)
    engines, labels = {engine for engine, _ in worked}, {label for _, label in worked}
    for take in failures:
        if take.voice.engine not in engines or take.label not in labels:
            raise _broken(take)
    if failures:
        voices = listed(sorted({take.voice.name for take in failures}))
        note(
            f"Left out: {len(failures):,} of {count:,} utterances, which {voices} could not say. "
            f"The first: {failures[0].failure}"
        )


def _broken(take: Take) -> ToolError:
    return ToolError(
        f"{take.voice.engine} fails again and again. {take.failure} Install it again, or choose "
        "other --voices."
    )


def _chances(voices: Sequence[Voice]) -> np.ndarray:
    """Of each voice being the one to make a take."""
    totals: dict[str, float] = dict.fromkeys(ENGINE_SHARES, 0.0)
    for voice in voices:
        totals[voice.engine] += voice.weight
    chances = np.array(
        [
            ENGINE_SHARES[own.engine] / CLIPS_A_TAKE[own.engine] * own.weight / totals[own.engine]
            for own in voices
        ]
    )
    return chances / chances.sum()


def _take(
    voice: Voice, draw_line: Callable[[Generator], ScriptLine], clips: int, rng: Generator
) -> Take:
    """One utterance, played at a speed from each of `clips` parts of the range."""
    line = draw_line(rng)
    is_paused = len(line.words) > 1 and rng.random() < PAUSED_SHARE
    delivery = Delivery(
        line.words,
        line.is_american,
        slowness=_between(SLOWNESSES, rng.random()),
        is_called=rng.random() < CALLED_SHARE,
        pauses_after=int(rng.integers(len(line.words) - 1)) if is_paused else None,
        ending=pick(ENDINGS, rng),
    )
    trying = f"{voice.name} was to say {written(line.words)}, and"
    try:
        samples, rate = voice.speak(delivery, rng)
    except ToolError as error:
        return Take(voice, line.label, [], f"{trying} {str(error).rstrip('.')}.")
    if len(samples) < rate // 50 or not np.abs(samples).max() > 0:
        return Take(voice, line.label, [], f"{trying} made no sound.")
    spoken = []
    for index in range(clips):
        speed = _between(SPEEDS, (index + rng.random()) / clips)
        clip = _trimmed(soxr.resample(samples, rate * speed, SAMPLE_RATE))
        whole = np.rint(clip * (PEAK / np.abs(clip).max())).astype(np.int16)
        spoken.append(Spoken(whole, line.label, voice.name, line.words, line.kind))
    return Take(voice, line.label, spoken)


def _between(factors: tuple[float, float], place: float) -> float:
    """From the first at 0 to the second at 1, by equal ratios."""
    return factors[0] * (factors[1] / factors[0]) ** place


def _trimmed(samples: np.ndarray) -> np.ndarray:
    """With one quiet frame left at each end."""
    frames = samples[: len(samples) // TRIM_FRAME * TRIM_FRAME].reshape(-1, TRIM_FRAME)
    powers = frames.var(axis=1)
    loud = np.flatnonzero(powers >= powers.max() * QUIET)
    return samples[max(loud[0] - 1, 0) * TRIM_FRAME : (loud[-1] + 2) * TRIM_FRAME]
