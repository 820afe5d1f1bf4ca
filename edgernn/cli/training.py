"""The commands that start from data."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from edgernn.cli.calls import call, kilobytes, score, table
from edgernn.cli.options import Device, Json

if TYPE_CHECKING:  # a command loads only when it is run
    from edgernn.commands.compare import Comparison
    from edgernn.commands.train import Training

DATA_HELP = "A folder of audio or CSV files for each label, a table, or a .npz file."
Out = Annotated[Path, Option(help="The .keras file to write.")]
Units = Annotated[
    int | None, Option(help="In each recurrent layer.  [default: 48; audio: by --size]")
]
Layers = Annotated[int, Option(help="Recurrent layers, stacked with dropout.")]
Epochs = Annotated[
    int | None, Option(help="How long to train.  [default: 30; audio: 20; one phrase: 10]")
]
Seed = Annotated[int, Option(help="For the weights, the batches and the augmentation.")]
Keywords = Annotated[
    str | None, Option(help="Audio: the words to spot, as a,b,c. Other words are 'unknown'.")
]
Background = Annotated[Path | None, Option(help="Audio: a folder of other speech and noise.")]
Size = Annotated[str | None, Option(help="Audio: small, medium or large.  [default: medium]")]
FalseAccepts = Annotated[
    float | None,
    Option(help="Audio: set the thresholds for so many an hour.  [default: 1 for each keyword]"),
]
Forecast = Annotated[str | None, Option(help="Tables: the column to forecast.")]
Predict = Annotated[
    str | None, Option(help="Tables: the columns to estimate at every row from the others, as a,b.")
]
Anomaly = Annotated[
    bool, Option("--anomaly", help="Tables: learn this as normal running, to raise an alarm.")
]
Horizon = Annotated[int | None, Option(help="Tables: rows to forecast.  [default: 1]")]
Window = Annotated[int | None, Option(help="Tables: rows that the model sees.  [default: 64]")]
Columns = Annotated[str | None, Option(help="Tables: the input columns, as a,b,c.  [default: all]")]
Label = Annotated[str | None, Option(help="Tables: the column with each row's label.")]
Order = Annotated[
    str | None, Option(help="Tables: oldest-first or newest-first, where no column shows which.")
]
Decimal = Annotated[str | None, Option(help='Tables: "." or ",". The other marks thousands.')]
Layout = Annotated[
    str | None, Option(help="Tables: rows, for a moment in each; or lines, for a sequence in each.")
]
Filters = Annotated[
    int | None, Option(help="In each causal convolution before the cell; 0 for none.")
]
Augment = Annotated[
    float | None, Option(help="Tables: how much to vary sequences; 0 for not at all.")
]
Rotate = Annotated[
    str | None,
    Option(help="Tables: vary x, y, z columns by turning them about x, y, z, any or none."),
]
Mirror = Annotated[
    str | None, Option(help="Tables: columns that change sign on the body's other side, as a,b,c.")
]
Vigour = Annotated[
    float | None, Option(help="Tables: vary the size and pace of movement, by 0.3, say.")
]
Average = Annotated[
    bool | None,
    Option("--average/--last", help="Classify from the mean of all steps, or from the last."),
]
Decoder = Annotated[
    bool, Option("--decoder", help="Forecast with a decoder that feeds on its own output.")
]
Bidirectional = Annotated[
    bool, Option("--bidirectional", help="Read both ways. Such a model cannot stream.")
]
LayerNorm = Annotated[bool, Option("--layer-norm", help="Normalize each recurrent layer's output.")]
CarryState = Annotated[
    bool, Option("--carry-state", help="Tables: train to run on and on, without a reset.")
]


def train(
    data: Annotated[Path | None, Argument(help=f"{DATA_HELP} Optional with --say.")] = None,
    say: Annotated[
        list[str] | None, Option(help="A phrase to spot, which voices synthesize. Repeat for more.")
    ] = None,
    not_: Annotated[
        list[str] | None, Option("--not", help="With --say: a phrase that must not fire.")
    ] = None,
    voices: Annotated[
        str | None, Option(help="With --say: engines, voices or folders, as a,b.  [default: all]")
    ] = None,
    listen: Annotated[
        Path | None, Option(help="With --say: a folder for a few clips.  [default: OUT_clips]")
    ] = None,
    cell: Annotated[str, Option(help="gru, lstm or rnn.")] = "gru",
    units: Units = None,
    layers: Layers = 1,
    epochs: Epochs = None,
    seed: Seed = 0,
    out: Out = Path("model.keras"),
    keywords: Keywords = None,
    background: Background = None,
    size: Size = None,
    false_accepts: FalseAccepts = None,
    calibration: Annotated[
        Path | None,
        Option(help="Audio: clips that set the formats, not the training clips."),
    ] = None,
    forecast: Forecast = None,
    predict: Predict = None,
    anomaly: Anomaly = False,
    horizon: Horizon = None,
    window: Window = None,
    columns: Columns = None,
    label: Label = None,
    order: Order = None,
    decimal: Decimal = None,
    layout: Layout = None,
    filters: Filters = None,
    augment: Augment = None,
    rotate: Rotate = None,
    mirror: Mirror = None,
    vigour: Vigour = None,
    average: Average = None,
    decoder: Decoder = False,
    bidirectional: Bidirectional = False,
    layer_norm: LayerNorm = False,
    carry_state: CarryState = False,
    as_json: Json = False,
) -> None:
    """Train a recurrent network on audio, typed phrases, tables or arrays."""
    call("train", locals(), _trained)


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
            *(own.label, f"{own.threshold:.4f}", own.clips),
            f"{own.misses / own.clips:.1%}" if own.clips else None,
            own.false_accepts_per_hour,
        )
        for own in report.thresholds
    ]
    return f"{table([header, *rows])}\n{wrote}"


def compare(
    data: Annotated[Path, Argument(help=DATA_HELP)],
    device: Device = None,
    max_flash: Annotated[float | None, Option(help="A budget, in KB.")] = None,
    max_ram: Annotated[float | None, Option(help="A budget, in KB.")] = None,
    max_instructions: Annotated[int | None, Option(help="A budget for each step.")] = None,
    units: Annotated[int | None, Option(help="In each layer; with a budget, at most.")] = None,
    layers: Layers = 1,
    epochs: Epochs = None,
    seed: Seed = 0,
    out: Annotated[
        Path | None, Option(help="Save the best here.  [default with a budget: model.keras]")
    ] = None,
    keywords: Keywords = None,
    background: Background = None,
    size: Size = None,
    false_accepts: FalseAccepts = None,
    forecast: Forecast = None,
    predict: Predict = None,
    horizon: Horizon = None,
    window: Window = None,
    columns: Columns = None,
    label: Label = None,
    order: Order = None,
    decimal: Decimal = None,
    layout: Layout = None,
    filters: Filters = None,
    augment: Augment = None,
    rotate: Rotate = None,
    mirror: Mirror = None,
    vigour: Vigour = None,
    average: Average = None,
    decoder: Decoder = False,
    bidirectional: Bidirectional = False,
    layer_norm: LayerNorm = False,
    carry_state: CarryState = False,
    as_json: Json = False,
) -> None:
    """Train an RNN, a GRU and an LSTM on one split, and show what each scores and costs."""
    call("compare", locals(), _comparison)


def _comparison(report: "Comparison") -> str:
    metric = report.metric
    header = ("cell", "units", "parameters", f"float {metric}", f"int8 {metric}", "flash", "RAM")
    rows = [
        (
            *(row.cell, row.units, row.parameters),
            *(score(metric, row[key]) for key in (f"float_{metric}", metric)),
            *(kilobytes(row.flash_bytes), kilobytes(row.ram_bytes)),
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
