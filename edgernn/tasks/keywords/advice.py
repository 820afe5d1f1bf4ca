"""Warnings of what ruins a keyword model. All but the last come before it is trained."""

from collections import Counter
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
    clip_counts = Counter(clip.word for clip in clips)
    speaker_counts = Counter(word for word, _ in {(clip.word, clip.speaker) for clip in clips})
    if few := _below(FEWEST_CLIPS, clip_counts, keywords):
        warn(
            f"There are few clips of {listed(few)}, so expect many misses. Record {FEWEST_CLIPS} "
            "or more of each, or add synthesized ones with --say."
        )
    if few := _below(FEWEST_SPEAKERS, speaker_counts, keywords):
        warn(
            f"The file names show few speakers of {listed(few)}, so other people may not be "
            f"understood. Record {FEWEST_SPEAKERS} or more, or add synthesized ones with --say."
        )


def _below(fewest: int, counts: Counter[str], keywords: Sequence[str]) -> list[str]:
    return [f"{word} ({counts[word]})" for word in keywords if counts[word] < fewest]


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


def warn_of_doubted_talk() -> None:
    warn(
        "The background's speech has too few of the phrase's sounds to be trusted as talk, so "
        "false accepts are not counted, and talk may fire it often. Put music and noise in a "
        "folder named noise, and run `edgernn download background-speech`."
    )


def check_rarity(recordings: Sequence[BackgroundFile], phrases: Sequence[str]) -> None:
    """A phrase that people say once an hour fires once an hour, however good the model is."""
    transcribed = [recording for recording in recordings if recording.transcript]
    length = sum(recording.seconds for recording in transcribed) / 3600
    for phrase in phrases:
        count = sum(len(recording.sayings([phrase])) for recording in transcribed)
        if count > max(length, 2):  # over once an hour, and more than chance would explain
            warn(
                f"{phrase!r} is too common: it is said {count:,} times in the background's "
                f"{length:.1f} transcribed hours. Add a rarer word."
            )


def check_misses(thresholds: Sequence[Threshold]) -> None:
    if missed := [row.label for row in thresholds if row.misses > MOST_MISSED * row.clips]:
        warn(
            f"At its threshold, the model misses many validation clips of {listed(missed)}. Train "
            "for more --epochs, with more clips or background, or allow more --false-accepts."
        )
