"""Classes score by accuracy."""

import numpy as np

from edgernn.data.answers import Answers
from edgernn.formats.scores import Scores
from edgernn.tasks.task import BothAnswers, Evaluation


def score(answers: Answers) -> Scores:
    count, labels = len(answers.truth), answers.labels
    confusion = np.zeros((len(labels), len(labels)), int)
    np.add.at(confusion, (answers.truth, answers.classes), 1)
    accuracy = float(np.trace(confusion) / count)
    return Scores(examples=count, accuracy=accuracy, labels=labels, confusion=confusion.tolist())


def judge(answers: Answers) -> tuple[Scores, float]:
    """Confidence counts towards the merit, since a few examples often tie on accuracy."""
    scores = score(answers)
    confidence = answers.outputs[np.arange(len(answers.truth)), answers.truth]
    return scores, scores.score + float(confidence.mean())


def evaluation(answers: BothAnswers) -> Evaluation:
    return Evaluation(
        **score(answers.int8),
        float_accuracy=score(answers.original).accuracy,
        agreement=float(np.mean(answers.int8.classes == answers.original.classes)),
        distance_from_float=answers.distance,
        clipped=answers.clipped,
    )
