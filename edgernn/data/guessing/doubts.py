"""The message for data that can be read in several ways."""

import csv
import io
import shlex
from collections.abc import Iterable, Mapping

from edgernn.errors import InputError


def in_doubt(cause: str, readings: Mapping[str, str]) -> InputError:
    """`readings` has what each option would mean."""
    lines = [f"  {option}   {meaning}" for option, meaning in readings.items()]
    return InputError("\n".join([f"{cause} Each of these options settles it:", *lines]))


def option(flag: str, names: str | Iterable[str]) -> str:
    """As it is typed in a shell."""
    if not isinstance(names, str):
        line = io.StringIO()
        csv.writer(line, lineterminator="").writerow(names)
        names = line.getvalue()
    return f"{flag} {shlex.quote(names)}"
