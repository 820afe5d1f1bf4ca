"""The commands that make an export and run it on this computer."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from edgernn.cli.calls import call, kilobytes, score, table
from edgernn.cli.options import (
    Baud,
    Device,
    Export,
    Json,
    MaxFlash,
    MaxInstructions,
    MaxRam,
    Name,
    Port,
    Target,
    Timeout,
    Weights,
)
from edgernn.errors import InputError

if TYPE_CHECKING:  # a command loads only when it is run
    from edgernn.commands.export import Exported
    from edgernn.commands.run import Outputs
    from edgernn.commands.spot import Heard, Keyword, RowEvent, Seen
    from edgernn.commands.update import Updated
    from edgernn.tasks.keywords.stream_errors import StreamErrors
    from edgernn.tasks.task import Evaluation

JUDGES = {
    "keras": "Keras",
    "onnxruntime": "onnxruntime",
    "litert": "LiteRT",
    "expected": "the expected outputs",
}

Targets = Annotated[Path | None, Option(help="A .npy file of the right answers for a .npy DATA.")]


def export(
    model: Annotated[Path, Argument(help="A .keras, .h5, .onnx or .tflite file.")] = Path(
        "model.keras"
    ),
    target: Target = None,
    calibration: Annotated[
        Path | None, Option(help="Typical inputs. A model from `edgernn train` needs none.")
    ] = None,
    expected: Annotated[
        Path | None,
        Option(help="The model's own outputs on the calibration data, to hold the export to."),
    ] = None,
    front_end: Annotated[
        Path | None,
        Option(
            metavar="FILE.toml",
            help="How audio becomes the model's input. --calibration may then be audio.",
        ),
    ] = None,
    io: Annotated[
        str | None, Option(help="The type of inputs and outputs: int16 (default) or int8.")
    ] = None,
    name: Name = None,
    out: Annotated[Path, Option(help="The folder to write.")] = Path("export"),
    tolerance: Annotated[
        float | None,
        Option(metavar="PERCENT", help="Fail beyond this distance from float; 5 by default."),
    ] = None,
    feedback: Annotated[
        str | None, Option(help="A decoder's input that, on the device, is its previous output.")
    ] = None,
    set: Annotated[
        list[str] | None, Option(metavar="INPUT=VALUE", help="Fix an input, as in sr=16000.")
    ] = None,
    state: Annotated[
        list[str] | None,
        Option(metavar="INPUT=OUTPUT", help="An output that is handed back as an input."),
    ] = None,
    gate: Annotated[
        bool | None, Option(help="A keyword model: rest the network while all is quiet.")
    ] = None,
    updatable: Annotated[
        bool | None, Option(help="Let the firmware take new weights from `edgernn update`.")
    ] = None,
    max_flash: MaxFlash = None,
    max_ram: MaxRam = None,
    max_instructions: MaxInstructions = None,
    as_json: Json = False,
) -> None:
    """Quantize a model to int8, and write it as a .tflite and a C library.

    An option that you leave out is as in the last export into that folder. Limits are not kept.
    """
    call(
        "export",
        locals() | {"set": _by_name("--set", set), "state": _by_name("--state", state)},
        _exported,
    )


def _by_name(option: str, items: list[str] | None) -> dict[str, str] | None:
    named: dict[str, str] = {}
    for item in items or []:
        name, _, value = item.partition("=")
        if not name or not value or name in named:
            raise InputError(f"{option} takes NAME=VALUE, once for each name, not {item!r}.")
        named[name] = value
    return named or None


def _exported(report: "Exported") -> str:
    distance = f"{report.distance_from_float:.2%}"
    if report.stateful:
        distance += " as a stream"
    elif report.distance_on_stream is not None:
        distance += f", and {report.distance_on_stream:.2%} with no reset"
    if judges := [JUDGES[check] for check in report.checked_against]:
        checked = f"The float model was checked against {' and '.join(judges)}."
    else:
        checked = (
            "No check against the model's own runtime could be made. For one, give --expected "
            "its outputs on the calibration data."
        )
    return (
        f"Wrote {report.out}: about {kilobytes(report.flash_bytes)} of flash and "
        f"{kilobytes(report.ram_bytes)} of RAM; distance from float {distance}.\n{checked}"
    )


def update(
    export: Annotated[Path, Argument(metavar="EXPORT", help="From `edgernn export --updatable`.")],
    model: Annotated[Path, Argument(metavar="NEW_MODEL", help="Retrained, with the same shape.")],
    out: Annotated[Path, Option(help="The file to write.")] = Path("new.weights"),
    calibration: Annotated[
        Path | None, Option(help="Typical inputs. A model from `edgernn train` needs none.")
    ] = None,
    expected: Annotated[
        Path | None, Option(help="The model's own outputs on the calibration data.")
    ] = None,
    target: Annotated[
        str | None, Option(help="Serve one core alone, such as cortex-m4, in a smaller file.")
    ] = None,
    tolerance: Annotated[
        float | None,
        Option(metavar="PERCENT", help="Fail beyond this distance; the export's by default."),
    ] = None,
    same_units: Annotated[
        bool, Option("--same-units", help="Its data has other ranges, but the export's units.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Write a retrained model's weights for the firmware of an export made with --updatable."""
    call("update", locals(), _updated)


def _updated(report: "Updated") -> str:
    sizes = report.bytes_by_target
    text = (
        f"Wrote {report.out}: {kilobytes(report.size_bytes)}, with the id {report.weights_id}; "
        f"distance from float {report.distance_from_float:.2%}."
    )
    if len(sizes) == 1:
        return text
    smaller = ", ".join(f"{target} {kilobytes(size)}" for target, size in sorted(sizes.items()))
    return f"{text}\nIt serves several cores. With --target it takes less: {smaller}."


def run(
    export: Export,
    inputs: Annotated[
        Path, Argument(help="A .npy or .npz file, audio, or data as it was trained on.")
    ],
    weights: Weights = None,
    engine: Annotated[
        str | None, Option(help="reference (default), float, litert or tflm.")
    ] = None,
    device: Device = None,
    port: Port = None,
    baud: Baud = None,
    timeout: Timeout = None,
    raw: Annotated[bool, Option("--raw", help="Give the integers themselves.")] = False,
    stream: Annotated[
        bool | None,
        Option(help="A stateful model: carry the state through all sequences, or reset for each."),
    ] = None,
    out: Annotated[
        Path | None,
        Option(
            help="Save as .csv, as .npy, or as .npz for several outputs. A denoiser writes a .wav "
            "or .flac file, or a folder."
        ),
    ] = None,
    as_json: Json = False,
) -> None:
    """Run an export on inputs, and print the outputs as CSV. A denoiser cleans audio files."""
    call("run", locals(), lambda report: f"Wrote {out}." if out else _outputs(report))


def _outputs(report: "Outputs") -> str:
    from edgernn.data.output_files import csv_lines

    outputs = report.outputs
    named = outputs if isinstance(outputs, dict) else {report.output_names[0]: outputs}
    return "\n".join(csv_lines(named, report.lengths))


def evaluate(
    export: Export,
    data: Annotated[Path, Argument(help="Labelled data, laid out as for `edgernn train`.")],
    weights: Weights = None,
    targets: Targets = None,
    background: Annotated[
        Path | None,
        Option(
            metavar="PATH",
            help="Speech and noise, to count misses and false accepts on a stream; or tables that "
            "hold no event, to count false events.",
        ),
    ] = None,
    plot: Annotated[
        Path | None, Option(help="Draw misses against false accepts in this .png or .svg file.")
    ] = None,
    min_accuracy: Annotated[
        float | None, Option(metavar="PERCENT", help="Exit 1 if the int8 model scores under this.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Score the int8 model and its float original."""
    call("evaluate", locals(), _scores)


def _scores(report: "Evaluation") -> str:
    if report.si_sdr is not None:
        return _audio_scores(report)
    lines = [f"{report.examples:,} examples"]
    prefixes = ("",) if report.distance_from_float is None else ("", "float_")
    rows = [
        (key.replace("_", " "), *(score(metric, report[prefix + key]) for prefix in prefixes))
        for metric in ("accuracy", "mae")
        for key in (metric, f"keyword_{metric}", f"unknown_{metric}")
        if report.get(key) is not None
    ]
    lines += [table([("", "int8", "float")[: 1 + len(prefixes)], *rows])] if rows else []
    if report.columns:
        errors = [
            (c.name, *(f"{e:.4g}" for e in (c.mae, c.rmse, c.largest_error)))
            for c in report.columns
        ]
        lines += ["", table([("int8", "mae", "rmse", "largest error"), *errors]), ""]
    if report.agreement is not None:
        lines.append(f"The two give the same top class on {report.agreement:.2%}.")
    if report.distance_from_float is not None:
        lines.append(f"Distance from float: {report.distance_from_float:.2%}")
    if report.labels and report.confusion:
        counts = zip(report.labels, report.confusion, strict=True)
        header = ("true \\ int8", *report.labels)
        lines += ["", table([header, *((label, *row) for label, row in counts if any(row))])]
    if report.f1 is not None:
        lines.append(
            f"\nBy rows: F1 {report.f1:.3f}, with {report.false_alarm_rate:.1%} false alarms and "
            f"{report.missed_alarm_rate:.1%} missed."
        )
    if report.events:
        found = [(e.label, e.events, e.missed, e.false_events) for e in report.events]
        lines += ["", "As a stream:", table([("label", "events", "missed", "false"), *found])]
    if background := report.background:
        false = [(e.label, e.false_events, e.false_events_per_hour) for e in background.labels]
        title = f"In {background.minutes:g} min of background:"
        lines += ["", title, table([("label", "false events", "an hour"), *false])]
    if streams := getattr(report, "streams", None):
        lines += ["", _stream_errors(streams)]
    return "\n".join(lines)


def _audio_scores(report: "Evaluation") -> str:
    sides = {"noisy": "noisy_", "int8": "", "float": "float_"}
    sides = {side: prefix for side, prefix in sides.items() if f"{prefix}si_sdr" in report}
    rows = [
        (title, *(f"{report[prefix + key]:.{digits}f}" for prefix in sides.values()))
        for title, key, digits in (
            ("SI-SDR, dB", "si_sdr", 2),
            ("PESQ", "pesq", 3),
            ("STOI", "stoi", 3),
        )
        if key in report
    ]
    return f"{report.examples:,} pairs\n{table([('', *sides), *rows])}"


def _stream_errors(streams: "StreamErrors") -> str:
    header = ("keyword", "threshold", "clips", "missed", "false accepts", "an hour", "in noise")
    rows = [
        (
            k.label,
            k.threshold,
            k.clips,
            k.misses,
            k.false_accepts,
            k.false_accepts_per_hour,
            k.noise_false_accepts,
        )
        for k in streams.keywords
    ]
    return (
        f"Spliced into {streams.speech_minutes} min of speech, with no reset; "
        f"and on {streams.noise_minutes} min of noise alone:\n{table([header, *rows])}"
    )


def spot(
    export: Export,
    audio: Annotated[
        str,
        Argument(
            metavar="DATA",
            help="A table, an audio file, or - to pipe in a WAV or raw 16 kHz 16-bit mono.",
        ),
    ],
    weights: Weights = None,
    device: Device = None,
    port: Port = None,
    baud: Baud = None,
    timeout: Timeout = None,
    as_json: Json = False,
) -> None:
    """Print the keywords in audio or the events in a table, on the reference or a device."""
    parameters = locals() | {"on_detection": None if as_json else _print_detection}
    call("spot", parameters, _spotted)


def _spotted(report: "Heard | Seen") -> str:
    from edgernn.commands.spot import Heard

    if isinstance(report, Heard):  # its keywords have been printed as they came
        return "" if report.detections else "No keyword was heard."
    return "\n".join(map(_row_event, report.detections)) or f"No event in {report.rows:,} rows."


def _row_event(event: "RowEvent") -> str:
    facts = [f"{event.label} in {event.column}" if event.column else event.label]
    facts += [f"rows {event.row} to {event.end_row - 1}", f"score {event.score:.2f}"]
    facts += [f"of {event.group}"] if event.group else []
    band = " from {:g} to {:g} Hz".format(*event.band_hz) if event.band_hz else ""
    others = " and ".join((event.blamed or [])[1:])
    kind = f": {event.kind}{band}" + (f", also in {others}" if others else "")
    return ", ".join(facts) + (kind if event.kind else "")


def _print_detection(keyword: "Keyword") -> None:
    print(f"{keyword.label}, at {keyword.time:.2f} s, score {keyword.score:.2f}", flush=True)


def report(
    export: Export,
    data: Annotated[Path | None, Argument(help="Labelled data to score the export on.")] = None,
    targets: Targets = None,
    device: Device = None,
    out: Annotated[Path, Option(help="The page to write.")] = Path("report.html"),
    as_json: Json = False,
) -> None:
    """Write one HTML page on an export's accuracy, saturation, memory and cost."""
    call("report", locals(), lambda report: f"Wrote {report.out}.")
