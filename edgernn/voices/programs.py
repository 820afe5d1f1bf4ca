"""Run a speech engine as a program. What it is to say never stands on its command line."""

import shutil
import subprocess
from pathlib import Path
from typing import IO

import numpy as np
import soundfile

from edgernn.errors import ToolError

TIME_LIMIT = 300  # seconds


def run_engine(program: str, *options: str, text: str = "") -> bytes:
    """The program's standard output, given `text` as its standard input."""
    path = shutil.which(program)
    if path is None:
        raise ToolError(f"{program} was not found. Install it (Debian: apt install {program}).")
    try:
        done = subprocess.run(
            [path, *options], input=text.encode(), capture_output=True, timeout=TIME_LIMIT
        )
    except (subprocess.TimeoutExpired, OSError) as error:
        raise ToolError(f"{program} failed: {error}") from error
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip() or f"exit status {done.returncode}"
        raise ToolError(f"{program} failed: {said.splitlines()[-1]}")
    return done.stdout


def sound_from(program: str, wav: Path | IO[bytes]) -> tuple[np.ndarray, int]:
    """The float samples that the program wrote, and their rate in Hz."""
    try:
        return soundfile.read(wav, dtype="float32")
    except soundfile.LibsndfileError as error:
        raise ToolError(f"{program} failed: it wrote no WAV.") from error
