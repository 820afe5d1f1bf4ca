"""Commas and brackets that belong to a number, and do not stand between two values."""

import re

from edgernn.data.board_output.cells import UNIT

GROUPED = r"[1-9]\d{0,2}(?:,\d{3})+"
FIGURES = re.compile(r"(?<![\w.])\d[\d.]*+(?:,-?\d[\d.]*+)*+")  # as "2.5", "1,013.25" or "1,2,3"
QUOTED = re.compile(rf'"(-?{GROUPED}\.\d+)"')
# Accounts write -3.0 as "(3.0)", but "x(3.0)" names a value and "Sensor (1):" is a name.
BRACKETED = re.compile(r"(?<!\w)\( *[\d.]+ *\)(?! ?[:=])")
UNIT_AFTER_COMMA = re.compile(rf"\d,[\d.]++ ?{UNIT}(?![\w:=])")
TIME_STAMP = re.compile(r"(?<!\d)\d+:\d\d:[\d.]+|\d{4}-\d\d-\d\d")


def without_thousands(line: str) -> str | None:
    """Makes "21.5 1013.25" of "21.5 1,013.25". None if a number can be read in two ways."""
    if BRACKETED.search(line):
        return None
    line = QUOTED.sub(lambda found: found[1].replace(",", ""), line)
    figures = FIGURES.findall(TIME_STAMP.sub("", line))
    with_commas = [figure for figure in figures if "," in figure]
    if not with_commas:
        return line
    has_unit = UNIT_AFTER_COMMA.search(line)
    is_apart = len(figures) > 1 or has_unit  # so that something other than a comma ends a value
    if is_apart and all(re.fullmatch(rf"{GROUPED}\.\d+", figure) for figure in with_commas):
        return re.sub(r"(?<=\d),(?=\d)", "", line)
    if any(figure.count(",") > 1 for figure in with_commas):
        return line
    is_bare = not re.search(r"[^\d\s.,;|+-]", line)
    if ";" in line.rstrip(";"):  # where "1,5;2" has a decimal comma
        doubtful = rf"{GROUPED}|[1-9]\d{{0,2}}(?:\.\d{{3}})+,\d+"
        is_unclear = "." in line and any(re.fullmatch(doubtful, figure) for figure in with_commas)
    elif len(figures) > 1 and (is_bare or with_commas == figures):
        # "21,5 1,013" and "temp=21,5 hum=45,3" may each be two values or four.
        is_unclear = not any("." in figure for figure in with_commas)
    else:  # "p: 101,300 Pa" and "1,013.25", unlike "xy: 100,200"
        doubtful = GROUPED if has_unit else r"[1-9]\d{0,2},0\d\d(?:\.\d+)?"
        is_unclear = all(re.fullmatch(doubtful, figure) for figure in with_commas)
    return None if is_unclear else line
