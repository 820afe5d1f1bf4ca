"""The command that makes an export from a few tries of each word."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from edgernn.cli.calls import call, kilobytes, table
from edgernn.cli.options import Json, Name, Target

if TYPE_CHECKING:  # a command loads only when it is run
    from edgernn.commands.enroll import Enrolled


def enroll(
    clips: Annotated[
        Path | None, Argument(help="A folder that has a folder of about three tries for each word.")
    ] = None,
    out: Annotated[Path, Option(help="The folder to write.")] = Path("export"),
    spare: Annotated[
        int | None, Option(metavar="N", help="Add labels with no word, for the device to enrol.")
    ] = None,
    allow_repeats: Annotated[
        bool, Option("--allow-repeats", help="Take a word that sounds as if it were said twice.")
    ] = False,
    target: Target = None,
    name: Name = None,
    as_json: Json = False,
) -> None:
    """Make a keyword spotter from a few tries of each word, in any language, with no training."""
    call("enroll", locals(), _enrolled)


def _enrolled(report: "Enrolled") -> str:
    rows = [(word.label, word.tries, f"{word.threshold:.2f}") for word in report.words]
    spares = [(label, 0, None) for label in report.spare_labels]
    return (
        f"{table([('word', 'tries', 'threshold'), *rows, *spares])}\nWrote {report.out}: about "
        f"{kilobytes(report.flash_bytes)} of flash and {kilobytes(report.ram_bytes)} of RAM."
    )
