"""What a task tells `guess`."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class LearningGoal:
    """What is to be learnt. With nothing set, it is labels."""

    forecast: str | None = None  # a column,
    horizon: int = 0  # and how many rows ahead
    estimates: list[str] = field(default_factory=list)  # columns, at every row
    remaining: int | None = None  # the rows until each recording ends, up to this many
    is_normal_running: bool = False  # there are no answers
    carry_state: bool = False

    @property
    def is_labels(self) -> bool:
        return not (self.forecast or self.estimates or self.remaining or self.is_normal_running)
