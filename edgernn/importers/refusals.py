"""How an importer says that it cannot follow a model, and names the user's layer."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol

from edgernn.errors import InputError

# What code raises when it meets a file that its author did not foresee.
MISTAKES = (LookupError, ValueError, TypeError, AttributeError, ArithmeticError, RuntimeError)
USUAL_WAY = (
    "Write it with what docs/models.md lists, or cut it off and compute it in your firmware."
)


class Unsupported(Exception):
    """edgernn cannot follow the current layer.

    `problem` follows the layer's name, as in "is a dilated pooling". `way` is a sentence that says
    what would work.
    """

    def __init__(self, problem: str, way: str = USUAL_WAY) -> None:
        super().__init__(f"{problem}. {way}")


class Refusal(InputError):
    """A known limit. It rules out one way to read a model, so another way may still be tried."""


class AtLayer(Protocol):
    layer: str


@contextmanager
def blaming(work: AtLayer) -> Iterator[None]:
    """Turn a failure into an error that names the layer at which the work stands.

    Only Unsupported becomes a Refusal. Any other failure ends the export.
    """
    try:
        yield
    except Unsupported as problem:
        raise Refusal(f"Layer {work.layer!r} {problem}") from None
    except MISTAKES as error:
        raise InputError(
            f"edgernn failed on layer {work.layer!r} ({type(error).__name__}: {error}). If "
            "the model runs in its framework, the fault is edgernn's: please report it, "
            "and meanwhile write that layer another way."
        ) from error


def refuse(problems: list[str]) -> None:
    """Names every problem at once, if there are any."""
    if problems:
        raise InputError(
            "The model cannot be exported:\n  "
            + "\n  ".join(dict.fromkeys(problems))
            + "\nReplace each with layers listed in docs/models.md, or cut it off and compute it "
            "in your firmware."
        )
