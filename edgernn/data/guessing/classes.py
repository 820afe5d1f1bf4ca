"""Find the labels in the names of files and folders.

`walk/ann.csv` and `walk_01.csv` both get the label `walk`.
"""

import re
from collections import Counter
from pathlib import Path

from edgernn.data.files import Files
from edgernn.data.guessing.doubts import in_doubt, option
from edgernn.data.names import pieces_of, plain
from edgernn.data.reading.labels import distinct_labels
from edgernn.data.splits import without_part
from edgernn.data.tables.edge_impulse import stated_labels
from edgernn.errors import InputError
from edgernn.messages import listed

FEW_FILES = 3  # of a label; with more, the numbers in their names are those of takes


def paths_give_labels(files: Files) -> bool:
    if not files.is_folder:
        return False
    if all(files.folders.values()) or stated_labels(files.path):
        return True
    return len({plain(" ".join(_words(stem))) for stem in _stems(files)}) > 1


def guess_classes(files: Files, has_many_in_a_file: bool) -> list[str]:
    """With `has_many_in_a_file`, a number in a file's name need not be that of a take."""
    if all(files.folders.values()):
        return _classes_in_folders(files.path, list(files.folders.values()))
    stated = stated_labels(files.path)
    paths = [table.path for table in files.tables]
    labels = [stated[path.name] for path in paths if path.name in stated]
    stems = [s for s, path in zip(_stems(files), paths, strict=True) if path.name not in stated]
    if stems:
        labels += _classes_in_names(files.path, stems, has_many_in_a_file)
    return distinct_labels(labels)


def whole_names_option(files: Files) -> str:
    """The option that gives each file a label of its own."""
    return option("--classes", distinct_labels([table.path.stem for table in files.tables]))


def _stems(files: Files) -> list[str]:
    """Up to the first dot, as in walk.4tgf3ijs.json."""
    stems = []
    for table in files.tables:
        stem = next((part for part in table.path.stem.split(".") if not part.isdigit()), "")
        stems.append(without_part(stem) if files.names_tell_parts else stem)
    return stems


def _classes_in_folders(root: Path, folders: list[list[str]]) -> list[str]:
    """The outer folders, unless they hold the same inner ones: either may then be the labels."""
    outer = distinct_labels([path[0] for path in folders])
    pairs = {(plain(path[0]), plain(path[1])) for path in folders if len(path) > 1}
    shared = [name for name, count in Counter(inner for _, inner in pairs).items() if count > 1]
    if len(shared) < 2 or any(len(path) < 2 for path in folders):
        return outer
    inner = distinct_labels([path[1] for path in folders])
    if _are_numbered(outer) != _are_numbered(inner):  # as subject_1 and subject_2 are
        return inner if _are_numbered(outer) else outer
    raise in_doubt(
        f"Each folder of {root} holds the same folders, so either may name the labels. If the "
        "outer ones are a split, call them train, val and test.",
        {
            option("--classes", inner): "the inner ones",
            option("--classes", outer): "the outer ones",
        },
    )


def _are_numbered(names: list[str]) -> bool:
    stems = {plain(re.sub(r"\d+", "", name)).strip("_- ") for name in names}
    return len(stems) == 1 and stems != {""}


def _words(stem: str) -> list[str]:
    """Without numbers, as in walk_01 and walk2."""
    words = (word.rstrip("0123456789") for word in re.split(r"[\W_]+", stem))
    return [word for word in words if word]


def _varying(names: list[list[str]]) -> list[list[str]]:
    """Without the words that all names have, unless one has no other, as walk beside walk_fast."""
    shared = set.intersection(*({plain(word) for word in words} for words in names))
    varying = [[word for word in words if plain(word) not in shared] for words in names]
    return varying if all(varying) else names


def _classes_in_names(root: Path, stems: list[str], has_many_in_a_file: bool) -> list[str]:
    labels = ["_".join(words) for words in _varying(list(map(_words, stems)))]
    examples = listed(stems, 4)
    if not all(labels):
        raise InputError(
            f"The names in {root} do not show the labels: {examples}. Put each label's files in a "
            "folder, or list the labels in --classes."
        )
    if readings := _readings_of_two_parts(stems, labels):
        cause = f"The names in {root} do not show which part is the label: {examples}."
        raise in_doubt(cause, readings)
    if numbered := _numbered_labels(stems, labels, has_many_in_a_file):
        raise in_doubt(
            f"The numbers in the names in {root} may be part of the labels: {examples}.",
            {
                option("--classes", numbered): "they are",
                option("--classes", distinct_labels(labels)): "they only number the files",
            },
        )
    return labels


def _readings_of_two_parts(stems: list[str], labels: list[str]) -> dict[str, str]:
    """Where two parts of the names vary, as a person and an activity do, the option for each."""
    letters = [[piece for piece in pieces_of(stem) if not piece.isdigit()] for stem in stems]
    names = list({tuple(map(plain, words)): words for words in _varying(letters)}.values())
    long = [words for words in names if len(words) > 1]
    firsts = distinct_labels([words[0] for words in long])
    rests = distinct_labels(["_".join(words[1:]) for words in long])
    repeats = [len(part) < len(long) for part in (firsts, rests)]
    is_crossed = any(repeats) if len(long) == len(names) else all(repeats)
    if not is_crossed or min(len(firsts), len(rests)) < 2:
        return {}
    lasts = distinct_labels([words[-1] for words in long])
    starts = distinct_labels(["_".join(words[:-1]) for words in long])
    readings = {
        option("--classes", rests): "all but the first word",
        option("--classes", firsts): "the first word",
    }
    readings.setdefault(option("--classes", lasts), "the last word")
    readings.setdefault(option("--classes", starts), "all but the last word")
    readings.setdefault(option("--classes", distinct_labels(labels)), "the whole name")
    return readings


def _numbered_labels(stems: list[str], labels: list[str], has_many_in_a_file: bool) -> list[str]:
    """The labels with their numbers, if those look like part of them: Off_1, Speed_2, Speed_3."""
    numbers: dict[str, list[list[str]]] = {}
    for stem, label in zip(stems, labels, strict=True):
        numbers.setdefault(label, []).append(re.findall(r"\d+", stem))
    fewest_numbers = min(len(found) for files in numbers.values() for found in files)
    has_a_lone_file = any(len(files) == 1 for files in numbers.values())
    firsts = {
        label: sorted({found[0] for found in files}, key=int)
        for label, files in numbers.items()
        if all(files) and len({found[0] for found in files}) > 1
    }
    # speed_2_01 has one number more than off_01.
    chosen = [label for label in firsts if min(map(len, numbers[label])) > fewest_numbers]
    if not chosen and has_a_lone_file:
        chosen = [label for label in firsts if has_many_in_a_file or not _are_takes(firsts[label])]
    # Takes are numbered through all the labels, or alike in each.
    every = [number for found in firsts.values() for number in found]
    is_regular = len(set(every)) == len(every) or len(set(map(tuple, firsts.values()))) == 1
    if not chosen and not is_regular and max(map(len, numbers.values())) <= FEW_FILES:
        chosen = list(firsts) if not all(map(_are_takes, firsts.values())) else []
    if not chosen:
        return []
    with_numbers = [f"{label}_{number}" for label in chosen for number in firsts[label]]
    return distinct_labels([*with_numbers, *(label for label in numbers if label not in chosen)])


def _are_takes(numbers: list[str]) -> bool:
    """Whether they count up from 0 or 1."""
    return int(numbers[0]) <= 1 and int(numbers[-1]) - int(numbers[0]) == len(numbers) - 1
