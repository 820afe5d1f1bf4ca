"""Clips of phrases that were only typed, and of what must not be taken for them."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import soundfile

from edgernn.data.audio.clips import SILENCE, UNKNOWN, plain_name
from edgernn.errors import InputError
from edgernn.formats.files import replacing
from edgernn.formats.options import texts_in
from edgernn.graph.front_ends import SAMPLE_RATE, WINDOW
from edgernn.messages import note, warn
from edgernn.tasks.keywords.settings import KeywordSettings
from edgernn.voices.choice import find_voices
from edgernn.voices.phrases import Phrase, parse_phrase, warnings_for
from edgernn.voices.synthesis import Spoken, synthesize

CLIPS_AN_EPOCH, MOST_CLIPS = 100, 1000  # of each phrase; a short run has no use for many
# Clips validate in runs of 12, so that variants of one take stay together. One run in 10 does.
VALIDATION_RUN, RUNS = 12, 10
SAVED_OF_EACH_ENGINE = 2  # clips of each phrase, for --listen


def read_phrases(settings: KeywordSettings) -> tuple[list[Phrase], list[Phrase]]:
    """Those to fire on and those not to. Shows how each will be said."""
    phrases = [parse_phrase(text) for text in texts_in(settings.say)]
    not_phrases = [parse_phrase(text) for text in texts_in(settings.not_)]
    for phrase in phrases:
        if plain_name(phrase.label) in (UNKNOWN, SILENCE):
            raise InputError(
                f"{phrase.label!r} is a label that never fires. Give the phrase another name, as "
                f'in --say "hush={phrase.label}".'
            )
    for phrase in [*phrases, *not_phrases]:
        note(f"{phrase.label!r} is said as {phrase.phonemes}.")
    if phrases:
        note('To correct one, give it as "PHRASE=SPELLING" or "PHRASE=[[PHONEMES]]".')
    for phrase in phrases:
        for warning in warnings_for(phrase):
            warn(warning)
    return phrases, not_phrases


def speak(
    phrases: Sequence[Phrase], not_phrases: Sequence[Phrase], settings: KeywordSettings
) -> tuple[list[Spoken], list[Spoken]]:
    """Clips to train on, and clips to validate with."""
    count = min(CLIPS_AN_EPOCH * settings.epochs, MOST_CLIPS) if settings.epochs else MOST_CLIPS
    rng = np.random.default_rng(settings.seed)
    clips = list(synthesize(phrases, not_phrases, find_voices(settings.voices), rng, count))
    note(f"{len({clip.voice for clip in clips})} voices said {len(clips):,} clips.")
    if settings.listen is not None:
        _save_some(clips, Path(settings.listen))
    is_held = [index // VALIDATION_RUN % RUNS == 1 for index in range(len(clips))]
    return (
        [clip for clip, held in zip(clips, is_held, strict=True) if not held],
        [clip for clip, held in zip(clips, is_held, strict=True) if held],
    )


def with_margins(clip: Spoken) -> np.ndarray:
    """So that the frames reach both ends of the sound."""
    return np.pad(clip.samples, WINDOW)


def _save_some(clips: Sequence[Spoken], folder: Path) -> None:
    chosen: dict[tuple[str, str], dict[str, Spoken]] = {}
    for clip in clips:
        if clip.label:
            engine = clip.voice.rpartition("/")[0]
            chosen.setdefault((clip.label, engine), {}).setdefault(clip.voice, clip)
    for by_voice in chosen.values():
        for clip in list(by_voice.values())[:SAVED_OF_EACH_ENGINE]:
            name = re.sub(r"\W+", "_", f"{str(clip.label)[:40]} {clip.voice}").strip("_")
            with replacing(folder / f"{name}.wav") as new:
                soundfile.write(new, clip.samples, SAMPLE_RATE)
    note(f"Listen to a few of them in {folder}.")
