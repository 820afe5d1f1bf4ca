"""Recurrent networks for microcontrollers. Each function here is the command of the same name."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from edgernn.errors import CheckError, EdgernnError, InputError, ToolError

if TYPE_CHECKING:
    from edgernn.commands.bench import bench
    from edgernn.commands.compare import compare
    from edgernn.commands.devices import devices
    from edgernn.commands.download import download
    from edgernn.commands.enroll import enroll
    from edgernn.commands.evaluate import evaluate
    from edgernn.commands.export import export
    from edgernn.commands.flash import flash
    from edgernn.commands.record import record
    from edgernn.commands.report import report
    from edgernn.commands.run import run
    from edgernn.commands.spot import spot
    from edgernn.commands.train import train
    from edgernn.commands.update import update
    from edgernn.commands.verify import verify

__version__ = "0.1.0"

__all__ = [
    "CheckError",
    "EdgernnError",
    "InputError",
    "ToolError",
    "bench",
    "compare",
    "devices",
    "download",
    "enroll",
    "evaluate",
    "export",
    "flash",
    "record",
    "report",
    "run",
    "spot",
    "train",
    "update",
    "verify",
]


def __getattr__(name: str) -> Any:
    """Commands load on first use, so that importing the graph types brings in nothing else."""
    if name not in __all__:
        raise AttributeError(f"module 'edgernn' has no attribute {name!r}")
    return getattr(import_module(f"edgernn.commands.{name}"), name)
