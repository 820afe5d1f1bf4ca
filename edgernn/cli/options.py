"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Export = Annotated[
    Path, Argument(metavar="EXPORT", help="A folder that `edgernn export` or `enroll` wrote.")
]
Json = Annotated[bool, Option("--json", help="Print one JSON object.")]
Target = Annotated[
    str | None,
    Option(
        help="cortex-m (default), cortex-m0, cortex-m3, cortex-m4, cortex-m55, riscv32 or portable."
    ),
]
Name = Annotated[str | None, Option(help="The prefix of every C name; net by default.")]
Device = Annotated[
    str | None, Option(help="A name from `edgernn devices`, or the folder of your own board.")
]
Port = Annotated[str | None, Option(help="A real board's serial port, or any pyserial URL.")]
Baud = Annotated[int | None, Option(help="With --port: its speed.  [default: 115200]")]
Timeout = Annotated[float | None, Option(help="Seconds to wait for a reply.  [default: 10]")]
MaxFlash = Annotated[float | None, Option(metavar="KB", help="Exit 1 if it takes more flash.")]
MaxRam = Annotated[float | None, Option(metavar="KB", help="Exit 1 if it takes more RAM.")]
MaxInstructions = Annotated[
    int | None, Option(metavar="N", help="Exit 1 if a step, or the worst call, takes more.")
]
Weights = Annotated[
    Path | None, Option(help="A file from `edgernn update`, to use in place of the export's own.")
]
