"""Dates and times of day, in whatever way and language a file spells them."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from edgernn.data.names import without_accents

DAY = 86_400  # seconds
CENTURY = 36_525 * DAY
YEARS = (1900, 2100)  # the numbers that may be years
SAMPLED_ROWS = 200
CHUNK_ROWS = 50_000  # split at a time, since the pieces take ten times the memory of the text
MOST_UNREAD = 0.05  # of a column's cells

# In English, German, Dutch, French, Spanish, Italian, Portuguese, Swedish, Polish and Russian.
MONTH_NAMES = (
    "january januar januari janvier enero gennaio janeiro janner styczen stycznia январь января",
    "february februar februari fevrier febrero febbraio fevereiro luty lutego февраль февраля",
    "march marz mrz maart mrt mars marzo marco marzec marca март марта",
    "april avril abril aprile kwiecien kwietnia апрель апреля",
    "may mai mei mayo maggio maio maj maja маи мая",
    "june juni juin junio giugno junho czerwiec czerwca июнь июня",
    "july juli juillet julio luglio julho lipiec lipca июль июля",
    "august augustus aout agosto augusti sierpien sierpnia август августа",
    "september septembre septiembre settembre setembro wrzesien wrzesnia сентябрь сентября",
    "october oktober octobre octubre ottobre outubro pazdziernik pazdziernika октябрь октября",
    "november novembre noviembre novembro listopad listopada ноябрь ноября",
    "december dezember decembre diciembre dicembre dezembro grudzien grudnia декабрь декабря",
)
MONTHS = {  # a name may be cut short after its third letter
    name[:length]: month
    for month, names in enumerate(MONTH_NAMES, 1)
    for name in names.split()
    for length in range(3, len(name) + 1)
}
WORD = re.compile(r"[^\W\d_]+")
LOOKS_LIKE_A_DATE = re.compile(
    r"\d+([-/.]) ?\w+\1 ?\d+|\d:\d\d|(?<!\d)(19|20)\d\d(?!\d)|^\d\d?/\d\d$|^\d{8}[_t -]\d"
    r"|^q\d\W|^\dq\d\d$|^(week|day|month|woche|kw|tag|semaine|semana)\W*\d+$"
)
NETWORK_ADDRESS = re.compile(r"([\da-f]{2}:){5}[\da-f]{2}")
TIME_OF_DAY = (
    r"^(?P<before>.*?)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d))?"
    r"(?:[.,:](?P<fraction>\d+))? ?(?:(?P<half>[ap])\.? ?m\b\.?)?"
    r"(?: ?(?:[a-z]+ ?)?[-+]\d\d:?\d\d)?(?P<after>.*)$"  # a time zone makes no difference to steps
)
# Spellings with no colon or no separators, and what each is rewritten as.
COMPACT_SPELLINGS = {
    r"^(\d{4})(\d\d)(\d\d)[_t -]?(\d\d)(\d\d)(\d\d)": r"\1-\2-\3 \4:\5:\6",
    r"^(\d{4})(\d\d)(\d\d)[_t -]?(\d\d)(\d\d)$": r"\1-\2-\3 \4:\5",
    r"^(\d{4})(\d\d)(\d\d)(\d\d)$": r"\1-\2-\3 \4:00",
    r"^(\d{4})(\d\d)(\d\d)\b": r"\1-\2-\3",
    r"^(\d{4})(\d\d)$": r"\1-\2",
    r"^(\d+\D\d+\D\d+)[_t -](\d\d)[-._](\d\d)[-._](\d\d)": r"\1 \2:\3:\4",
}
# The orders that a date's numbers may come in. A month's name counts as the first number.
NUMBER_ORDERS = (
    "%Y %m %d", "%d %m %Y", "%m %d %Y", "%d %m %y", "%m %d %y", "%y %m %d",
    "%Y %m", "%m %Y", "%m %y", "%d %m", "%m %d",
)  # fmt: skip
NAMED_MONTH_ORDERS = ("%m %d %Y", "%m %Y %d", "%m %d %y", "%m %Y", "%m %y", "%m %d")


@dataclass(frozen=True)
class Times:
    values: np.ndarray  # later is larger; NaN for a cell that tells no time
    in_seconds: bool  # quarters, weeks and dates that can be read in two ways only have an order
    period: int | None = None  # after which it starts again, as the time of day does


def times_in_numbers(values: np.ndarray) -> Times | None:
    return _dates_in_numbers(values) or _packed_times(values)


def _packed_times(values: np.ndarray) -> Times | None:
    """Such as 235959, the week 201052 and the month 1980.12, whose last digits carry before 100.

    They are read so only if that makes an uneven clock even.
    """
    steps = np.diff(values[:SAMPLED_ROWS])
    falls, rises = (steps < 0).sum(), (steps > 0).sum()
    if not 8 * min(falls, rises) < max(falls, rises) or not np.isfinite(values).all():
        return None
    if YEARS[0] < values.min() and values.max() < YEARS[1] and (values % 1).all():
        values = np.round(100 * values, 6)
    high, low = np.divmod(values, 100)
    if YEARS[0] <= high.min() and high.max() < YEARS[1] and low.max() <= 53 and low.min() >= 1:
        times = Times(high * low.max() + low, in_seconds=False)
    elif high.min() >= 0 and high.max() <= 2400 and max(low.max(), (high % 100).max()) < 60:
        seconds = 3600 * (high // 100) + 60 * (high % 100) + low
        has_hours = bool(high.max() >= 100)  # 1234 alone is likelier to be hours and minutes
        times = Times(seconds, True, DAY) if has_hours else Times(60 * seconds, False, DAY)
    else:
        return None
    uneven = _uneven_steps(times.values)
    is_even = uneven < 0.1 * np.count_nonzero(np.diff(values))
    return times if is_even and 2 * uneven < _uneven_steps(values) else None


def _uneven_steps(values: np.ndarray) -> int:
    steps = np.diff(np.unique(values))
    return int((steps > 1.5 * np.median(steps)).sum()) if len(steps) else 0


def _dates_in_numbers(values: np.ndarray) -> Times | None:
    """Such as 201901, 20190131235959 and 08.2021."""
    first = values[0]
    if not (1 <= first < 13 or 190_000 < first < 2.1e13) or not np.isfinite(values).all():
        return None
    if first < 13:
        if not 1900 <= round(first % 1 * 1e4, 3) < 2100:
            return None
        years = np.round(values % 1 * 1e4, 3)
        is_date = (
            (values >= 1) & (values < 13) & (years >= 1900) & (years < 2100) & (years % 1 == 0)
        )
        spelling = "{:.4f}" if is_date.all() and np.ptp(values) > 1 else ""
    else:
        months = values // 10 ** (len(str(int(first))) - 6)
        is_date = (months > 190_000) & (months < 210_000) & np.isin(months % 100, range(1, 13))
        is_lone_month = first < 1e6 and not np.ptp(values)  # as well a measurement that stays put
        spelling = "{:.0f}" if (is_date & (values % 1 == 0)).all() and not is_lone_month else ""
    return _read(pd.Series(values).map(spelling.format)) if spelling else None


def times_in_text(cells: pd.Series) -> Times | None:
    first = [without_accents(cell.strip().lower()) for cell in cells.dropna().iloc[:SAMPLED_ROWS]]
    if all(map(NETWORK_ADDRESS.fullmatch, first)):
        return None
    dates = sum(bool(LOOKS_LIKE_A_DATE.search(cell)) for cell in first)
    has_months = first and all(map(_named_month, first))
    return _read(cells.str.strip()) if has_months or 2 * dates > len(first) else None


def _read(cells: pd.Series) -> Times | None:
    example = cells.dropna().iloc[0].lower()
    for pattern, rewritten in COMPACT_SPELLINGS.items():
        if re.match(pattern, example):
            cells = cells.str.lower().str.replace(pattern, rewritten, regex=True)
            example = re.sub(pattern, rewritten, example)
            break
    if re.match(r"\d{4}-\d\d-\d\d", example):
        seconds = _seconds(cells, "ISO8601")
        if _is_read(seconds, cells):
            return Times(seconds, in_seconds=True)

    if not cells.iloc[:SAMPLED_ROWS].str.contains(r"\d:\d\d", na=False).any():
        return _dates(cells.str.lower(), np.zeros(len(cells)))
    chunks = (cells.iloc[row : row + CHUNK_ROWS] for row in range(0, len(cells), CHUNK_ROWS))
    days, times_of_day = zip(*map(_day_and_time, chunks), strict=True)
    seconds = np.concatenate(times_of_day)
    if days[0].iloc[:SAMPLED_ROWS].str.contains(r"\d", na=False).mean() > 0.5:
        return _dates(pd.concat(days), np.nan_to_num(seconds))  # midnight may have no time
    in_seconds = example.count(":") > 1  # 12:34 alone may be minutes and seconds
    if not (seconds > DAY).any():  # 24:00 may end a day
        return Times(seconds, in_seconds, DAY)
    are_minutes = not in_seconds and not (seconds >= 60 * 3600).any()  # 59:59.9 comes round
    return Times(seconds, in_seconds, 60 * 3600 if are_minutes else None)


def _day_and_time(cells: pd.Series) -> tuple[pd.Series, np.ndarray]:
    """The text around each time of day, and that time in seconds."""
    cells = cells.str.lower()
    parts = cells.str.extract(TIME_OF_DAY)
    hour, minute, second = (parts[name].astype(float) for name in ("hour", "minute", "second"))
    hour = hour.where(parts["half"].isna(), hour % 12 + 12 * (parts["half"] == "p"))
    fraction = ("0." + parts["fraction"].fillna("0")).astype(float)
    seconds = 3600 * hour + 60 * minute + (second + fraction).fillna(60 * fraction)
    return (parts["before"] + " " + parts["after"]).fillna(cells), seconds.to_numpy()


def _dates(cells: pd.Series, time_of_day: np.ndarray) -> Times | None:
    """Of the orders of day, month and year that fit, the one that gives the steadiest clock."""
    codes, distinct = pd.factorize(cells.fillna(""))
    spelt = [without_accents(cell) for cell in distinct]
    months = [_named_month(cell) for cell in spelt]
    numbers = [re.findall(r"\d+", cell) for cell in spelt]
    has_names = 2 * sum(map(bool, months)) > len(months)
    if has_names:
        numbers = [[str(month), *found] for month, found in zip(months, numbers, strict=True)]
    counts = np.array([len(found) for found in numbers])
    count = int(np.median(counts[codes]))
    has_letters = not has_names and re.search("[a-z]", spelt[int((counts == count).argmax())])
    if count == 1 or (count == 2 and has_letters):
        periods = _periods(numbers, count, codes, are_months=has_names)
        if count == 1 and time_of_day.any():  # such as "2 days 03:00:00"
            return Times(periods.values * DAY + time_of_day, in_seconds=True)
        return periods

    joined = pd.Series([" ".join(found) for found in numbers])
    orders = NAMED_MONTH_ORDERS if has_names else NUMBER_ORDERS
    readings = [_days(joined, o)[codes] + time_of_day for o in orders if o.count("%") == count]
    readings = [seconds for seconds in readings if _is_read(seconds, cells)]
    if not readings:
        return None
    flaws = [_flaws(seconds) for seconds in readings]
    best, *rivals = (readings[n] for n in range(len(readings)) if flaws[n] == min(flaws))
    has_one_pace = all(np.allclose(np.diff(r), np.diff(best), equal_nan=True) for r in rivals)
    return Times(best, in_seconds=has_one_pace)


def _days(cells: pd.Series, order: str) -> np.ndarray:
    """In seconds. Years of two digits get the centuries that bring them closest together."""
    seconds = _seconds(cells, order)
    known = np.unique(seconds[np.isfinite(seconds)])
    if "%y" not in order or len(known) < 2 or np.diff(known).max() < CENTURY - np.ptp(known):
        return seconds
    return seconds - CENTURY * (seconds > known[np.diff(known).argmax()])


def _named_month(cell: str) -> int:
    """From 1, or 0 for none. The last name counts, since a weekday such as `mar.` comes first."""
    months = [MONTHS[word] for word in WORD.findall(cell) if word in MONTHS]
    return months[-1] if months else 0


def _periods(numbers: list[list[str]], count: int, codes: np.ndarray, are_months: bool) -> Times:
    """Such as `March`, `Week 3`, `2021-W07` and `Q1 2000`."""
    fields = np.array(
        [found if len(found) == count else ["nan"] * count for found in numbers], float
    )
    if count == 1:
        return Times(fields[codes, 0], in_seconds=False, period=12 if are_months else None)
    year, period = fields.max(axis=1), fields.min(axis=1)
    return Times((year * np.nanmax(period) + period)[codes], in_seconds=False)


def _seconds(cells: pd.Series, spelling: str) -> np.ndarray:
    dates = pd.to_datetime(cells, format=spelling, utc=True, errors="coerce")
    moments = dates.dt.tz_localize(None).to_numpy("datetime64[us]")
    return (moments - np.datetime64(0, "us")) / np.timedelta64(1, "s")


def _is_read(seconds: np.ndarray, cells: pd.Series) -> bool:
    return bool(np.isfinite(seconds).sum() >= (1 - MOST_UNREAD) * cells.count())


def _flaws(seconds: np.ndarray) -> tuple[int, int, int]:
    """Cells that are no date, steps unlike the usual one, and steps against the file's order."""
    known = seconds[np.isfinite(seconds)]
    steps = np.diff(known)
    against = int(min((steps < 0).sum(), (steps > 0).sum()))
    return len(seconds) - len(known), _uneven_steps(known), against
