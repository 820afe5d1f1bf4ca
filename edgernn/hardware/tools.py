"""The outside programs that edgernn runs, and what to say when one is missing or fails."""

import shutil
import subprocess
import sysconfig
from collections.abc import Mapping
from pathlib import Path

from edgernn.errors import ToolError

ARM_COMPILER = "arm-none-eabi-gcc"
ARM_EMULATOR = "qemu-system-arm"
RISCV_COMPILER = "riscv64-unknown-elf-gcc"  # which builds for 32 bits too
RISCV_EMULATOR = "qemu-system-riscv32"
RENODE = "renode"
NATIVE_COMPILER = "cc"
FLASHER = "pyocd"
TIME_LIMIT = 600  # seconds

CURES = {
    ARM_COMPILER: "Install the Arm GNU toolchain (Debian: apt install gcc-arm-none-eabi "
    "libnewlib-arm-none-eabi), or use --device host.",
    ARM_EMULATOR: "Install QEMU (Debian: apt install qemu-system-arm), or use --device host.",
    RISCV_COMPILER: "Only RISC-V devices need it. Install a RISC-V GNU toolchain (Debian: apt "
    "install gcc-riscv64-unknown-elf).",
    RISCV_EMULATOR: "Only RISC-V devices need it. Install QEMU (Debian: apt install "
    "qemu-system-riscv32).",
    RENODE: "Only the renode-* devices need it. Install it from renode.io, or with: conda install "
    "-c conda-forge renode-cli",
    NATIVE_COMPILER: "Install a C compiler (Debian: apt install gcc libc6-dev).",
    FLASHER: "Install it with: pip install pyocd",
}


def locate(tool: str) -> str | None:
    """On the PATH, or, for one that pip installs, beside this Python."""
    return shutil.which(tool) or shutil.which(tool, path=sysconfig.get_path("scripts"))


def require(tool: str) -> str:
    path = locate(tool)
    if path is None:
        cure = CURES.get(tool, "Install the binutils that go with the cross compiler.")
        raise ToolError(f"{tool} was not found. {cure}")
    return path


def run_tool(
    tool: str,
    *arguments: str | Path,
    folder: Path | None = None,
    known_failures: Mapping[str, str] | None = None,
) -> str:
    """The tool's standard output. `known_failures` maps words that it may print to a message."""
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
    except subprocess.TimeoutExpired as error:
        raise ToolError(f"{tool} did not finish in {TIME_LIMIT} s.") from error
    except OSError as error:
        raise ToolError(f"{tool} could not start: {error.strerror}.") from error
    if not done.returncode:
        return done.stdout
    said = (done.stderr + done.stdout).strip() or f"exit status {done.returncode}"
    for words, message in (known_failures or {}).items():
        if words in said:
            raise ToolError(message)
    lines = said.splitlines()
    telling = [line for line in lines if "error:" in line or "undefined" in line]
    raise ToolError(f"{tool} failed: {(telling[0] if telling else lines[-1]).strip()}")
