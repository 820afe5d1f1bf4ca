"""From a user's folder of clips to words, with a warning of each try that is not used."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from edgernn.data.audio.clips import LONGEST_CLIP_SECONDS, UNKNOWN, open_clip_folder, plain_name
from edgernn.data.audio.files import read_clip
from edgernn.errors import InputError
from edgernn.graph.front_ends import SAMPLE_RATE
from edgernn.graph.model import IntegerModel
from edgernn.graph.words import LONGEST_WORD, MOST_TRIES, SILENCE_AFTER_STEPS, TRY_STEPS
from edgernn.messages import note, warn
from edgernn.signal.enrolment import Try, Word, enrolled, hear_try, steps_of
from edgernn.signal.word_bounds import bursts

KEPT_STEPS = 20  # before a word that is cut out of a long recording
RIVAL_SHARE = 0.4  # of the word's strength; a sound with more may be what the user meant


@dataclass(frozen=True)
class Enrolment:
    word: Word
    used: list[Path]
    left_out: list[Path]


def clips_by_label(folder: Path) -> dict[str, list[Path]]:
    found = defaultdict(list)
    for clip in open_clip_folder(folder).usable():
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
    heard = {path: _try_in(model, path) for path in paths}
    tries = {path: each for path, each in heard.items() if isinstance(each, Try)}
    faults = [f"{path} {fault}" for path, fault in heard.items() if isinstance(fault, str)]
    if not tries:
        raise InputError(f"No try of {label!r} can be used. {faults[0]}")
    for fault in faults:
        warn(f"{fault} It is left out.")
    word = enrolled(list(tries.values()))
    used = [path for index, path in enumerate(tries) if index not in word.left_out]
    for path in (path for path in tries if path not in used):
        if len(used) > 1:
            warn(f"{path} disagrees with the other tries of {label!r}, so it is left out.")
        else:
            warn(f"{path} disagrees with {used[0]}, so it is left out. Either may be wrong.")
    if len(used) == 1:
        warn(f"{label!r} rests on one try, so it will be missed more often. Record three.")
    return Enrolment(word, used, [path for path in paths if path not in used])


def _try_in(model: IntegerModel, path: Path) -> Try | str:
    """The try, or what is wrong with it. A device that hears the clip makes the same try of it,
    unless the word comes later than a device listens."""
    assert model.spotter
    samples, framing = read_clip(path, LONGEST_CLIP_SECONDS), model.spotter.framing
    step_seconds = framing.samples_per_step / SAMPLE_RATE
    found = bursts(steps_of(model, samples))
    strength, first, end = max(found, key=lambda burst: burst[0], default=(0, 0, 0))
    if end > TRY_STEPS - SILENCE_AFTER_STEPS:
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
    return heard
