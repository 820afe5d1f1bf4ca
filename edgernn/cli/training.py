"""The commands that start from data."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from edgernn.cli.calls import call, kilobytes, score, table
from edgernn.cli.declared import with_options
from edgernn.cli.options import Device, Json
from edgernn.tasks.settings import COMPARE_OPTIONS, TRAIN_OPTIONS

if TYPE_CHECKING:  # a command loads only when it is run
    from edgernn.commands.compare import Comparison
    from edgernn.commands.train import Training

DATA_HELP = "A folder of audio or CSV files for each label, a table, or a .npz file."


@with_options(TRAIN_OPTIONS.values())
def train(
    data: Annotated[
        Path | None, Argument(help=f"{DATA_HELP} Optional with --say or --denoise.")
    ] = None,
    out: Annotated[Path, Option(help="The .keras file to write.")] = Path("model.keras"),
    as_json: Json = False,
    **options: Any,
) -> None:
    """Train a recurrent network on audio, typed phrases, tables or arrays.

    Audio trains a keyword spotter, or with --denoise a noise suppressor. A table trains a
    classifier, unless --forecast, --predict, --remaining or --anomaly asks for another job. It is
    an error to give an option that the job has no use for.
    """
    call("train", {"data": data, "out": out, "as_json": as_json, **options}, _trained)


def _trained(report: "Training") -> str:
    metric = report.metric
    wrote = (
        f"Wrote {report.out}: {report.parameters:,} parameters, validation {metric} "
        f"{score(metric, report[f'validation_{metric}'])}."
    )
    if not report.thresholds:
        return wrote
    header = ("keyword", "threshold", "validation clips", "missed", "false accepts an hour")
    rows = [
        (
            keyword.label,
            f"{keyword.threshold:.4f}",
            keyword.clips,
            f"{keyword.misses / keyword.clips:.1%}" if keyword.clips else None,
            keyword.false_accepts_per_hour,
        )
        for keyword in report.thresholds
    ]
    return f"{table([header, *rows])}\n{wrote}"


@with_options(COMPARE_OPTIONS.values())
def compare(
    data: Annotated[Path, Argument(help=DATA_HELP)],
    device: Device = None,
    max_flash: Annotated[float | None, Option(help="A budget, in KB.")] = None,
    max_ram: Annotated[float | None, Option(help="A budget, in KB.")] = None,
    max_instructions: Annotated[int | None, Option(help="A budget for each step.")] = None,
    out: Annotated[
        Path | None, Option(help="Save the best here.  [default with a budget: model.keras]")
    ] = None,
    as_json: Json = False,
    **options: Any,
) -> None:
    """Train an RNN, a GRU and an LSTM on one split, and show what each scores and costs.

    With a budget, each is the largest that fits, up to --units or 128.
    """
    budget = {"max_flash": max_flash, "max_ram": max_ram, "max_instructions": max_instructions}
    named = {"data": data, "device": device, "out": out, "as_json": as_json}
    call("compare", named | budget | options, _comparison)


def _comparison(report: "Comparison") -> str:
    metric = report.metric
    header = ("cell", "units", "parameters", f"float {metric}", f"int8 {metric}", "flash", "RAM")
    rows = [
        (
            row.cell,
            row.units,
            row.parameters,
            score(metric, row[f"float_{metric}"]),
            score(metric, row[metric]),
            kilobytes(row.flash_bytes),
            kilobytes(row.ram_bytes),
            row.instructions_per_step,
        )
        for row in report.models
    ]
    saved = f" It is saved as {report.out}." if report.out else ""
    return (
        table([(*header, "instructions a step"), *rows])
        + f"\nScores are on validation data, and costs on the emulated {report.device}. "
        + f"The best is the {report.best}.{saved}"
    )


def download(
    name: Annotated[str, Argument(help="The data set: speech-commands or background-speech.")],
    out: Annotated[Path | None, Option(help="The folder to unpack it as.")] = None,
    url: Annotated[
        str | None, Option(help="A mirror of the archive, or of OpenSLR's resources folder.")
    ] = None,
    sha256: Annotated[str | None, Option(help="The checksum of another archive.")] = None,
    as_json: Json = False,
) -> None:
    """Fetch a public data set, and check it."""
    call("download", locals(), lambda r: f"Unpacked {r.files:,} files in {r.out}.")
