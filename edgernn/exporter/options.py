"""The options of an export: those that were given, else the folder's own, else the defaults."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, Literal

import numpy as np

from edgernn.errors import InputError
from edgernn.exporter.names import check_name
from edgernn.formats.manifest import OptionsEntry
from edgernn.messages import note
from firmware_export.kernels import TARGETS

# These name a model's inputs, and so may not suit the next model that goes into a folder.
WIRING = ("feedback", "set", "state")


@dataclass(frozen=True)
class Options:
    target: str = "cortex-m"
    io: Literal["int16", "int8"] = "int16"
    name: str = "net"
    tolerance: float = 5  # percent
    gate: bool = False
    updatable: bool = False
    feedback: str | None = None
    set: Mapping[str, Any] = field(default_factory=dict)
    state: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.target not in TARGETS:
            choices = ", ".join(TARGETS)
            raise InputError(f"There is no target {self.target!r}. Choose from {choices}.")
        if self.io not in ("int16", "int8"):
            raise InputError(f"--io must be int16 or int8, not {self.io!r}.")
        if not isinstance(self.tolerance, int | float) or not 0 < self.tolerance < np.inf:
            raise InputError(f"--tolerance must be a percentage above 0, not {self.tolerance!r}.")
        check_name(self.name)

    def entry(self, has_calibration: bool) -> OptionsEntry:
        return OptionsEntry(
            tolerance=float(self.tolerance),
            feedback=self.feedback,
            set={name: np.asarray(value).tolist() for name, value in self.set.items()},
            state=dict(self.state),
            calibration=has_calibration,
            updatable=self.updatable,
        )


def held_options(manifest: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """Those of the folder's last export that are not defaults, and that were not given anew."""
    stated = {**manifest, **(manifest.get("audio") or {}), **(manifest.get("options") or {})}
    defaults = Options()
    return {
        option.name: stated[option.name]
        for option in fields(Options)
        if option.name in stated.keys() - given.keys()
        and stated[option.name] != getattr(defaults, option.name)
    }


def note_held(folder: Path, held: Mapping[str, Any]) -> None:
    if held:
        note(f"Keeping the options of the last export into {folder}: {as_typed(held)}")


def as_typed(options: Mapping[str, Any]) -> str:
    """As on a command line."""
    words = []
    for option, value in options.items():
        if isinstance(value, Mapping):
            words += [f"--{option} {name}={item}" for name, item in value.items()]
        else:
            words.append(f"--{option}" if value is True else f"--{option} {value}")
    return " ".join(words)
