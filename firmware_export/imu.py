"""How the Imu sketch makes a model's columns from a library that gives g and degrees a second.

Nothing is left to chance. What the columns' names and ranges do not settle, the user must fill in
before the sketch builds.
"""

import math
import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass

from firmware_export.interface import Usage


@dataclass(frozen=True)
class Sensor:
    array: str  # in the sketch
    names: str  # a pattern for what columns call it
    units: Mapping[str, float]  # by pattern: how many there are in the library's unit
    # Data with fractions is in the library's unit if its largest usual value lies within these.
    # The upper one is the sensor's range, and the lower is beyond what other units give.
    peaks: tuple[float, float]
    macro: str  # for the factor, where that is not known
    hint: str


SENSORS = (
    Sensor(
        "acceleration",
        "a|acc|accl|accel|acceleration|accelerometer",
        {"gs?": 1, "mg": 1000, "m(p|per)?s(ec)?(2|s)": 9.80665},
        (0.7, 4.0),
        "UNITS_PER_G",
        "1 for g, 9.80665 for m/s2, 1000 for mg, or the counts in 1 g: 8192 for 16 bits of 4 g",
    ),
    Sensor(
        "rotation",
        "g|gyr|gyro|gyroscope",
        {"dps|(deg|degrees|°)(p|per)?s(ec)?": 1, "mdps": 1000, "rad(p|per)?s(ec)?": math.pi / 180},
        (35.0, 2000.0),
        "UNITS_PER_DPS",
        "1 for degrees a second, 0.0174533 for rad/s, or the counts in 1 degree a second: 16.384 "
        "for 16 bits of 2000",
    ),
)


@dataclass(frozen=True)
class Reading:
    sensor: Sensor
    axis: int
    factor: float | None  # None where the user must give it, as the sensor's macro


def readings(usage: Usage) -> list[Reading | None]:
    """For each column; None for one that is not an axis of the IMU."""
    parsed = [_parsed(column) for column in usage.columns]
    peaks = usage.peaks or [None] * len(parsed)
    found: list[Reading | None] = []
    for column in parsed:
        if column is None:
            found.append(None)
            continue
        sensor, axis, unit = column
        if unit:
            factor = next((f for name, f in sensor.units.items() if re.fullmatch(name, unit)), None)
        else:  # a sensor's axes share their unit
            axes = [
                p for other, p in zip(parsed, peaks, strict=True) if other and other[0] is sensor
            ]
            peak = math.inf if None in axes else max(filter(None, axes), default=0)
            factor = 1 if sensor.peaks[0] <= peak <= sensor.peaks[1] else None
        found.append(Reading(sensor, axis, factor))
    return found


def unsettled(found: list[Reading | None]) -> list[Sensor]:
    """The sensors whose factor the user must give."""
    return [s for s in SENSORS if any(r and r.sensor is s and r.factor is None for r in found)]


def _parsed(column: str) -> tuple[Sensor, int, str] | None:
    """`Acc Z (m/s²)` gives the accelerometer, 2 and "ms2"."""
    text = re.sub("(?<=[a-z])(?=[XYZ])", " ", unicodedata.normalize("NFKC", column))
    text = re.sub(r"(?:[^\w°]|_)+", " ", text.casefold()).strip()
    for sensor in SENSORS:
        for pattern in (rf"(?:{sensor.names}) ?([xyz])", rf"([xyz]) ?(?:{sensor.names})"):
            if found := re.fullmatch(pattern + "( .*)?", text):
                unit = (found[2] or "").replace(" ", "").replace("axis", "")
                return sensor, "xyz".index(found[1]), unit
    return None
