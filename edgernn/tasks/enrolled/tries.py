"""From a user's folder of clips to words, with a warning of each try that is not used."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from edgernn.data.audio.arrays import FULL_SCALE
from edgernn.data.audio.clips import LONGEST_CLIP_SECONDS, UNKNOWN, open_word_folder, plain_name
from edgernn.data.audio.files import read_clip
from edgernn.errors import InputError
from edgernn.graph.front_ends import SAMPLE_RATE
from edgernn.graph.model import IntegerModel
from edgernn.graph.words import FEWEST_FRAMES, LATEST_END, LONGEST_WORD, MOST_TRIES
from edgernn.messages import listed, note, warn
from edgernn.signal.enrolment import Try, Word, enrolled, hear_try, repeats_itself, steps_of
from edgernn.signal.word_bounds import bursts

KEPT_STEPS = 20  # before a word that is cut out of a long recording
RIVAL_SHARE = 0.4  # of the word's strength; a sound with more may be what the user meant
# Past these, speech of usual loudness is missed several times as often.
LOWEST_PEAK_DB = -40
CLIPPED_LEVEL, MOST_CLIPPED_SHARE = 0.98, 0.02  # of full scale, and of the word's samples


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


def enrol_word(model: IntegerModel, label: str, paths: list[Path]) -> Enrolment:
    tries = _usable_tries(model, label, paths)
    word = enrolled(list(tries.values()))
    if word is None:
        raise InputError(
            f"The tries of {label!r} disagree, so it is not clear which holds the word: "
            f"{listed(list(map(str, tries)))}. Each needs the same word, said once by the same "
            "person in a quiet place."
        )
    used = [path for index, path in enumerate(tries) if index not in word.left_out]
    for path in (path for path in tries if path not in used):
        warn(f"{path} disagrees with the other tries of {label!r}, so it is left out.")
    if len(used) == 1:
        warn(f"{label!r} rests on one try, so it will be missed more often. Record three.")
    if len(word.template) < FEWEST_FRAMES:
        warn(f"{label!r} is short, so it will be missed more often. A longer word does better.")
    if repeats_itself(word):
        warn(
            f"{label!r} seems to be said more than once in each try, and will fire only if it is "
            "said like that. For a single saying, give each its own clip."
        )
    return Enrolment(word, used, [path for path in paths if path not in used])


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
    unless the word comes later than a device listens."""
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
    _warn_of_level(path, samples[start:stop] / FULL_SCALE)
    return heard


def _warn_of_level(path: Path, sound: np.ndarray) -> None:
    """Such a try is still used, since it suits a device that hears the word at that level."""
    peak_db = 20 * np.log10(max(np.ptp(sound) / 2, 1 / FULL_SCALE))
    is_clipped = np.abs(sound) >= CLIPPED_LEVEL
    if peak_db < LOWEST_PEAK_DB:
        warn(
            f"{path} is very quiet, with its peak at {peak_db:.0f} dB, so louder speech will often "
            "be missed. Turn the microphone up, or move nearer to it."
        )
    elif is_clipped.mean() > MOST_CLIPPED_SHARE:
        warn(
            f"{path} is clipped, so softer speech will often be missed. Turn the microphone down, "
            "or move away from it."
        )
