"""From clips and typed phrases to labels, material for scenes, and validation data."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from edgernn.data.audio.background import open_background
from edgernn.data.audio.clips import (
    LONGEST_CLIP_SECONDS,
    SILENCE,
    UNKNOWN,
    Clip,
    ClipFolder,
    label_of,
    open_clip_folder,
    plain_name,
    read_clips,
    refuse_unnamed_split,
)
from edgernn.data.audio.files import SUFFIXES, read_blocks, read_clip
from edgernn.data.folders import visible_files
from edgernn.errors import InputError
from edgernn.formats.options import names_in
from edgernn.messages import listed, note, progress
from edgernn.tasks.keywords import advice, typed_phrases
from edgernn.tasks.keywords.bandwidth import bands_to_hear
from edgernn.tasks.keywords.levels import levels_of
from edgernn.tasks.keywords.material import Material, Word
from edgernn.tasks.keywords.settings import KeywordSettings
from edgernn.tasks.keywords.talk import read_talk
from edgernn.voices.phonemes import joined, sounds_of
from edgernn.voices.synthesis import Spoken

FEWEST_TO_SPLIT = 20  # real clips of a typed phrase; fewer all train
CLIPPED_EVERY = 5  # one training clip in so many also gets an overdriven copy
OVERDRIVES = (2, 4, 7, 10)  # that copy's peak before it is clipped, in units of full scale
REAL_SHARE = 0.4  # real clips of a typed phrase are repeated until they are this share of its clips
MOST_REPEATS = 30


@dataclass(frozen=True)
class KeywordData:
    labels: list[str]  # the keywords, then unknown if anything teaches it, then silence
    material: Material
    calibration: Material
    validation_clips: list[np.ndarray]
    validation_labels: np.ndarray
    validation_talk: list[np.ndarray]  # levels, for each source
    typed_count: int  # the first labels are typed phrases
    scripts: list[list[int]]  # the sounds of the material's first words, which are synthesized
    heard_bands: int  # the network ignores any higher ones

    @property
    def are_all_typed(self) -> bool:
        return self.typed_count == self.material.keyword_count


def read_keyword_data(root: Path | None, settings: KeywordSettings) -> KeywordData:
    phrases, not_phrases = typed_phrases.read_phrases(settings)
    typed = list(dict.fromkeys(phrase.label for phrase in phrases))  # a label may have two sounds
    folder = open_clip_folder(root) if root else None
    recorded = _keywords(folder, names_in(settings.keywords), typed) if folder else []
    keywords = [*typed, *recorded]
    training, validation = _split(folder, recorded, typed) if folder else ([], [])
    background = open_background(Path(settings.background), "train") if settings.background else []
    if all(recording.is_noise for recording in background):
        settings.refuse(["false_accepts"], "without speech in --background to count them in")
    advice.check_clips([*training, *validation], recorded)
    advice.check_rarity(background, typed)
    calibration = (
        _calibration_material(Path(settings.calibration)) if settings.calibration else None
    )

    def label_index(word: str | None) -> int:
        labels = [*keywords, UNKNOWN, SILENCE]
        return labels.index(label_of(word or UNKNOWN, labels) or UNKNOWN)

    real = [
        _word(clip.path, label_index(clip.word)) for clip in progress(training, "Reading clips")
    ]
    clipped = progress(training[::CLIPPED_EVERY], "Overdriving some clips")
    loud = [
        _overdriven(clip.path, label_index(clip.word), turn) for turn, clip in enumerate(clipped)
    ]
    words = [*real, *loud]
    clips, truth = read_clips(validation), [label_index(clip.word) for clip in validation]
    spoken: list[Spoken] = []
    if phrases:
        spoken, held = typed_phrases.speak(phrases, not_phrases, settings)
        synthesized = [
            Word.whole(levels_of([typed_phrases.with_margins(clip)]), label_index(clip.label))
            for clip in progress(spoken, "Computing features")
        ]
        words = synthesized + _repeated(words, synthesized, len(typed))
        clips += map(typed_phrases.with_margins, held)
        truth += [label_index(clip.label) for clip in held]

    talk = read_talk(background, keywords)
    advice.check_talk(talk)
    # A typed phrase needs no check, since its synthesized clips fill every band.
    sounds = {
        f"clips of {keyword!r}": [
            word.levels for word in real if word.label == label_index(keyword)
        ]
        for keyword in recorded
    }
    heard_bands = bands_to_hear({**sounds, "files of background speech": talk.speech})
    noise = list(talk.noise)
    if folder:
        noise += [levels_of(read_blocks(path)) for path in folder.noise]
    has_other_words = max([*truth, *(word.label for word in words)]) >= len(keywords)
    has_unknown = has_other_words or bool(talk.speech)
    labels = [*keywords, UNKNOWN, SILENCE] if has_unknown else [*keywords, SILENCE]
    count = len(training) + len(spoken)
    note(f"{count:,} clips train and {len(clips):,} validate: {', '.join(labels)}")
    material = Material.join(len(keywords), len(labels), words, talk.speech, noise)
    return KeywordData(
        labels,
        material,
        calibration or material,
        clips,
        np.array(truth),
        talk.held_out,
        len(typed),
        [sounds_of(joined(clip.words)) for clip in spoken],
        heard_bands,
    )


def _keywords(folder: ClipFolder, wanted: list[str], typed: list[str]) -> list[str]:
    """Those that are not typed, each as its folder spells it."""
    if folder.is_for_denoising and not (wanted or typed):
        raise InputError(
            f"{folder.root} holds clean and noisy audio, as a noise suppressor learns from. To "
            "train one, give --denoise. If the folders do name spoken words, list them in "
            "--keywords."
        )
    if not wanted:
        refuse_unnamed_split(folder)
    spoken = [word for word in folder.words if plain_name(word) not in (UNKNOWN, SILENCE)]
    if typed:
        wanted = [word for word in wanted if not label_of(word, typed)]
        if others := [word for word in spoken if not label_of(word, [*typed, *wanted])]:
            note(f"These folders name no phrase, so they must not fire: {listed(others)}.")
    elif not wanted:
        wanted = spoken
    found = [label_of(word, spoken) for word in wanted]
    if not (found or typed) or None in found:
        missing = repr(wanted[found.index(None)]) if found else "any keyword"
        raise InputError(
            f"{folder.root} has no folder of clips for {missing}. "
            f"It has: {', '.join(folder.words)}."
        )
    return list(dict.fromkeys(filter(None, found)))


def _split(
    folder: ClipFolder, recorded: list[str], typed: list[str]
) -> tuple[list[Clip], list[Clip]]:
    clips_of_typed = [clip for clip in folder.clips if label_of(clip.word, typed)]
    if not recorded and len(clips_of_typed) < FEWEST_TO_SPLIT:
        return folder.usable(), []
    typed_and_recorded = [word for word in folder.words if label_of(word, typed)]
    training, validation = folder.split([*recorded, *typed_and_recorded])
    if missing := sorted(set(recorded) - {clip.word for clip in training}):
        raise InputError(f"Every clip of {missing[0]!r} is on the validation or test list.")
    if missing := sorted(set(recorded) - {clip.word for clip in validation}):
        raise InputError(
            f"No clip of {missing[0]!r} validates, so its misses cannot be counted. Record more, "
            "or put some on the validation list."
        )
    note(f"The speakers who validate: {listed(sorted({clip.speaker for clip in validation}))}.")
    if unused := len(folder.clips) - len(training) - len(validation):
        note(f"Left out: {unused:,} clips that are on the test list.")
    return training, validation


def _word(path: Path, label: int) -> Word:
    return Word.locate(levels_of([read_clip(path, LONGEST_CLIP_SECONDS)]), label)


def _overdriven(path: Path, label: int, turn: int) -> Word:
    """As when someone shouts into the microphone, which features alone cannot imitate well."""
    samples = read_clip(path, LONGEST_CLIP_SECONDS).astype(np.float32)
    gain = OVERDRIVES[turn % len(OVERDRIVES)] * 32767 / max(np.abs(samples).max(), 1)
    loud = (samples * gain).clip(-32767, 32767).astype(np.int16)
    return replace(_word(path, label), levels=levels_of([loud]))


def _repeated(real: Sequence[Word], synthesized: Sequence[Word], typed_count: int) -> list[Word]:
    """A few real clips of a phrase would be lost among a thousand synthesized ones."""
    labels = np.array([word.label for word in real])
    wanted = sum(word.label == 0 for word in synthesized) * REAL_SHARE / (1 - REAL_SHARE)
    result = []
    for word in real:
        repeats = round(wanted / np.sum(labels == word.label)) if word.label < typed_count else 1
        result += [word] * int(np.clip(repeats, 1, MOST_REPEATS))
    return result


def _calibration_material(folder: Path) -> Material:
    paths = visible_files(folder, SUFFIXES)
    if not paths:
        raise InputError(f"{folder} holds no audio. Give --calibration a folder of clips.")
    return Material.join(keyword_count=1, label_count=2, words=[_word(path, 0) for path in paths])
