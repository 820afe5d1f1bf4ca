"""From a sensor's tables to a device: an estimate, an alarm, and events in a stream."""

import json
import re
import shutil
import subprocess

import numpy as np
import pytest

import edgernn
from edgernn import InputError
from tests.packaging.test_arduino import with_compilers

pytestmark = pytest.mark.filterwarnings("ignore")  # Keras's own


def write(path, header, values):
    path.parent.mkdir(parents=True, exist_ok=True)
    np.savetxt(path, values, "%.5f", ",", header=header, comments="")
    return path


def trained(data, folder, **options):
    edgernn.train(data, out=folder / "model.keras", **options)
    edgernn.export(folder / "model.keras", out=folder / "export")
    return folder / "export"


def page_of(export, data, folder):
    edgernn.report(export, data, out=folder / "report.html")
    return (folder / "report.html").read_text()


def heater(rng, rows=600):
    """Its temperature follows the last ten rows or so of its power."""
    power = rng.normal(size=rows // 6).repeat(6)
    heat = 40 + 10 * np.convolve(power, 0.2 * 0.8 ** np.arange(40))[:rows]
    return np.column_stack([np.arange(rows), power, heat, 0.001 * np.abs(power)])


def test_columns_are_estimated_at_every_row_each_in_its_own_units(tmp_path):
    rng, header = np.random.default_rng(0), "time,power,heat,<b>wear\ns,kW,degC,mm"
    for name in ("train/a", "train/b", "train/c", "test/a"):
        write(tmp_path / f"data/{name}.csv", header, values := heater(rng))
    options = {"predict": "HEAT,<b>wear", "units": 8, "window": 16, "epochs": 12}
    export = trained(tmp_path / "data", tmp_path, **options)
    scores = edgernn.evaluate(export, tmp_path / "data")
    assert [column.name for column in scores.columns] == ["heat", "<b>wear"]
    assert (np.array([c.mae for c in scores.columns]) < 0.15 * values[:, 2:].std(axis=0)).all()

    outputs = edgernn.run(export, write(tmp_path / "new.csv", "power", values[:, 1])).outputs
    errors = np.abs(outputs[0] - values[:, 2:]).mean(axis=0)
    np.testing.assert_allclose(errors, [column.mae for column in scores.columns], rtol=0.02)
    assert "#define NET_ESTIMATE_HEAT 0" in (export / "src/net.h").read_text()
    assert edgernn.verify(export, device="qemu-m0").passed
    page = page_of(export, tmp_path / "data", tmp_path)
    assert "True and estimated values" in page and "<b>wear" not in page
    with pytest.raises(InputError, match="cannot be among --columns"):
        edgernn.train(tmp_path / "data", predict="heat", columns="heat", out=tmp_path / "m.keras")


MACHINE = "ax,wave,temperature,flow,anomaly"


def machine(rng, first, rows):
    """Noise, an oscillation, a drift and a level."""
    time, noise = first + np.arange(rows), rng.normal(size=(4, rows))
    sensors = (
        noise[0],
        np.sin(time / 3) + noise[1] / 20,
        60 + time / 200 + noise[2] / 20,
        32 + noise[3] / 4,
    )
    return np.column_stack([*sensors, 0 * time])


@pytest.fixture(scope="module")
def alarm(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("alarm"), np.random.default_rng(0)
    export = trained(
        write(folder / "normal.csv", MACHINE, machine(rng, 0, 400)), folder, anomaly=True
    )
    later = machine(rng, 400, 900)
    later[100:200, 3] -= 1
    later[400:500, 0] *= 8
    later[700:800, 1] = np.sin(np.arange(100))
    later[:, 4] = np.isin(np.arange(900) // 100, (1, 4, 7))
    return export, write(folder / "later.csv", MACHINE, later)


def test_gates_and_counts_that_do_not_apply_are_refused(alarm):
    export, table = alarm
    with pytest.raises(InputError, match="has no accuracy"):
        edgernn.evaluate(export, table, min_accuracy=50)
    with pytest.raises(InputError, match=r"rate is not known.*--rate HZ"):
        edgernn.evaluate(export, table, background=table)


def test_an_alarm_names_the_column_that_departs_and_ignores_a_drift(alarm, tmp_path):
    export, table = alarm
    events = edgernn.spot(export, table).detections
    assert [(e.label, e.column) for e in events] == [("anomaly", c) for c in ("flow", "ax", "wave")]
    for event, start in zip(events, (100, 400, 700), strict=True):
        assert start <= event.row < start + 10 and start + 95 <= event.end_row < start + 135
    scores, raised = edgernn.evaluate(export, table), sum(e.end_row - e.row for e in events)
    assert 300 * (1 - scores.missed_alarm_rate) + 600 * scores.false_alarm_rate == pytest.approx(
        raised
    )
    assert scores.f1 == pytest.approx(600 * (1 - scores.missed_alarm_rate) / (300 + raised))
    assert "The score at each row" in page_of(export, table, tmp_path)


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    """An alarm for two machines, whose rows come in turn, ten a second from each."""
    folder, rng = tmp_path_factory.mktemp("fleet"), np.random.default_rng(0)

    def table(name, rows, fault):
        flows = 32 + rng.normal(size=(rows, 2)) / 4 + [0, 0.5]
        flows[100:150, 1] += fault
        columns = [np.arange(rows).repeat(2) * 100, np.tile([7, 9], rows), flows.ravel()]
        return write(folder / name, "millis,device,flow", np.column_stack(columns)[:-1])

    return trained(table("normal.csv", 400, 0), folder, anomaly=True), table("later.csv", 300, 3)


def test_each_machine_is_watched_by_itself(fleet, tmp_path):
    export, table = fleet
    events = edgernn.spot(export, table).detections
    assert {event.group for event in events} == {"9"}
    assert 201 <= events[0].row < 215 and 300 <= events[-1].end_row < 400  # among all the rows
    result = edgernn.run(export, table, out=tmp_path / "y.csv")
    steps = result.outputs.shape[1]
    assert result.lengths == [steps, steps - 1]
    assert result.outputs[1, -1] == result.outputs[1, -2]
    assert len(np.loadtxt(tmp_path / "y.csv")) == 2 * steps - 1


def test_an_export_states_the_rate_and_the_ranges_and_holds_files_to_them(fleet, tmp_path):
    export, table = fleet
    recipe = json.loads((export / "edgernn.json").read_text())["training"]["table"]
    (usual,) = recipe["ranges"]
    assert recipe["rate"] == 10 and 31 < usual["low"] < 32 < usual["high"] < 33.5
    header, readme = ((export / name).read_text() for name in ("src/net.h", "README.md"))
    assert "#define NET_RATE_HZ 10.0f" in header and "at 10 Hz" in readme
    assert all(f"{usual['low']} to {usual['high']}" in text for text in (header, readme))
    rows = np.loadtxt(table, delimiter=",", skiprows=1)
    for factors, message in (([2, 1, 1], "has 5 Hz"), ([1, 1, 1000], "other units")):
        other = write(tmp_path / "other.csv", "millis,device,flow", rows * factors)
        for command in (edgernn.run, edgernn.evaluate, edgernn.spot):
            with pytest.raises(InputError, match=message):
                command(export, other)


GESTURES, SENSORS = {"swipe": 0, "twist": 3}, "aX,aY,aZ,gX,gY,gZ"


def gesture(rng, label):
    rows = rng.normal(0, 0.02, (30, 6))
    rows[:, GESTURES[label]] += (
        rng.uniform(2, 3) * np.cos(np.arange(30) / 2) * np.linspace(1, 0, 30)
    )
    return rows


@pytest.fixture(scope="module")
def gestures(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("gestures"), np.random.default_rng(0)
    for label in GESTURES:
        write(
            folder / f"data/{label}.csv",
            SENSORS,
            np.vstack([gesture(rng, label) for _ in range(12)]),
        )
    export = trained(folder / "data", folder, units=8, filters=8, epochs=20, rate=100)
    parts = [
        part
        for label in ("twist", "swipe", "swipe")
        for part in (rng.normal(0, 0.02, (70, 6)), gesture(rng, label))
    ]
    return export, write(folder / "stream.csv", SENSORS, np.vstack([*parts, parts[0]]))


def test_gestures_are_events_and_the_rest_between_them_is_none(gestures, tmp_path):
    export, table = gestures
    events = edgernn.spot(export, table).detections
    assert [event.label for event in events] == ["twist", "swipe", "swipe"]
    for event, start in zip(events, (70, 170, 270), strict=True):
        assert start - 30 < event.row < start + 15 < event.end_row < start + 60  # within a window
    scores = edgernn.evaluate(export, export.with_name("data"))
    assert [(e.label, e.events, e.missed) for e in scores.events] == [(g, 12, 0) for g in GESTURES]
    assert "Events in a stream" in page_of(export, export.with_name("data"), tmp_path)


def test_a_gesture_that_is_repeated_at_once_is_an_event_each_time(gestures):
    export, _ = gestures
    events = edgernn.spot(export, export.with_name("data") / "swipe.csv").detections
    assert [event.label for event in events] == ["swipe"] * 12


def test_an_alarms_false_events_are_counted_in_each_machines_rows(fleet):
    export, table = fleet
    background = edgernn.evaluate(export, table, background=table).background
    (alarms,) = background.labels
    assert (background.rows, alarms.label) == (599, "anomaly")
    assert alarms.false_events == len(edgernn.spot(export, table).detections) > 0


@pytest.mark.parametrize(("job", "device"), [("alarm", "qemu-m4"), ("gestures", "qemu-m0")])
def test_a_device_gives_the_same_events_and_verify_sees_when_it_does_not(
    job, device, request, tmp_path
):
    export, table = request.getfixturevalue(job)
    assert edgernn.spot(export, table, device=device) == edgernn.spot(export, table)
    assert edgernn.verify(export, device=device).passed
    source = shutil.copytree(export, tmp_path / "export") / "src/net.c"
    source.write_text(re.sub(r"latest->end_row = .*;", "", source.read_text(), count=1))
    assert edgernn.verify(tmp_path / "export", device="host").mismatch.layer == "spotter"


def test_rows_may_be_an_array(gestures, tmp_path):
    export, table = gestures
    rows = np.loadtxt(table, delimiter=",", skiprows=1)
    np.save(tmp_path / "rows.npy", rows)
    from_table = edgernn.spot(export, table)
    assert edgernn.spot(export, rows) == edgernn.spot(export, tmp_path / "rows.npy") == from_table
    with pytest.raises(edgernn.InputError, match=r"takes \(rows, "):
        edgernn.spot(export, rows.T)


def test_a_layer_that_saturates_on_rows_is_named(gestures, tmp_path, monkeypatch):
    export, table = gestures
    monkeypatch.setattr("edgernn.quantizer.dense.HEADROOM", 0.1)
    edgernn.export(export.with_name("model.keras"), out=tmp_path, tolerance=1000)
    assert edgernn.spot(tmp_path, table).saturated_layers
    assert not edgernn.spot(export, table).saturated_layers


def test_the_sketch_prints_the_start_and_the_end_of_each_event(gestures, tmp_path):
    export, table = gestures
    sketch = tmp_path / "Imu.ino"  # the data turns too slowly to be sure of its unit
    sketch.write_text("#define UNITS_PER_DPS 1\n" + (export / "examples/Imu/Imu.ino").read_text())
    with_compilers(export, sketch, tmp_path)
    readings = table.read_text().partition("\n")[2].replace(",", " ")
    printed = subprocess.check_output([tmp_path / "program"], input=readings, text=True)
    assert printed.splitlines() == [
        line
        for e in edgernn.spot(export, table).detections
        for line in (f"start of {e.label}, row {e.row}", f"end of {e.label}, row {e.end_row}")
    ]


CHUNKS = """
#include <stdio.h>
#include "net.h"
static net_spotter spotter;
static net_input_t rows[1000 * NET_INPUT_SIZE];
static void show(const net_detection *e, void *context) {
    if (!e->is_open) fprintf((FILE *)context, "%u %u\\n", (unsigned)e->row, (unsigned)e->end_row);
}
int main(void) {
    float values[NET_INPUT_SIZE];
    size_t count = 0, begun = 0;
    while (fread(values, sizeof values, 1, stdin)) {
        net_quantize(values, rows + count++ * NET_INPUT_SIZE);
    }
    net_spotter_reset(&spotter);
    for (size_t done = 0, size = 0; done < count; done += size, size = 2 * size + 1) {
        size = size < count - done ? size : count - done;
        begun += net_spotter_feed(&spotter, rows + done * NET_INPUT_SIZE, size, show, stdout);
    }
    return begun != 3;
}
"""


def test_rows_may_come_in_chunks_of_any_length(alarm, tmp_path):
    export, table = alarm
    (tmp_path / "main.c").write_text(CHUNKS)
    flags = ["-Wall", "-Wextra", "-Werror", "-fsanitize=undefined", "-fno-sanitize-recover"]
    sources = [f"-I{export}/src", export / "src/net.c", tmp_path / "main.c"]
    subprocess.run(["cc", *flags, *sources, "-o", tmp_path / "program"], check=True)
    rows = np.loadtxt(table, np.float32, delimiter=",", skiprows=1)[:, :4].tobytes()
    printed = subprocess.check_output([tmp_path / "program"], input=rows).decode()
    assert printed.splitlines() == [
        f"{e.row} {e.end_row}" for e in edgernn.spot(export, table).detections
    ]
