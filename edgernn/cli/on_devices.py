"""The commands that work with boards and emulators."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from edgernn.cli.calls import call, table
from edgernn.cli.options import (
    Baud,
    Device,
    Export,
    Json,
    MaxFlash,
    MaxInstructions,
    MaxRam,
    Port,
    Timeout,
    Weights,
)

if TYPE_CHECKING:  # a command loads only when it is run
    from edgernn.commands.bench import Benchmark
    from edgernn.commands.devices import Inventory
    from edgernn.commands.record import Recorded
    from edgernn.commands.record_audio import RecordedClips
    from edgernn.commands.verify import Verdict


def verify(
    export: Export,
    weights: Weights = None,
    device: Device = None,
    port: Port = None,
    baud: Baud = None,
    timeout: Timeout = None,
    inputs: Annotated[str | None, Option(help="Your own inputs, or a saved mismatch.")] = None,
    as_json: Json = False,
) -> None:
    """Compare a device with the numpy reference, bit for bit.

    The default device emulates the core of the export's target, or else is qemu-m4.
    """
    if not call("verify", locals(), _verdict).passed:
        raise Exit(1)


def _verdict(verdict: "Verdict") -> str:
    if verdict.mismatch:
        return verdict.mismatch.description
    others = {
        "the .tflite": verdict.tflite_values,
        "the float conversions": verdict.converted_values,
    }
    checked = " and ".join(what for what, values in others.items() if values)
    return (
        f"{verdict.device} matches the reference bit for bit: {verdict.device_values:,} values in "
        f"{verdict.steps:,} steps of {verdict.sequences:,} sequences."
    ) + (f" Also checked: {checked}." if checked else "")


def bench(
    export: Export,
    device: Device = None,
    clock: Annotated[float | None, Option(help="The core's clock in MHz, to get times.")] = None,
    rate: Annotated[
        float | None, Option(help="With a clock: steps in a second, for the real-time share.")
    ] = None,
    flash_of: Annotated[
        str | None, Option(help="Estimate cycles with this board's flash wait states.")
    ] = None,
    wait_states: Annotated[
        int | None, Option(help="Estimate cycles with this many for each read of flash.")
    ] = None,
    max_flash: MaxFlash = None,
    max_ram: MaxRam = None,
    max_instructions: MaxInstructions = None,
    port: Port = None,
    baud: Baud = None,
    timeout: Timeout = None,
    as_json: Json = False,
) -> None:
    """Count instructions, estimate cycles, and measure flash and RAM."""
    call("bench", locals(), _costs)


def _costs(report: "Benchmark") -> str:
    figures = [
        (key.replace("_", " "), value)
        for key, value in report.items()
        if type(value) in (int, float)
    ]
    place = f"{report.device}, emulated" if report.emulated else report.device
    lines = [f"On {place}:", table(figures)]
    if layers := report.layers:
        header = ["layer", "instructions per step", "estimated cycles per step"]
        lines += ["", table([header, *(list(layer.values()) for layer in layers)])]
    return "\n".join(lines)


def devices(as_json: Json = False) -> None:
    """List boards, serial ports and missing tools."""
    call("devices", locals(), _inventory)


def _inventory(report: "Inventory") -> str:
    boards = [
        (b.name, b.kind, b.flash_kb or None, b.ram_kb or None, b.description) for b in report.boards
    ]
    ports = [f"Port {port.port}: {port.description}" for port in report.ports]
    return "\n".join(
        [
            table([("device", "kind", "flash KB", "RAM KB", ""), *boards]),
            "",
            *(ports or ["No serial port was found."]),
            *(f"{tool.tool} is missing. {tool.cure}" for tool in report.missing_tools),
        ]
    )


def flash(
    export: Export,
    device: Annotated[str, Option(help="A real board from `edgernn devices`, or your own folder.")],
    probe: Annotated[str | None, Option(help="The debug probe's id, if there are several.")] = None,
    also: Annotated[
        list[Path] | None, Option(metavar="EXPORT", help="Another model for the same firmware.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Build the test firmware, and write it to a board with pyOCD."""
    call("flash", locals(), lambda r: f"Wrote {r.image_bytes:,} bytes to {r.device}.")


def record(
    port: Annotated[
        str, Option(help="The board's serial port or any pyserial URL; - for piped audio.")
    ],
    label: Annotated[str, Option(help="What is being recorded, such as punch.")],
    out: Annotated[Path, Option(help="The folder that gets a folder for each label.")] = Path(
        "recordings"
    ),
    baud: Baud = None,
    seconds: Annotated[float | None, Option(help="Stop after this long.")] = None,
    rows: Annotated[int | None, Option(help="Stop after this many rows.")] = None,
    columns: Annotated[
        str | None, Option(metavar="A,B,C", help="Names for the values.  [default: the board's]")
    ] = None,
    speaker: Annotated[str | None, Option(help="Who is speaking, to name audio clips.")] = None,
    as_json: Json = False,
) -> None:
    """Save a board's lines, or piped speech, to train or enrol with. Ctrl-C ends it."""
    call("record", locals(), _recorded)


def _recorded(report: "Recorded | RecordedClips") -> str:
    from edgernn.commands.record_audio import RecordedClips

    if isinstance(report, RecordedClips):
        clips = "1 clip" if len(report.clips) == 1 else f"{len(report.clips):,} clips"
        return f"Wrote {clips} of {report.speaker} in {report.out}."
    rate = f", {report.rate:.1f} a second" if report.rate else ""
    skipped = f" Other lines left out: {report.skipped_lines:,}." if report.skipped_lines else ""
    return f"Wrote {report.out}: {report.rows:,} rows of {report.columns} columns{rate}.{skipped}"
