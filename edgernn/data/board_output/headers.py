"""Tell a line that names columns from the other words that a board prints."""

import re

from edgernn.data.board_output.cells import DELIMITERS, NO_NUMBER, UNIT
from edgernn.data.board_output.lines import DAMAGE

COLUMN_NAME = re.compile(r"[^\W\d][\w ./^%*\N{DEGREE SIGN}()\[\]-]{0,63}(?<!\.)")
# "Sensor is ready" has the form of "ax ay az".
STATUS_WORD = re.compile(
    r"(?i)ok|go|hello|is|the|to|not|please|wait|ready|done|found|failed|connected|init|setup|begin"
    r"|start(ed)?|boot(ed)?|initiali[sz]ed|calibrated|complete|success(ful)?|warning|overflow"
    r"|(start|boot|wait|initiali[sz]|calibrat|connect|record|scann)ing"
)


def names_in(line: str) -> tuple[str, ...]:
    """Empty if the line is no header."""
    line = line.lstrip(f"# {DAMAGE}").rstrip(DELIMITERS).replace('"', "")
    is_delimited = any(mark in line for mark in DELIMITERS)
    parts = re.split(r"[,;|]\t?|\t+" if is_delimited else r" +(?![ (\[])", line)
    names = tuple(part.strip().removesuffix(":") for part in parts)
    if len(set(names)) < len(names) or not all(map(COLUMN_NAME.fullmatch, names)):
        return ()
    # Between delimiters one such word may well be a column, as in "time,start,ok,x,y".
    status = sum(any(map(STATUS_WORD.fullmatch, name.split())) for name in names)
    is_prose = 2 * status >= len(names) if is_delimited else status > 0
    return () if is_prose or re.fullmatch(NO_NUMBER, names[0]) else names


def are_units(names: tuple[str, ...]) -> bool:
    return all(re.fullmatch(UNIT, name) for name in names)


def has_phrase(names: tuple[str, ...]) -> bool:
    """As "Buffer full, dropping data" has, but "Acc X, time (ms)" has not."""
    return any(re.search(r"[A-Za-z]{2} [a-z]{2}", name) for name in names)
