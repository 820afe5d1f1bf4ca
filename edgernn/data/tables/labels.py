"""From the words that label data to the indices that a model gives."""

from collections.abc import Sequence

import numpy as np

from edgernn.data.tables.table import plain
from edgernn.errors import InputError

MOST_LABELS = 4096
# More different numbers than these are measurements, unless whole ones behave as labels do.
MOST_FRACTIONS, MOST_WHOLE_NUMBERS = 16, 64


def numbered(
    words: Sequence[str], known: list[str] | None, source: object
) -> tuple[list[str], np.ndarray]:
    """The labels, and each word's index among them. Letter case makes no difference."""
    labels = known or sorted({plain(word): word for word in reversed(words)}.values(), key=_order)
    if not known and not 2 <= len(labels) <= MOST_LABELS:
        raise InputError(
            f"{source} has {len(labels):,} different labels ({', '.join(labels[:5])}), but "
            f"training needs from 2 to {MOST_LABELS:,}."
            + " To predict a column of measurements, give --forecast."
            * (len(labels) > 2)
        )
    index = {plain(label): place for place, label in enumerate(labels)}
    # A spreadsheet turns 007 into 7, and so did the first release in the labels that it saved.
    present = set(map(plain, set(words)))
    absent = [label for label in labels if plain(label) not in present]
    by_size = {_size(label): index[plain(label)] for label in absent if _size(label) < np.inf}
    index = {plain(w): by_size[_size(w)] for w in set(words) if _size(w) in by_size} | index
    if strangers := [word for word in words if plain(word) not in index]:
        raise InputError(
            f"{source} has the label {strangers[0]!r}, but the model knows only "
            f"{', '.join(labels[:30])}."
        )
    return labels, np.array([index[plain(word)] for word in words])


def check_not_measurements(
    labels: list[str], rows: int, source: object, flickers: bool = False
) -> None:
    """`flickers` says that the rows are moments, and that the label seldom lasts for several."""
    sizes = np.array([_size(label) for label in labels if plain(label) != "nan"])
    if not np.isfinite(sizes).all():
        return
    has_many_fractions = (sizes % 1).any() and len(labels) > MOST_FRACTIONS
    is_sparse = flickers or rows < 3 * len(labels) or len(labels) > 8 * MOST_WHOLE_NUMBERS
    if has_many_fractions or (is_sparse and len(labels) > MOST_WHOLE_NUMBERS):
        raise InputError(
            f"{source} holds {len(labels):,} different numbers ({', '.join(labels[:4])}), which "
            "look like measurements, not labels. To predict them, give --forecast; if they are "
            "labels, put a letter before each."
        )


def _size(label: str) -> float:
    try:
        return float(label) if np.isfinite(float(label)) else np.inf
    except ValueError:
        return np.inf


def _order(label: str) -> tuple[float, str]:
    """Numbers by size, so that the labels 0 to 10 are the outputs 0 to 10."""
    return _size(label), plain(label)
