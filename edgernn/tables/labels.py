"""From the words that label data to the indices that a model gives."""

from collections.abc import Sequence

import numpy as np

from edgernn.errors import InputError
from edgernn.tables.table import plain

MOST_LABELS = 4096


def numbered(
    words: Sequence[str], known: list[str] | None, source: object
) -> tuple[list[str], np.ndarray]:
    """The labels, and each word's index among them. Letter case makes no difference."""
    labels = known or sorted({plain(word): word for word in reversed(words)}.values(), key=_order)
    if not known and not 2 <= len(labels) <= MOST_LABELS:
        raise InputError(
            f"{source} has {len(labels):,} different labels ({', '.join(labels[:5])}), but "
            f"training needs from 2 to {MOST_LABELS:,}."
        )
    index = {plain(label): place for place, label in enumerate(labels)}
    if strangers := [word for word in words if plain(word) not in index]:
        raise InputError(
            f"{source} has the label {strangers[0]!r}, but the model knows only "
            f"{', '.join(labels[:30])}."
        )
    return labels, np.array([index[plain(word)] for word in words])


def _order(label: str) -> tuple[float, str]:
    """Numbers by size, so that the labels 0 to 10 are the outputs 0 to 10."""
    try:
        return float(label), ""
    except ValueError:
        return np.inf, plain(label)
