"""Find the values in one line that a board prints, with the name and the unit of each."""

import re
from dataclasses import dataclass, replace

MISSING = "nan"  # how a recording marks a value that the board did not give

NUMBER = r"[-+]?(?:\d++\.?+\d*+|\.\d++)(?:[eE][-+]?\d++)?+"
NO_NUMBER = r"(?i:[-+]?(?:nan|inf(?:inity)?|ovf|null|none|n/a|err(?:or)?))\b"
TIME = r"\d{4}-\d\d-\d\d(?:[ T]\d\d:\d\d(?::\d\d(?:\.\d+)?)?Z?)?|\d\d?:\d\d:\d\d(?:\.\d+)?"
# Only known units are taken, since any other word may be the next value's name.
SIMPLE_UNIT = (
    r"%\s?(?i:rh)|%|[*\N{DEGREE SIGN}\N{MASCULINE ORDINAL INDICATOR}]\s?[CF]?|deg ?[CF]"
    r"|[nu\N{MICRO SIGN}\N{GREEK SMALL LETTER MU}mcdhkKM]?"
    r"(?:Pa|Hz|Ah|Wh|bar|dps|deg|rad|[Oo]hms?|\N{GREEK CAPITAL LETTER OMEGA}|[gGmsAVWTNClL])"
    r"|[FK]|dB[mA]?|(?i:rpm|bpm|pp[mb]|lux|lx|psi|mmhg|inhg|mph|kph|lsb|rh|ft|in|lbs?|sec|gauss"
    r"|degrees|celsius|fahrenheit|percent|volts)"
)
UNIT = rf"(?:{SIMPLE_UNIT})(?:/(?:sec|min|s/s|[smhL]))?(?:\^?[23]|[\xb2\xb3])?"
WORD = r"[^\W\d][\w./-]{0,63}+"
NEXT_NAME = rf"{WORD} ?[:=]"
VALUE = re.compile(
    rf"(?<![\w.+/-])(?:(?P<time>{TIME})|(?P<number>{NUMBER})|{NO_NUMBER})"
    r"(?!\]? ?[:=])"  # which would make it part of a name, as in "Sensor 1:" and "ch[0]="
    rf"(?: {{0,3}}(?P<unit>{UNIT})(?![\w/]| ?[:=]))?(?:(?![\w.])|(?={NEXT_NAME}))"
)
NAME = re.compile(
    rf"{WORD}(?:,? (?:{WORD}|\d{{1,3}}\b)|,{WORD})*+(?: ?[(\[][^()\[\],;\t]{{1,12}}[)\]])?"
)
NAMED_WORD = re.compile(rf"({WORD})[:=](?:({WORD})(?= +\w)| ?({WORD})(?=[,;\t]|$))")
DELIMITERS = ",;\t|"
BETWEEN = DELIMITERS + " ()[]{}"  # what may stand between two values
FILLING = BETWEEN + "<>#$*/@!"  # and what may frame a line or a name

# ESP-IDF, Zephyr, the nRF5 SDK, and Arduino on an ESP32. The group is the tag of the log.
LOG_PREFIX = re.compile(
    r"(?:[EWIDV] \([\d:.]+\) |(?:\[[\d:.,]+\] )?<(?:err|wrn|inf|dbg|info|debug)> "
    r"|\[ *\d+\]\[[EWIDV]\]\[[^\]]*\] )([^\s:]+): *"
)
# >NAME:VALUE, with a time before the value, or a unit and flags after it.
TELEPLOT = re.compile(
    rf">(?P<name>[^\W\d][^:,;]*):(?:\d+:)?(?P<value>{NUMBER}|{NO_NUMBER})"
    r"(?:\N{SECTION SIGN}(?P<unit>[^|]*))?(?:\|(?!.*xy)[\w,]*)?"
)


@dataclass(frozen=True)
class PrintedValue:
    value: str
    name: str = ""
    group: str = ""  # what the name belongs to, as "Gyro" in "Gyro: x=1 y=2"
    unit: str = ""
    is_text: bool = False


def split_log_prefix(line: str) -> tuple[str, str]:
    """The tag, which is empty if the line has none, and the message."""
    prefix = LOG_PREFIX.match(line)
    return (prefix[1], line[prefix.end() :]) if prefix else ("", line)


def separator_of(line: str) -> str:
    return next((mark for mark in ";,\t| " if mark in line.rstrip(FILLING)), "")


def plain_cells(line: str) -> list[PrintedValue] | None:
    """For a line of numbers and words between delimiters, in which no word is a name."""
    cells = []
    for part in re.split(r"[,;|]\t?|\t", line.rstrip(DELIMITERS)):
        text = part.strip()
        if re.fullmatch(NUMBER, text):
            cells.append(PrintedValue(text))
        elif not text or re.fullmatch(NO_NUMBER, text):
            cells.append(PrintedValue(MISSING))
        elif re.fullmatch(f"{WORD}|{TIME}", text):
            cells.append(PrintedValue(text, is_text=True))
        else:
            return None
    return cells if _is_mostly_numbers(cells) else None


def cells_in(line: str) -> list[PrintedValue] | None:
    """None, unless every part of the line is understood."""
    if plot := TELEPLOT.fullmatch(line):
        value = plot["value"] if re.fullmatch(NUMBER, plot["value"]) else MISSING
        return [PrintedValue(value, plot["name"].strip(), unit=plot["unit"] or "")]
    line = _with_decimal_points(line.replace('"', "").replace("'", ""))
    builder, end = _Builder(), 0
    for found in VALUE.finditer(line):
        if not builder.read_before_value(line[end : found.start()]):
            return None
        value = found["time"] or found["number"] or MISSING
        builder.add(PrintedValue(value, unit=found["unit"] or "", is_text=bool(found["time"])))
        end = found.end()
    if not end or not builder.read_after_values(line[end:]):
        return None
    return builder.cells if _is_mostly_numbers(builder.cells) else None


def _is_mostly_numbers(cells: list[PrintedValue]) -> bool:
    texts = sum(cell.is_text for cell in cells)
    return texts <= sum(not cell.is_text and cell.value != MISSING for cell in cells)


def _with_decimal_points(line: str) -> str:
    """A comma is a decimal mark in "1,5;2", but not in "1,2,3;4" or "0.5,1;2"."""
    parts = line.strip(FILLING).split(";")
    has_other_commas = any(part.count(",") != len(re.findall(r"\d,\d", part)[:1]) for part in parts)
    if len(parts) == 1 or has_other_commas or "." in line:
        return line
    return re.sub(r"(?<=\d),(?=\d)", ".", line)


class _Builder:
    """Gives each value the name before it. Several values after one name are numbered."""

    def __init__(self) -> None:
        self.cells: list[PrintedValue] = []
        self._run: list[PrintedValue] = []  # the values since the last name
        self._name = self._group = ""

    def add(self, cell: PrintedValue) -> None:
        self._run.append(cell)

    def read_before_value(self, text: str) -> bool:
        is_first = not self.cells and not self._run
        if not text.strip(FILLING if is_first else BETWEEN):
            marks = max(text.count(mark) for mark in ",;")
            self._run += [PrintedValue(MISSING)] * (marks if is_first else marks - 1)  # empty cells
            return is_first or bool(text)
        self._end_run()
        text = self._after_named_words(text).lstrip(FILLING)
        *groups, name = re.split(r" ?(?:[:=]|->)[\s(\[{]*", text.rstrip(" \t(["))
        if not name:  # the text ended in a colon
            *groups, name = groups or [""]
        labels = [_label(part) for part in (*groups, name)]
        if not all(labels):
            return False
        self._name = labels[-1]
        if groups:
            self._group = " ".join(labels[:-1])
        elif " " in self._name and "," not in self._name:  # "Rotation X: 1, Y: 2"
            self._group = self._name.rpartition(" ")[0]
        return True

    def read_after_values(self, text: str) -> bool:
        self._end_run()
        words = self._after_named_words(text.rstrip(FILLING)).strip(FILLING)
        if not words:
            return True
        name = f"{self._name} text" if self._name else ""
        parts = [part.strip() for part in re.split(f"[{DELIMITERS}]", words)]
        self.cells += [PrintedValue(part, name, self._group, is_text=True) for part in parts]
        return text[0] in FILLING and all(map(NAME.fullmatch, parts))

    def _after_named_words(self, text: str) -> str:
        """Takes cells such as "state:walking" from the start of the text."""
        while found := NAMED_WORD.match(text.lstrip(FILLING)):
            self.cells.append(
                PrintedValue(found[2] or found[3], found[1], self._group, is_text=True)
            )
            text = text.lstrip(FILLING)[found.end() :]
        return text

    def _end_run(self) -> None:
        run, name = self._run, self._name
        names = re.split(r", ?|/", name)  # "Yaw, Pitch, Roll: 1, 2, 3"
        if len(run) == 1 or not name:
            names = [name] * len(run)
        elif len(names) != len(run):
            names = [f"{name}_{number}" for number in range(1, len(run) + 1)]
        self.cells += [
            replace(cell, name=name, group=self._group)
            for cell, name in zip(run, names, strict=True)
        ]
        self._run = []


def _label(text: str) -> str:
    """Empty if the text is no name. The brackets of "Temp (C)" stay, but those of "[imu]" go."""
    text = " ".join(text.split())
    if not NAME.fullmatch(text):
        text = " ".join(re.sub(r"[()\[\]{}<>]", " ", text).split()).strip(FILLING)
    return text if NAME.fullmatch(text) else ""
