"""Python values as C source text, and the templates that hold it."""

import zlib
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


def checksum(elements: np.ndarray | Iterable[int], dtype: str | None = None) -> str:
    """What edgernn_checksum gives for an array of these elements."""
    array = np.asarray(elements)
    little_endian = np.dtype(dtype or array.dtype).newbyteorder("<")
    return f"0x{zlib.crc32(array.astype(little_endian).tobytes()):08x}u"


def text_checksum(text: str, size: int = 0) -> str:
    """Of the literal that `string` gives, with zeros up to `size` bytes."""
    data = text.encode(errors="replace") + b"\0"
    return checksum(np.frombuffer(data.ljust(size, b"\0"), np.uint8))


_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("firmware_export"),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
_TEMPLATES.filters |= {f.__name__: f for f in (numbers, number, string, checksum, text_checksum)}


def render(template: str, **values: Any) -> bytes:
    return _TEMPLATES.get_template(f"{template}.jinja").render(values).encode()
