"""The options of a classifier."""

from collections.abc import Sequence
from dataclasses import dataclass

from edgernn.formats.options import option
from edgernn.tasks.sequences.settings import WindowSettings

MOVEMENT = "Classifying movement"


@dataclass(frozen=True, kw_only=True)
class ClassifySettings(WindowSettings):
    """Turning, mirroring or scaling a movement keeps its label, but would change a value."""

    job = "classifying tables or arrays"

    rotate: str | None = option(
        "Vary x, y, z columns by turning them about this axis.",
        MOVEMENT,
        choices=("x", "y", "z", "any", "none"),
        not_with="carry_state",
    )
    mirror: str | Sequence[str] | None = option(
        "Columns that change sign on the body's other side.",
        MOVEMENT,
        metavar="A,B,C",
        not_with="carry_state",
    )
    vigour: float | None = option(
        "Vary the size and pace of movement by this share, such as 0.3.",
        MOVEMENT,
        metavar="SHARE",
        limits=(0, 1),
        not_with="carry_state",
    )
