"""The outside programs that edgernn runs, and what to say when one is missing or fails."""

import shutil
import subprocess
import sysconfig
from pathlib import Path

from edgernn.errors import ToolError

CROSS_COMPILER, EMULATOR, NATIVE_COMPILER, FLASHER = (
    "arm-none-eabi-gcc",
    "qemu-system-arm",
    "cc",
    "pyocd",
)
TIME_LIMIT = 600  # seconds

_TOOLCHAIN = (
    "Install the Arm GNU toolchain (Debian: apt install gcc-arm-none-eabi "
    "libnewlib-arm-none-eabi), or use --device host."
)
CURES = {
    EMULATOR: "Install QEMU (Debian: apt install qemu-system-arm), or use --device host.",
    NATIVE_COMPILER: "Install a C compiler (Debian: apt install gcc).",
    FLASHER: "Install edgernn with its `flash` extra, or: pip install pyocd",
}


def locate(tool: str) -> str | None:
    """On the PATH, or, for one that pip installs, beside this Python."""
    return shutil.which(tool) or shutil.which(tool, path=sysconfig.get_path("scripts"))


def require(tool: str) -> str:
    path = locate(tool)
    if path is None:
        raise ToolError(f"{tool} was not found. {CURES.get(tool, _TOOLCHAIN)}")
    return path


def run_tool(tool: str, *arguments: str | Path, folder: Path | None = None) -> str:
    """The tool's standard output."""
    try:
        done = subprocess.run(
            [require(tool), *arguments],
            cwd=folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=TIME_LIMIT,
            check=False,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise ToolError(f"{tool} could not run: {error}") from error
    if done.returncode:
        lines = (done.stderr + done.stdout).strip().splitlines() or [
            f"exit status {done.returncode}"
        ]
        telling = [line for line in lines if "error" in line.lower() or "undefined" in line]
        raise ToolError(f"{tool} failed: {(telling or lines)[0].strip()}")
    return done.stdout
