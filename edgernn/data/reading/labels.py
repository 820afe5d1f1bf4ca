"""From the words that label data to the indices that a model gives."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np

from edgernn.data.files import Files
from edgernn.data.names import pieces_of, plain, signs_in
from edgernn.data.tables.edge_impulse import stated_labels
from edgernn.errors import InputError
from edgernn.messages import listed

MOST_LABELS = 4096


def numbered(
    words: Sequence[str], known: list[str] | None, source: object
) -> tuple[list[str], np.ndarray]:
    """The labels, and each word's index among them. Letter case makes no difference."""
    labels = known or distinct_labels(words)
    if not known and not 2 <= len(labels) <= MOST_LABELS:
        cure = " To predict a column of measurements, give --forecast." if len(labels) > 2 else ""
        raise InputError(
            f"{source} has {len(labels):,} different labels ({', '.join(labels[:5])}), but "
            f"training needs from 2 to {MOST_LABELS:,}.{cure}"
        )
    index = {plain(label): place for place, label in enumerate(labels)}
    # A spreadsheet turns 007 into 7, and so did the first release in the labels that it saved.
    present = set(map(plain, set(words)))
    absent = {
        size_of(label): index[plain(label)] for label in labels if plain(label) not in present
    }
    for word in set(words):
        if plain(word) not in index and size_of(word) < np.inf and size_of(word) in absent:
            index[plain(word)] = absent[size_of(word)]
    if strangers := [word for word in words if plain(word) not in index]:
        raise InputError(
            f"{source} has the label {strangers[0]!r}, but the model knows only "
            f"{', '.join(labels[:30])}."
        )
    return labels, np.array([index[plain(word)] for word in words])


def distinct_labels(words: Sequence[str]) -> list[str]:
    """Each as it is first spelt. Numbers go by size, so the labels 0 to 10 are outputs 0 to 10."""
    spellings = {plain(word): word for word in reversed(words)}
    return sorted(spellings.values(), key=lambda label: (size_of(label), plain(label)))


def size_of(label: str) -> float:
    """Infinite for a label that is no number."""
    try:
        return float(label) if np.isfinite(float(label)) else np.inf
    except ValueError:
        return np.inf


def labels_in_paths(files: Files, classes: list[str]) -> list[str]:
    """For each table: the class that one of its folders is named, or else that its name holds."""
    stated = {folder: stated_labels(folder) for folder in {t.path.parent for t in files.tables}}
    by_name = {plain(label): label for label in classes}
    by_size = {size_of(label): label for label in classes if size_of(label) < np.inf}
    by_first_piece: dict[str, list[str]] = defaultdict(list)
    for label in filter(_pieces, classes):
        by_first_piece[_pieces(label)[0]].append(label)
    labels = []
    for table, folders in files.folders.items():
        path = table.path
        parts = name_parts(files.stem_of(table), path.suffix)
        found = [
            stated[path.parent].get(path.name),
            *(by_name.get(plain(name)) or by_size.get(size_of(name)) for name in folders),
            by_name.get(plain(path.stem)),
            *(_label_within(name, by_first_piece) for name in (*parts, *folders)),
            by_name.get(plain(path.parent.name)),
        ]
        labels.append(next(filter(None, found), None) or _refuse_unlabelled(path, classes))
    return labels


def name_parts(stem: str, suffix: str) -> list[str]:
    """Dots part a name, as in Edge Impulse's walk.4tgf3ijs.json, but not in gap_0.5mm.csv."""
    return stem.split(".") if suffix.lower() == ".json" else re.split(r"(?<!\d)\.|\.(?!\d)", stem)


@cache
def _pieces(name: str) -> tuple[str, ...]:
    return tuple(map(plain, pieces_of(name)))


def _label_within(name: str, by_first_piece: dict[str, list[str]]) -> str | None:
    """The longest label whose words the name has in order: `walk_2_fast` has `walk_fast`."""
    pieces = _pieces(name)

    def is_held(label: str) -> bool:
        remaining = iter(pieces)
        has_sign = signs_in(label) in signs_in(name)
        return has_sign and all(piece in remaining for piece in _pieces(label))

    def fit(label: str) -> tuple[int, bool, int]:
        is_unbroken = f" {' '.join(_pieces(label))} " in f" {' '.join(pieces)} "
        return len(_pieces(label)), is_unbroken, len(signs_in(label))

    candidates = (label for piece in pieces for label in by_first_piece.get(piece, []))
    return max(filter(is_held, candidates), key=fit, default=None)


def _refuse_unlabelled(path: Path, classes: list[str]) -> str:
    raise InputError(
        f"The path {path} names none of the labels, {listed(classes)}. Put each recording in a "
        "folder with its label's name."
    )
