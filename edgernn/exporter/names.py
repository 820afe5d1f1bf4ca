"""Which names an export may have."""

import re

from edgernn.errors import InputError
from edgernn.messages import warn

# NAME.h would hide a header that the export, its runner or its sketches include.
INCLUDED_HEADERS = (
    *("string", "stdint", "stddef", "stdio", "stdlib", "math", "features", "board"),
    *("arm_mve", "arm_acle", "arduino", "pdm", "alloca", "endian", "newlib", "strings"),
)
# It would hide one that the rest of the firmware may need.
STANDARD_HEADERS = (
    *("assert", "complex", "ctype", "errno", "fenv", "float", "inttypes", "limits", "locale"),
    *("memory", "signal", "stdarg", "stdbool", "time", "unistd", "wchar"),
)
CMAKE_TARGETS = (
    *("all", "clean", "help", "install", "preinstall", "edit_cache", "rebuild_cache"),
    *("ALL_BUILD", "INSTALL", "ZERO_CHECK"),
    *("debug", "optimized", "general", "PRIVATE", "PUBLIC", "INTERFACE"),  # words in its commands
)
CMAKE_TARGETS_IF_ENABLED = ("test", "package", "package_source")  # by CTest and CPack


def check_name(name: str) -> None:
    if not re.fullmatch("[A-Za-z][A-Za-z0-9_]{0,47}", name):
        raise InputError(
            f"--name {name!r} is not a C name: a letter, then up to 47 letters, digits or _."
        )
    if name.lower() in INCLUDED_HEADERS or name.lower().startswith("edgernn"):
        raise InputError(f"--name {name!r} would clash with a header that the export includes.")
    if name in CMAKE_TARGETS:
        raise InputError(f"--name {name!r} is a word that CMake reserves. Choose another.")
    if name.lower() in STANDARD_HEADERS:
        warn(f"{name}.h will hide the C library's header of that name. Another --name is safer.")
    if name in CMAKE_TARGETS_IF_ENABLED:
        warn(f"CMake reserves the target {name!r} where CTest or CPack is used.")
