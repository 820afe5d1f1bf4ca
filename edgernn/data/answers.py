"""A model's answers beside the right ones."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

Network = Callable[[np.ndarray], np.ndarray]  # a batch of inputs to outputs, as Keras gives them


@dataclass(frozen=True)
class Answers:
    outputs: np.ndarray  # a row for each example: a score for each label, or values
    truth: np.ndarray  # an index into the labels for each example, or a row of values
    labels: list[str]  # empty where the answers are values

    @property
    def classes(self) -> np.ndarray:
        return self.outputs.argmax(axis=1)


class Examination(Protocol):
    """Examples with their right answers, which any form of a model can be put through."""

    @property
    def rows(self) -> np.ndarray:
        """The inputs of all examples, end to end."""

    def answers(self, network: Network) -> Answers: ...
