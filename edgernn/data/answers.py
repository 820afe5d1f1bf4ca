"""A model's answers beside the right ones: classes score by accuracy, values by absolute error."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

SHOWN_VALUES = 300  # of a series, for plots

Network = Callable[[np.ndarray], np.ndarray]  # a batch of inputs to outputs, as Keras gives them


@dataclass(frozen=True)
class Answers:
    outputs: np.ndarray  # a row for each example: a score for each label, or values
    truth: np.ndarray  # an index into the labels for each example, or a row of values
    labels: list[str]  # empty where the answers are values

    @property
    def classes(self) -> np.ndarray:
        return self.outputs.argmax(axis=1)

    def score(self) -> dict[str, Any]:
        if self.labels:
            confusion = np.zeros((len(self.labels), len(self.labels)), int)
            np.add.at(confusion, (self.truth, self.classes), 1)
            return {
                "examples": len(self.truth),
                "accuracy": float(np.trace(confusion) / len(self.truth)),
                "labels": self.labels,
                "confusion": confusion.tolist(),  # a row for each true label
            }
        shown = {"true": self.truth, "predicted": self.outputs}
        return {
            "examples": len(self.truth),
            "mae": -self.merit(),
            # The last value is the one furthest ahead, and so the hardest.
            "series": {
                k: [float(f"{v:.6g}") for v in a[:SHOWN_VALUES, -1]] for k, a in shown.items()
            },
        }

    def merit(self) -> float:
        """Higher is better. Confidence counts too, since a few examples often tie on accuracy."""
        if not self.labels:
            return -float(np.mean(np.abs(self.outputs - self.truth), dtype=np.float64))
        confidence = self.outputs[np.arange(len(self.truth)), self.truth]
        return float(np.mean(self.classes == self.truth) + confidence.mean())


class Examination(Protocol):
    """Examples with their right answers, which any form of a model can be put through."""

    def answers(self, network: Network) -> Answers: ...


def metric_of(scores: dict[str, Any]) -> str:
    return "accuracy" if "accuracy" in scores else "mae"
