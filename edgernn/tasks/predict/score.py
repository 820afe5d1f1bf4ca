"""Each estimated column scores in its own units."""

import numpy as np

from edgernn.data.answers import Answers
from edgernn.formats.scores import ColumnScore, Scores, Series

SHOWN_ROWS = 600  # evenly spaced, for plots


def score(answers: Answers, names: list[str]) -> Scores:
    errors = np.abs(answers.outputs - answers.truth.astype(float))
    shown = slice(None, None, -(-len(errors) // SHOWN_ROWS))

    def rounded(values: np.ndarray) -> list[float]:
        return [float(f"{value:.6g}") for value in values[shown]]

    columns = [
        ColumnScore(
            name=name,
            mae=float(own.mean()),
            rmse=float(np.sqrt(np.mean(own**2))),
            largest_error=float(own.max()),
            series=Series(true=rounded(true), predicted=rounded(given)),
        )
        for name, own, true, given in zip(
            names, errors.T, answers.truth.T, answers.outputs.T, strict=True
        )
    ]
    return Scores(examples=len(errors), mae=float(errors.mean()), columns=columns)
