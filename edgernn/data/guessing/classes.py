"""Find the labels in the names of files and folders.

`walk/ann.csv` and `walk_01.csv` both get the label `walk`.
"""

import re
from collections import Counter
from contextlib import suppress

from edgernn.data.files import Files
from edgernn.data.guessing.column_names import LABEL_NAMES, PEOPLE, TRIALS
from edgernn.data.guessing.doubts import in_doubt, option
from edgernn.data.names import pieces_of, plain, signs_in, vocabulary, words_in
from edgernn.data.reading.labels import distinct_labels, labels_in_paths, name_parts
from edgernn.data.tables.edge_impulse import stated_labels
from edgernn.errors import InputError
from edgernn.messages import listed

FEW_FILES = 3  # of a label; with more, the numbers in their names are those of takes
# Numbered folders with these names, such as subject_1 or fold2, are no labels.
NO_LABELS = PEOPLE | TRIALS | vocabulary("s p u sub subj fold split part batch day week tag")
ADDED = re.compile(r"(?<=\d)T(?=\d\d)|[ _-]+(copy|kopie|copie|copia)\b", re.IGNORECASE)


def paths_give_labels(files: Files) -> bool:
    if not files.is_folder:
        return False
    if all(files.folders.values()) or stated_labels(files.path):
        return True
    return _names_give_labels(files)


def _names_give_labels(files: Files) -> bool:
    return len(_files_of_each_name(files)) > 1


def names_repeat(files: Files) -> bool:
    """Whether each name has several takes, as labels have and people seldom do."""
    return min(_files_of_each_name(files).values()) > 1


def _files_of_each_name(files: Files) -> Counter[str]:
    return Counter(plain(" ".join(_words(stem))) + signs_in(stem) for stem in _stems(files))


def guess_classes(files: Files, has_many_in_a_file: bool) -> list[str]:
    """With `has_many_in_a_file`, a number in a file's name need not be that of a take."""
    if all(files.folders.values()) and (classes := _classes_in_folders(files)):
        return classes
    stated = stated_labels(files.path)
    paths = [table.path for table in files.tables]
    labels = [stated[path.name] for path in paths if path.name in stated]
    stems = [s for s, path in zip(_stems(files), paths, strict=True) if path.name not in stated]
    if stems:
        labels += _classes_in_names(files, stems, has_many_in_a_file)
    return distinct_labels(labels)


def whole_names_option(files: Files) -> str:
    """The option that gives each file a label of its own."""
    return option("--classes", distinct_labels([table.path.stem for table in files.tables]))


def _stems(files: Files) -> list[str]:
    """Up to the first dot, and without what a clock or a file manager has added."""
    stems = []
    for table in files.tables:
        parts = name_parts(files.stem_of(table), table.path.suffix)
        stem = next((part for part in parts if not part.isdigit()), "")
        stems.append(ADDED.sub("_", stem))
    return stems


def _classes_in_folders(files: Files) -> list[str]:
    """The outer folders, unless they all hold the same folders, which may then be the labels.

    It gives none if the folders are those of people or trials, and the files' names are labels.
    """
    paths = list(files.folders.values())
    outer = distinct_labels([path[0] for path in paths])
    levels = [outer]
    for level in range(1, min(map(len, paths))):
        pairs = {(plain(path[0]), plain(path[level])) for path in paths}
        if sum(count > 1 for count in Counter(name for _, name in pairs).values()) > 1:
            levels.append(distinct_labels([path[level] for path in paths]))
    likely = [names for names in levels if _numbered_word(names) not in NO_LABELS]
    likely = [names for names in likely if _numbered_word(names) in LABEL_NAMES] or likely
    if not likely:
        return [] if _names_give_labels(files) else outer
    if len(likely) == 1:
        return likely[0]
    raise in_doubt(
        f"Each folder of {files.path} holds the same folders, so either may name the labels. If "
        "the outer ones are a split, call them train, val and test.",
        {
            option("--classes", names): "the outer ones" if names is outer else "inner ones"
            for names in reversed(likely)
        },
    )


def _numbered_word(names: list[str]) -> str | None:
    """`subject`, for subject_1 and subject_2."""
    stems = {" ".join(sorted(words_in(name))) for name in names}
    return stems.pop() if len(stems) == 1 else None


def _words(stem: str) -> list[str]:
    """Without numbers, as in walk_01 and walk2."""
    words = (word.rstrip("0123456789") for word in re.split(r"[\W_]+", stem))
    return [word for word in words if word]


def _varying(names: list[list[str]]) -> list[list[str]]:
    """Without the words that all names have, unless one has no other, as walk beside walk_fast."""
    shared = set.intersection(*({plain(word) for word in words} for words in names))
    varying = [[word for word in words if plain(word) not in shared] for words in names]
    return varying if all(varying) else names


def _classes_in_names(files: Files, stems: list[str], has_many_in_a_file: bool) -> list[str]:
    labels = _with_signs(["_".join(words) for words in _varying(list(map(_words, stems)))], stems)
    root, examples = files.path, listed(stems, 4)
    if not all(labels):
        raise InputError(
            f"The names in {root} do not show the labels: {examples}. Put each label's files in a "
            "folder, or list the labels in --classes."
        )
    if readings := _readings_of_two_parts(stems, labels):
        cause = f"The names in {root} do not show which part is the label: {examples}."
        raise _in_doubt(files, cause, readings)
    if numbered := _numbered_labels(stems, labels, has_many_in_a_file):
        cause = f"The numbers in the names in {root} may be part of the labels: {examples}."
        raise _in_doubt(files, cause, {"they are": numbered, "they only number the files": labels})
    if stray := _stray_label(labels):
        cause = f"Only one file in {root} would have the label {stray!r}."
        others = [label for label in labels if label != stray]
        raise _in_doubt(files, cause, {"it is another take": others, "it is a label": labels})
    return labels


def _in_doubt(files: Files, cause: str, readings: dict[str, list[str]]) -> InputError:
    """It offers the readings that give every file a label, and every label a file."""
    options: dict[str, str] = {}
    for meaning, labels in readings.items():
        classes = distinct_labels(labels)
        with suppress(InputError):
            if set(labels_in_paths(files, classes)) == set(classes):
                options.setdefault(option("--classes", classes), meaning)
    return in_doubt(cause, options or {"--classes A,B,C": "the labels, as the names spell them"})


def _with_signs(labels: list[str], stems: list[str]) -> list[str]:
    """Where only a sign tells names apart, as +x and -x, it is part of the label."""
    signed = [label + signs_in(stem) for label, stem in zip(labels, stems, strict=True)]
    if len(set(signed)) == len(set(labels)):
        return labels
    return [
        signs_in(stem) + label if signs_in(stem) + label in stem else with_sign
        for label, stem, with_sign in zip(labels, stems, signed, strict=True)
    ]


def _stray_label(labels: list[str]) -> str | None:
    """One that a single file has, and that starts as a common one does: walk_3b beside walk."""
    counts = Counter(labels)
    common = tuple(f"{label}_" for label, count in counts.items() if count >= FEW_FILES)
    return next((x for x, count in counts.items() if count == 1 and x.startswith(common)), None)


def _readings_of_two_parts(stems: list[str], labels: list[str]) -> dict[str, list[str]]:
    """Where two parts of the names vary, as a person and an activity do, each way to label."""
    letters = [[piece for piece in pieces_of(stem) if not piece.isdigit()] for stem in stems]
    names = list({tuple(map(plain, words)): words for words in _varying(letters)}.values())
    long = [words for words in names if len(words) > 1]
    firsts = distinct_labels([words[0] for words in long])
    rests = distinct_labels(["_".join(words[1:]) for words in long])
    repeats = [len(part) < len(long) for part in (firsts, rests)]
    is_crossed = any(repeats) if len(long) == len(names) else all(repeats)
    if not is_crossed or min(len(firsts), len(rests)) < 2:
        return {}
    return {
        "all but the first word": rests,
        "the first word": firsts,
        "the last word": [words[-1] for words in long],
        "all but the last word": ["_".join(words[:-1]) for words in long],
        "the whole name": labels,
    }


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
    # fault1_3 and fault2_3 have a number beside that of the take, which normal1_3 does not vary.
    if not chosen and fewest_numbers > 1 and len(firsts) < len(numbers):
        chosen = [label for label in firsts if len(firsts[label]) < len(numbers[label])]
    if not chosen and has_a_lone_file:
        chosen = [label for label in firsts if has_many_in_a_file or not _are_takes(firsts[label])]
    # Takes are numbered through all the labels, or alike in each.
    every = [number for found in firsts.values() for number in found]
    is_regular = len(set(every)) == len(every) or len(set(map(tuple, firsts.values()))) == 1
    if not chosen and not is_regular and max(map(len, numbers.values())) <= FEW_FILES:
        chosen = list(firsts) if not all(map(_are_takes, firsts.values())) else []
    if not chosen:
        return []
    with_numbers = [
        _with_its_number(label, stem)
        for label, stem in zip(labels, stems, strict=True)
        if label in chosen
    ]
    return distinct_labels([*with_numbers, *(label for label in numbers if label not in chosen)])


def _with_its_number(label: str, stem: str) -> str:
    """speed_2 for speed2_01, and gap_0.5mm for gap_0.5mm_01."""
    if re.search(r"\d\.\d", stem):
        return re.sub(r"[_\- ]+\d+$", "", stem)
    return "_".join([label, re.findall(r"\d+", stem)[0]])


def _are_takes(numbers: list[str]) -> bool:
    """Whether they count up from 0 or 1."""
    return int(numbers[0]) <= 1 and int(numbers[-1]) - int(numbers[0]) == len(numbers) - 1
