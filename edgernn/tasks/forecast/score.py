"""Values score by their mean absolute error."""

import numpy as np

from edgernn.data.answers import Answers
from edgernn.formats.scores import Scores, Series

SHOWN_VALUES = 300  # of a series, for plots


def score(answers: Answers) -> Scores:
    # The last value is the one furthest ahead, and so the hardest.
    true, predicted = (
        [float(f"{value:.6g}") for value in rows[:SHOWN_VALUES, -1]]
        for rows in (answers.truth, answers.outputs)
    )
    mae = float(np.mean(np.abs(answers.outputs - answers.truth), dtype=np.float64))
    return Scores(
        examples=len(answers.truth), mae=mae, series=Series(true=true, predicted=predicted)
    )
