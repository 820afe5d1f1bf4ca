"""Values score by their mean absolute error."""

import numpy as np

from edgernn.data.answers import Answers
from edgernn.formats.scores import Scores, Series

SHOWN_VALUES = 300  # of a series, for plots


def score(answers: Answers) -> Scores:
    # The last value is the one furthest ahead, and so the hardest.
    series = Series(
        true=rounded(answers.truth[:SHOWN_VALUES, -1]),
        predicted=rounded(answers.outputs[:SHOWN_VALUES, -1]),
    )
    mae = float(np.mean(np.abs(answers.outputs - answers.truth), dtype=np.float64))
    return Scores(examples=len(answers.truth), mae=mae, series=series)


def rounded(values: np.ndarray) -> list[float]:
    """To six digits, which is enough for a plot and keeps the JSON short."""
    return [float(f"{value:.6g}") for value in values]
