"""Each estimated column scores in its own units."""

import math

import numpy as np

from edgernn.data.answers import Answers
from edgernn.formats.scores import ColumnScore, Scores, Series
from edgernn.tasks.forecast.score import rounded

SHOWN_ROWS = 600  # evenly spaced, for plots


def score(answers: Answers, names: list[str]) -> Scores:
    errors = np.abs(answers.outputs - answers.truth.astype(float))
    stride = math.ceil(len(errors) / SHOWN_ROWS)
    columns = [
        ColumnScore(
            name=name,
            mae=float(errors[:, column].mean()),
            rmse=float(np.sqrt(np.mean(errors[:, column] ** 2))),
            largest_error=float(errors[:, column].max()),
            series=Series(
                true=rounded(answers.truth[::stride, column]),
                predicted=rounded(answers.outputs[::stride, column]),
            ),
        )
        for column, name in enumerate(names)
    ]
    return Scores(examples=len(errors), mae=float(errors.mean()), columns=columns)
