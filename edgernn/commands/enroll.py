"""edgernn enroll"""

from dataclasses import fields
from itertools import combinations, count, islice
from pathlib import Path
from typing import Any

from edgernn.errors import InputError
from edgernn.exporter.contents import export_contents
from edgernn.exporter.options import Options, held_options, note_held
from edgernn.exporter.writing import check_replaceable, last_manifest, write_folder
from edgernn.formats.files import AnyPath
from edgernn.formats.manifest import Summary
from edgernn.formats.record import Record
from edgernn.graph.spotter import SCORE_ONE
from edgernn.messages import note, progress, warn
from edgernn.signal.enrolment import are_alike
from edgernn.tasks.enrolled.body import SPARE, shipped_body
from edgernn.tasks.enrolled.tries import clips_by_label, enrol_word

MOST_WORDS = 32


class EnrolledWord(Record):
    label: str
    tries: int  # that were used
    left_out: list[str]  # the clips that were not
    frames: int  # of its template, one for each 40 ms
    threshold: float


class Enrolled(Summary):
    out: str
    words: list[EnrolledWord]
    spare_labels: list[str]
    alike: list[list[str]]  # pairs of labels
    kept_files: list[str]  # that the user had edited


def enroll(
    clips: AnyPath | None = None,
    *,
    out: AnyPath = "export",
    spare: int = 0,
    allow_repeats: bool = False,
    target: str | None = None,
    name: str | None = None,
) -> Enrolled:
    """Make a keyword spotter from about three tries of each word, in any language.

    `clips` has a folder of tries for each label. `spare` adds that many labels with no word, for
    the device to enrol. `allow_repeats` takes a word that sounds as if it were said twice.
    `target` and `name` are as for `export`.
    """
    if clips is None and not spare:
        raise InputError(
            "Give a folder that has a folder of about three clips for each word, or --spare N "
            "for words that the device will enrol."
        )
    paths = {} if clips is None else clips_by_label(Path(clips))
    if not 0 <= spare <= MOST_WORDS:
        raise InputError(f"--spare must be from 0 to {MOST_WORDS}.")
    if len(paths) + spare > MOST_WORDS:
        raise InputError(
            f"That makes {len(paths) + spare:,} words, and a spotter takes {MOST_WORDS} at most."
        )
    folder, body = Path(out), shipped_body()
    check_replaceable(folder)
    options = _options(folder, {"target": target, "name": name})

    enrolments = {
        label: enrol_word(body.model, label, paths[label], allow_repeats)
        for label in progress(list(paths), "Enrolling")
    }
    words = {label: enrolment.word for label, enrolment in enrolments.items()}
    alike = [[a, b] for a, b in combinations(words, 2) if are_alike(words[a], words[b])]
    for a, b in alike:
        warn(f"{a!r} and {b!r} are too alike, so one may fire for the other. Change one of them.")

    free_labels = (label for n in count(1) if (label := f"spare_{n}") not in words)
    spares = dict.fromkeys(islice(free_labels, spare), SPARE)
    compiled = body.with_words(words | spares, options)
    manifest, contents = export_contents(compiled, options.name, options.target)
    kept = write_folder(folder, contents)
    if words:
        note(
            f"{folder} holds templates of the speaker's voice. They are not audio, but they are "
            "personal data: share it, or firmware built from it, only if the speaker agrees."
        )
    return Enrolled(
        **{key.name: getattr(manifest, key.name) for key in fields(Summary)},
        out=str(folder),
        words=[
            EnrolledWord(
                label=label,
                tries=len(each.used),
                left_out=list(map(str, each.left_out)),
                frames=len(each.word.template),
                threshold=round(each.word.threshold / SCORE_ONE, 4),
            )
            for label, each in enrolments.items()
        ],
        spare_labels=list(spares),
        alike=alike,
        kept_files=kept,
    )


def _options(folder: Path, options: dict[str, Any]) -> Options:
    """One that is None is as in the last export into the folder."""
    given = {option: value for option, value in options.items() if value is not None}
    earlier = held_options(last_manifest(folder), given)
    held = {option: value for option, value in earlier.items() if option in options}
    note_held(folder, held)
    return Options(**(held | given))
