"""Warnings of what ruins a keyword model. All but the last come before it is trained."""

from collections.abc import Sequence

from edgernn.data.audio.background import BackgroundFile
from edgernn.data.audio.clips import Clip
from edgernn.messages import listed, warn
from edgernn.tasks.keywords.talk import Talk, hours
from edgernn.training.trained import Threshold

FEWEST_CLIPS, FEWEST_SPEAKERS = 100, 10  # of each keyword
FEWEST_HOURS = 2
MOST_MISSED = 0.3


def check_clips(clips: Sequence[Clip], keywords: Sequence[str]) -> None:
    speakers = {word: [clip.speaker for clip in clips if clip.word == word] for word in keywords}
    if few := [f"{k} ({len(own)})" for k, own in speakers.items() if len(own) < FEWEST_CLIPS]:
        warn(
            f"There are few clips of {listed(few)}, so expect many misses. Record {FEWEST_CLIPS} "
            "or more of each, or add synthesized ones with --say."
        )
    counts = {word: len(set(own)) for word, own in speakers.items()}
    if few := [f"{word} ({count})" for word, count in counts.items() if count < FEWEST_SPEAKERS]:
        warn(
            f"The file names show few speakers of {listed(few)}, so other people may not be "
            f"understood. Record {FEWEST_SPEAKERS} or more, or add synthesized ones with --say."
        )


def check_talk(talk: Talk) -> None:
    if not talk.held_out:
        warn(
            "There is no background speech, so the model does not train against talk, and its "
            "thresholds cannot be set for a rate of false accepts. A short or common word may fire "
            "many times an hour. Run `edgernn download background-speech`, and give that folder "
            "as --background."
        )
    elif (length := hours([*talk.speech, *talk.held_out])) < FEWEST_HOURS:
        warn(
            f"The background has only {length * 60:.1f} minutes of speech, so unfamiliar talk may "
            "fire it more often than --false-accepts asks. `edgernn download background-speech` "
            "gets hours."
        )


def check_rarity(recordings: Sequence[BackgroundFile], phrases: Sequence[str]) -> None:
    """A phrase that people say once an hour fires once an hour, however good the model is."""
    transcribed = [recording for recording in recordings if recording.transcript]
    length = sum(recording.seconds for recording in transcribed) / 3600
    for phrase in phrases:
        if (count := sum(len(own.sayings([phrase])) for own in transcribed)) > max(length, 2):
            warn(
                f"{phrase!r} is too common: it is said {count:,} times in the background's "
                f"{length:.1f} transcribed hours. Add a rarer word."
            )


def check_misses(thresholds: Sequence[Threshold]) -> None:
    if deaf := [own.label for own in thresholds if own.misses > MOST_MISSED * own.clips]:
        warn(
            f"At its threshold, the model misses many validation clips of {listed(deaf)}. Train "
            "for more --epochs, with more clips or background, or allow more --false-accepts."
        )
