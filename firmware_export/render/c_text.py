"""Python values as C source text, and the templates that hold it."""

from collections.abc import Iterable
from typing import Any

import jinja2
import numpy as np

LINE_ROOM = 88  # columns for an array's elements, leaving 12 of 100 for indentation


def numbers(array: np.ndarray | Iterable[int]) -> str:
    """The lines of an array initializer."""
    flat = np.ravel(np.asarray(array))
    if flat.dtype == np.uint32:
        items = [f"0x{word:08x}," for word in flat.tolist()]
    elif flat.dtype == np.float32:
        items = [f"{number(value)}," for value in flat]
    else:
        items = [f"{value}," for value in flat.tolist()]
    per_line = min(16, LINE_ROOM // (max(map(len, items)) + 1))
    lines = (items[start : start + per_line] for start in range(0, len(items), per_line))
    return "\n".join("    " + " ".join(line) for line in lines)


def number(value: float) -> str:
    """A float literal with enough digits to give back the same float32."""
    return f"{float(np.float32(value)):.8e}f"


def string(text: str) -> str:
    """A string literal in plain ASCII, safe against trigraphs and inside a comment too."""
    plain = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789 _-+.,:()/"
    data = text.encode(errors="replace")
    return '"' + "".join(chr(byte) if byte in plain else f"\\{byte:03o}" for byte in data) + '"'


_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("firmware_export"),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
_TEMPLATES.filters |= {"numbers": numbers, "number": number, "string": string}


def render(template: str, **values: Any) -> bytes:
    return _TEMPLATES.get_template(f"{template}.jinja").render(values).encode()
