"""From a user's folder of clips to words, with a warning of each try that is not used."""

import re
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from edgernn.data.audio.arrays import FULL_SCALE
from edgernn.data.audio.clips import LONGEST_CLIP_SECONDS, UNKNOWN, open_word_folder, plain_name
from edgernn.data.audio.files import rate_of, read_clip
from edgernn.errors import InputError
from edgernn.graph.front_ends import SAMPLE_RATE
from edgernn.graph.model import IntegerModel
from edgernn.graph.words import FEWEST_FRAMES, LATEST_END, LONGEST_WORD, MOST_TRIES
from edgernn.messages import listed, note, warn
from edgernn.signal.enrolment import Try, Word, enrolled, hear_try, repeats_itself, steps_of
from edgernn.signal.word_bounds import bursts

KEPT_STEPS = 20  # before a word that is cut out of a long recording
RIVAL_SHARE = 0.4  # of the word's strength; a sound with more may be what the user meant
# Of a try's peak. A word that is enrolled at the first is heard from the second up to full scale.
RAISED_PEAK_DB, LOWEST_PEAK_DB = -40, -55
# Speech has up to 6% of its samples beyond this share of its range. Clipping piles more up there.
NEAR_EDGE, MOST_CLIPPED_SHARE = 0.9, 0.08


@dataclass(frozen=True)
class Enrolment:
    word: Word
    used: list[Path]
    left_out: list[Path]


def clips_by_label(folder: Path) -> dict[str, list[Path]]:
    found = defaultdict(list)
    for clip in open_word_folder(folder).usable():
        found[clip.word].append(clip.path)
    for label in list(found):
        if plain_name(label) == UNKNOWN:
            note(f"Leaving out {label!r}, which is the folder for all other words.")
            del found[label]
        elif len(found[label]) > MOST_TRIES:
            raise InputError(
                f"{label!r} has {len(found[label]):,} clips, and a word takes {MOST_TRIES} tries "
                "at most. Three are enough. To learn a word from many people, use `edgernn train`."
            )
    if not found:
        raise InputError(f"{folder} holds no word to enrol.")
    return dict(sorted(found.items()))


def enrol_word(
    model: IntegerModel, label: str, paths: list[Path], allow_repeats: bool
) -> Enrolment:
    tries = _usable_tries(model, label, paths)
    word = enrolled(list(tries.values()))
    if word is None:
        raise InputError(
            f"The tries of {label!r} disagree, so it is not clear which holds the word: "
            f"{listed(list(map(str, tries)))}. Each needs the same word, said once by the same "
            "person in a quiet place."
        )
    if repeats_itself(word) and not (allow_repeats or _spells_a_repeat(label)):
        raise InputError(
            f"{label!r} sounds as if it were said twice in each try, and a single saying would "
            "not fire. Give each saying its own clip. If it is said once, give --allow-repeats."
        )
    used = [path for index, path in enumerate(tries) if index not in word.left_out]
    for path in (path for path in tries if path not in used):
        warn(f"{path} disagrees with the other tries of {label!r}, so it is left out.")
    if len(used) == 1:
        warn(f"{label!r} rests on one try, so it will be missed more often. Record three.")
    if len(word.template) < FEWEST_FRAMES:
        warn(f"{label!r} is short, so it will be missed more often. A longer word does better.")
    return Enrolment(word, used, [path for path in paths if path not in used])


def _spells_a_repeat(label: str) -> bool:
    """As "bye bye", "step_by_step" and "mama" do."""
    parts = re.split(r"[\s,_-]+", label.casefold())
    return len(set(parts)) < len(parts) or bool(re.fullmatch(r"(.+)\1+", "".join(parts)))


def _usable_tries(model: IntegerModel, label: str, paths: list[Path]) -> dict[Path, Try]:
    tries, faults, first_with = {}, [], dict[bytes, Path]()
    for path in paths:
        heard = _try_in(model, path)
        if isinstance(heard, str):
            faults.append(f"{path} {heard}")
        elif (original := first_with.setdefault(heard.template.tobytes(), path)) != path:
            faults.append(f"{path} is a copy of {original}.")  # which would outvote other tries
        else:
            tries[path] = heard
    if not tries:
        raise InputError(f"No try of {label!r} can be used. {faults[0]}")
    for fault in faults:
        warn(f"{fault} It is left out.")
    return tries


def _try_in(model: IntegerModel, path: Path) -> Try | str:
    """The try, or what is wrong with it. A device that hears the clip makes the same try of it,
    unless the word is very quiet, or comes later than a device listens."""
    assert model.spotter
    samples, framing = read_clip(path, LONGEST_CLIP_SECONDS), model.spotter.framing
    step_seconds = framing.samples_per_step / SAMPLE_RATE
    found = bursts(steps_of(model, samples))
    strength, first, end = max(found, key=lambda burst: burst[0], default=(0, 0, 0))
    if end > LATEST_END:
        samples = samples[max(first - KEPT_STEPS, 0) * framing.samples_per_step :]
    heard = hear_try(model, samples)
    if not heard.has_word:
        return "holds no word that stands out from silence or noise."
    if heard.is_too_long:
        return (
            f"has sound for {(end - first) * step_seconds:.1f} s on end, and a word may last "
            f"{LONGEST_WORD * step_seconds:g} s. Say it once in each clip, in a quiet place."
        )
    if sum(burst[0] > RIVAL_SHARE * strength for burst in found) > 1:
        warn(
            f"{path} holds several sounds with pauses between them. Only that from "
            f"{first * step_seconds:.1f} to {end * step_seconds:.1f} s is taken as the word."
        )
    start, stop = (step * framing.samples_per_step for step in (heard.first, heard.end))
    sound = samples[start:stop] / FULL_SCALE
    peak_db = 20 * np.log10(max(np.abs(sound - sound.mean()).max(), 1 / FULL_SCALE))
    if peak_db < LOWEST_PEAK_DB:
        return (
            f"is too quiet: it peaks at {np.floor(peak_db):.0f} dB, and a try needs "
            f"{LOWEST_PEAK_DB} dB. Turn the microphone up, or move nearer to it."
        )
    share = _clipped_share(path, first * step_seconds, end * step_seconds)
    if share > MOST_CLIPPED_SHARE:
        return (
            f"is clipped: {share:.0%} of the word's samples lie at the edge of its range. Turn the "
            "microphone down, or move away from it."
        )
    if peak_db < RAISED_PEAK_DB:
        raised = (samples - samples.mean()) * 10 ** ((RAISED_PEAK_DB - peak_db) / 20)
        raised = np.rint(raised).clip(-FULL_SCALE, FULL_SCALE - 1).astype(np.int16)
        return replace(heard, frames=hear_try(model, raised).frames)
    return heard


def _clipped_share(path: Path, start_seconds: float, end_seconds: float) -> float:
    """Against the sound's own range, since it may have been turned down after it was clipped."""
    rate = rate_of(path)  # another rate would blur the flat tops
    samples = read_clip(path, LONGEST_CLIP_SECONDS, rate).astype(float)
    sound = samples[int(start_seconds * rate) : int(end_seconds * rate)]
    if not len(sound):
        return 0
    lowest, highest = np.percentile(sound, [1, 99])
    return float(np.mean(np.abs(2 * sound - lowest - highest) > NEAR_EDGE * (highest - lowest)))
