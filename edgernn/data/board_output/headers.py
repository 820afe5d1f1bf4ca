"""Tell a line that names columns from the other words that a board prints."""

import re
from statistics import fmean

from edgernn.data.board_output.cells import DELIMITERS, NO_NUMBER, UNIT, separator_of
from edgernn.data.board_output.lines import DAMAGE

COLUMN_NAME = re.compile(r"[^\W\d][\w ./^%*\N{DEGREE SIGN}()\[\]-]{0,63}(?<!\.)")
# "Sensor is ready" has the form of "ax ay az".
STATUS_WORD = re.compile(
    r"(?i)ok|go|hello|is|the|to|not|please|wait|ready|done|found|failed|connected|init|setup|begin"
    r"|start(ed)?|boot(ed)?|initiali[sz]ed|calibrated|complete|success(ful)?|warning|overflow"
    r"|(start|boot|wait|initiali[sz]|calibrat|connect|record|scann)ing"
)
# The next two only rank lines that could each be the header.
QUANTITY = re.compile(
    r"(?i)[a-z]|[a-z]?[xyz]|(a|ch|in)\d+|ms|us|id|rh|lux|rpm|ir|co2|raw|red|green|blue|roll|pitch"
    r"|yaw|heading|weight|mass|force|load|level|light|speed|angle|power|label|index|count|millis"
    r"|(time|acc|gyr|mag|temp|hum|press(?!ed)|volt|curr|dist|alt|val|adc|ecg|emg|ppg)\w*"
)
MESSAGE_WORD = re.compile(
    r"(?i)adafruit|sparkfun|arduino|test|demo|example|firmware|version|(rev|v)\d[\d.]*|tared?"
    r"|event|alarm|alert|info|debug|warn|reset|pressed|released|detected|(?-i:[A-Z]{2,}\d{3,}\w*)"
)
FEW_ROWS = 3  # after more, a line must be plainly a header to be taken for one


class Headers:
    """Which line names the bare values that follow, among those that could."""

    def __init__(self) -> None:
        self.has_repeated = False
        self.candidates: dict[tuple[str, ...], str] = {}  # the line that gave each set of names
        # By the tag of their log and their width, and then by their separator.
        self._best: dict[tuple[str, int], dict[str, tuple[str, ...]]] = {}
        self._in_use: dict[tuple[str, int, str], tuple[str, ...]] = {}  # for rows, by separator

    def add(self, tag: str, line: str, names: tuple[str, ...], rows: int) -> None:
        """`rows` of its width have come before the line."""
        key, separator = (tag, len(names)), separator_of(line)
        best = self._best.setdefault(key, {})
        if names in best.values():
            self.has_repeated = True
            return
        if best and _are_units(names):
            return
        self.candidates.setdefault(names, line)
        is_delimited = bool(separator.strip())
        if rows > FEW_ROWS:
            if not _starts_table(names, list(best.values()), is_delimited):
                return
            best.clear()
        elif likeness(names) < 0 and not is_delimited:
            return
        elif separator in best:
            # Between equals the later wins, as a banner comes first, unless rows lie between them.
            rank, earlier = _rank(names), _rank(best[separator])
            if rank < earlier or (rows and rank == earlier):
                return
        best[separator] = names
        self._in_use.clear()

    def has_delimited(self, tag: str, width: int) -> bool:
        return any(separator.strip() for separator in self._best.get((tag, width), ()))

    def above(self, tag: str, width: int, separator: str) -> tuple[str, ...]:
        """The names for a row. Above rows with commas, words between spaces are a message."""
        key = (tag, width, separator)
        if key not in self._in_use:
            ranked = [
                (likeness(names), mark == separator, names)
                for mark, names in self._best.get((tag, width), {}).items()
                if mark.strip() or not separator.strip()
            ]
            self._in_use[key] = max(ranked)[-1] if ranked else ()
        return self._in_use[key]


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


def likeness(names: tuple[str, ...]) -> float:
    """From 1, if each name is of a quantity that boards measure, to -1 if each is of a message."""
    return fmean(map(_name_likeness, names))


def _name_likeness(name: str) -> int:
    if any(map(QUANTITY.fullmatch, re.split(r"[\W_]+", name))):
        return 1
    return -1 if any(map(MESSAGE_WORD.fullmatch, name.split())) else 0


def _rank(names: tuple[str, ...]) -> tuple[float, bool]:
    """A message more often begins with a capital than a name does."""
    return likeness(names), names[0][0].islower()


def _starts_table(
    names: tuple[str, ...], headers: list[tuple[str, ...]], is_delimited: bool
) -> bool:
    """Whether a line that comes among rows, which may have `headers`, names the later ones."""
    if _has_phrase(names):
        return False
    if not headers:
        return likeness(names) >= 0 if is_delimited else len(names) > 1 and likeness(names) == 1
    shared = max(len(set(names) & set(header)) for header in headers)
    return likeness(names) == 1 or 2 * shared > len(names)


def _are_units(names: tuple[str, ...]) -> bool:
    return all(re.fullmatch(UNIT, name) for name in names)


def _has_phrase(names: tuple[str, ...]) -> bool:
    """As "Buffer full, dropping data" has, but "Acc X, time (ms)" has not."""
    return any(re.search(r"[A-Za-z]{2} [a-z]{2}", name) for name in names)
