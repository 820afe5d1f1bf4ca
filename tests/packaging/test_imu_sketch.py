"""The Imu sketch gives a model its units at its rate, or does not build."""

import subprocess

import numpy as np
import pytest

from firmware_export import imu, interface
from firmware_export.interface import Usage
from firmware_export.render.c_text import render
from tests.packaging.test_arduino import MOCK, STRICT

# In place of a model, it prints the readings that it is given.
LIBRARY = """
struct net_spotter {};
struct net_detection { int is_open, label, row, end_row; };
typedef short net_input_t;
static const char *const net_labels[] = {""};
static void net_spotter_reset(net_spotter *) {}
template <typename Handler> void net_spotter_feed(net_spotter *, short *, int, Handler, void *) {}
static void net_quantize(const float *readings, short *) {
    for (int i = 0; i < NET_COLUMN_COUNT; i++) printf("%f ", readings[i]);
}
"""
READINGS = np.arange(101)[:, None] * [0.01, 0.02, 0.03, 1, 2, 3]  # a second's ramps


def built(folder, usage, *defines):
    """The compiler's errors, or else the rows that the model gets."""
    macros, count = interface.macro_names(usage.columns), len(usage.columns)
    values = {f"COLUMN_{macro}": place for place, macro in enumerate(macros)}
    values |= {"COLUMN_COUNT": count, "INPUT_SIZE": count, "RATE_HZ": f"{usage.rate}f"}
    header = "".join(f"#define NET_{name} {value}\n" for name, value in values.items())
    (folder / "net_edgernn.h").write_text(header + LIBRARY)
    known = {"name": "net", "NAME": "NET", "is_alarm": False, "imu": imu}
    (folder / "Imu.cpp").write_bytes(render("Imu.ino", usage=usage, column_macros=macros, **known))
    core = MOCK / "cores/mock"
    paths = [f"-I{path}" for path in (folder, core, MOCK / "libraries/IMU")]
    command = ["c++", "-std=gnu++11", *STRICT, *paths, *defines, core / "main.cpp", "Imu.cpp"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    if done.returncode:
        return done.stderr
    printed = subprocess.check_output(
        [folder / "a.out"], input=" ".join(map(str, READINGS.ravel())), text=True
    )
    return np.array(printed.split(), float).reshape(-1, count)


@pytest.mark.parametrize("rate", [12.5, 100.0, 119.0])
def test_rows_come_in_the_named_units_at_the_models_rate(rate, tmp_path):
    usage = Usage(columns=["Acc Z (m/s2)", "gyro_x [rad/s]", "accY_mg"], rate=rate)
    rows = built(tmp_path, usage)
    seconds = np.arange(len(rows))[:, None] / rate
    assert rate - 1 < len(rows) <= rate + 1
    np.testing.assert_allclose(rows, seconds * [3 * 9.80665, np.radians(100), 2000], rtol=1e-4)


def test_what_is_not_known_stops_the_build_until_it_is_filled_in(tmp_path):
    counts = Usage(columns=["ax", "gz"], peaks=[None, None])
    errors = built(tmp_path, counts)
    assert all(f"Define {m}" in errors for m in ("MODEL_RATE_HZ", "UNITS_PER_G", "UNITS_PER_DPS"))
    rows = built(
        tmp_path, counts, "-DMODEL_RATE_HZ=50", "-DUNITS_PER_G=8192", "-DUNITS_PER_DPS=16.4"
    )
    np.testing.assert_allclose(rows, READINGS[::2, [0, 5]] * [8192, 16.4], rtol=1e-5)


def test_another_sensor_or_too_high_a_rate_stops_the_build(tmp_path):
    errors = built(tmp_path, Usage(columns=["ax (g)", 'heart "rate"\n'], rate=400.0))
    assert 'reading of the column " "heart' in errors and "The IMU is too slow" in errors


@pytest.mark.parametrize(
    ("column", "peak", "expected"),
    [
        ("aX", 2.5, ("acceleration", 0, 1)),
        ("y-axis accel", 2.5, None),
        ("Z accel", 12.0, ("acceleration", 2, None)),  # m/s², or hard knocks in g
        ("accelerometerY (m/s²)", 2.5, ("acceleration", 1, 9.80665)),
        ("acc_x (LSB)", 2.5, ("acceleration", 0, None)),
        ("Gyro Y (°/s)", 3.0, ("rotation", 1, 1)),
        ("gZ", 400.0, ("rotation", 2, 1)),
        ("gZ", 3.0, ("rotation", 2, None)),  # rad/s, or slow turns
        ("gZ", None, ("rotation", 2, None)),
        ("gravity.x", 1.0, None),
    ],
)
def test_a_unit_comes_from_the_name_or_from_a_range_that_leaves_no_doubt(column, peak, expected):
    (found,) = imu.readings(Usage(columns=[column], peaks=[peak]))
    assert (found and (found.sensor.array, found.axis, found.factor)) == expected
