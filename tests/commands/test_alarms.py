"""An alarm on a table's rows: each kind of fault, on the reference and on a device."""

import shutil
import subprocess
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import edgernn
from edgernn import InputError
from edgernn.formats.notes import read_notes
from edgernn.tasks.anomaly import modes
from tests.tasks.machines import pump
from tests.tools import long_run

pytestmark = pytest.mark.filterwarnings("ignore")  # Keras's own

NORMAL_ROWS, LATER_ROWS, START = 600, 2000, 500
FAULTY = np.arange(LATER_ROWS - START)
RUN = pd.DataFrame(pump(np.random.default_rng(0), NORMAL_ROWS + LATER_ROWS))
LATER = RUN[NORMAL_ROWS:].reset_index(drop=True)


def trained(table, folder, **options):
    table.to_csv(folder / "normal.csv", index=False)
    edgernn.train(folder / "normal.csv", anomaly=True, out=folder / "model.keras", **options)
    return folder / "model.keras"


@pytest.fixture(scope="module")
def alarm(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pump")
    edgernn.export(trained(RUN[:NORMAL_ROWS], folder), out=folder / "export", updatable=True)
    return folder / "export"


def with_fault(column, change):
    table = LATER.copy()
    table.loc[START:, column] = change(table[column].to_numpy()[START:])
    return table


def events_in(export, table, **options):
    return edgernn.spot(export, table.to_numpy(), **options).detections


def test_a_machine_that_warms_up_and_wanders_raises_no_alarm(alarm):
    assert events_in(alarm, LATER) == []
    assert events_in(alarm, LATER[1500:]) == []  # switched on at a level that it has never seen


def test_a_level_that_wandered_in_training_may_wander_further(alarm):
    assert events_in(alarm, with_fault("voltage", lambda x: x + FAULTY / 500)) == []
    assert events_in(alarm, LATER.assign(voltage=LATER.voltage + 2.5)[:500]) == []


def test_a_relation_is_exact_far_from_the_usual_levels(alarm):
    far = LATER[:300].assign(flow_in=LATER.flow_in + 60, flow_out=LATER.flow_out + 60).to_numpy()
    int8, real = (edgernn.run(alarm, far[None], engine=e).outputs for e in ("reference", "float"))
    assert np.abs((int8 - real).mean(axis=1)).max() < 0.1  # of a usual departure


@pytest.mark.parametrize(
    ("column", "change", "kind", "within"),
    [
        ("temperature", lambda x: x + FAULTY / 15, "drift", 900),
        ("temperature", lambda x: x + np.minimum(FAULTY / 3, 1000), "drift", 20),
        ("temperature", lambda x: x[0], "frozen", 20),
        ("temperature", lambda x: 0, "dead", 0),
        ("temperature", lambda x: x + 1e6, "dead", 0),  # clipped, so it never changes
        ("shake", lambda x: 0, "frozen", 20),
        ("level", lambda x: x[0], "frozen", 130),
        ("pressure", lambda x: np.nan, "missing", 0),
        ("pressure", lambda x: x + 1.5, "range", 0),
        ("pressure", lambda x: x + 0.15, "shift", 10),
        ("voltage", lambda x: x + 3.5, "shift", 15),  # its baseline could follow that far
        ("shake", lambda x: 5 * x.clip(-3, 3), "noise", 10),
        ("flow_out", lambda x: x - FAULTY / 400, "relation", 400),
    ],
)
def test_a_fault_is_named_and_stays_open_while_it_lasts(alarm, column, change, kind, within):
    events = events_in(alarm, with_fault(column, change))
    last = events[-1]
    assert events[0].row >= START and last.row <= START + within and last.end_row == LATER_ROWS
    assert last.kind == kind
    if kind == "relation":  # nothing shows which of the two is wrong
        assert set(last.blamed) == {"flow_in", "flow_out"}
    else:
        assert last.column == last.blamed[0] == column


@pytest.mark.parametrize("column", ["flow_in", "flow_out"])
def test_of_two_that_no_longer_agree_the_one_that_jumped_is_blamed(alarm, column):
    (event,) = events_in(alarm, with_fault(column, lambda x: x + 12))
    assert (event.column, event.kind, event.end_row) == (column, "shift", LATER_ROWS)


def test_an_alarm_ends_soon_after_its_fault(alarm):
    table = LATER.copy()
    table.loc[100:299, "pressure"] = np.nan
    table.loc[600:799, "shake"] = 0.1
    missing, frozen = events_in(alarm, table)
    assert (missing.row, frozen.row) == (100, 616)
    assert 300 <= missing.end_row < 320 and 800 <= frozen.end_row < 820


def test_the_jolt_of_a_dead_sensor_leaves_no_alarm_once_it_is_mended(alarm):
    table = LATER[:600].copy()
    table.loc[10:199, "voltage"] = 0  # its baseline may wander
    (event,) = events_in(alarm, table)
    assert event.end_row < 260 and events_in(alarm, table, device="host") == [event]


def test_a_machine_may_stay_off_but_not_at_one_running_value(tmp_path):
    time, noise = np.arange(2600), RUN["shake"] / 10
    table = pd.DataFrame({"amps": (5 + noise) * ((time // 50 % 2 == 0) & (time < 1500))})
    edgernn.export(trained(table[:1000], tmp_path), out=tmp_path / "net")
    table.loc[1130:1199, "amps"] = 5.02
    (event,) = events_in(tmp_path / "net", table[1000:])
    assert (event.kind, event.row, event.end_row) == ("frozen", 146, 200)
    assert events_in(tmp_path / "net", table[1000:], device="host") == [event]


@pytest.mark.parametrize("cell", ["", "nan", "inf", "ERR"])
def test_a_missing_cell_is_an_alarm(alarm, cell, tmp_path):
    table = LATER[:300].astype(object).assign(anomaly=0)
    table.loc[100:199, ["voltage", "anomaly"]] = cell, 1
    table.to_csv(tmp_path / "log.csv", index=False)
    (event,) = edgernn.spot(alarm, tmp_path / "log.csv").detections
    assert (event.row, event.column, event.kind) == (100, "voltage", "missing")
    assert edgernn.evaluate(alarm, tmp_path / "log.csv").missed_alarm_rate == 0


def test_a_row_with_no_values_is_missing_and_other_text_is_an_error(alarm, tmp_path):
    table = LATER[:300].astype(object)
    table.loc[100:109] = ""
    table.to_csv(tmp_path / "log.csv", index=False)
    seen = edgernn.spot(alarm, tmp_path / "log.csv")
    assert (seen.rows, seen.detections[0].row, seen.detections[0].kind) == (300, 100, "missing")
    table.loc[200, "voltage"] = "about 230"
    table.to_csv(tmp_path / "log.csv", index=False)
    with pytest.raises(InputError, match="'voltage' holds 'about 230'"):
        edgernn.spot(alarm, tmp_path / "log.csv")


def test_a_missing_value_survives_a_single_column_and_resampling(tmp_path):
    edgernn.export(trained(RUN[["shake"]][:300], tmp_path, rate=1), out=tmp_path / "net")
    table = LATER[["shake"]][:400].copy()
    table.loc[100:109] = np.nan
    table.to_csv(tmp_path / "bare.csv", index=False)
    table.assign(seconds=np.arange(400) / 2).to_csv(tmp_path / "fast.csv", index=False)
    for name in ("bare.csv", "fast.csv"):
        (event,) = edgernn.spot(tmp_path / "net", tmp_path / name).detections
        assert event.kind == "missing" and 98 <= event.row <= 100 and 109 <= event.end_row < 130
    table[:105].to_csv(tmp_path / "bare.csv", index=False)  # it is still missing at the end
    assert edgernn.spot(tmp_path / "net", tmp_path / "bare.csv").detections[0].end_row == 105


def test_a_sensor_of_whole_degrees_may_settle_on_the_next_one(tmp_path):
    degrees = np.where((np.arange(1200) % 150 < 3) | (np.arange(1200) > 700), 22, 21)
    table = pd.DataFrame({"room": degrees, "count": np.rint(20 * RUN.shake[:1200])})
    edgernn.export(trained(table[:600], tmp_path), out=tmp_path / "net")
    assert "NET_TAKES_COUNTS 1" in (tmp_path / "net/src/net.h").read_text()
    assert events_in(tmp_path / "net", table[600:]) == []
    (event,) = events_in(tmp_path / "net", table[600:].assign(count=-1e6))
    assert event.kind == "dead"  # clipping does not reach the mark of a missing value


def every_fault():
    table = LATER[:900].copy()
    table.loc[50:80, "pressure"] = np.nan
    table.loc[150:190, "flow_out"] -= 2
    table.loc[280:320, "shake"] *= 5
    table.loc[400:440, "voltage"] = 0
    table.loc[550:580, "pressure"] += 0.15
    table.loc[650:680, "shake"] = 0
    table.loc[720:, "temperature"] += np.arange(180) / 2
    return table


FIRMWARE = """
#include <stdio.h>
#include "net.h"
static net_spotter spotter;
static void show(const net_detection *e, void *context) {
    (void)context;
    if (e->is_open) return;
    printf("%u %s %s\\n", (unsigned)e->row, net_columns[e->column], net_kinds[e->kind]);
}
int main(void) {
    float values[NET_COLUMN_COUNT];
    net_input_t row[NET_COLUMN_COUNT];
    net_spotter_reset(&spotter);
    while (fread(values, sizeof values, 1, stdin)) {
        net_quantize(values, row);
        net_spotter_feed(&spotter, row, 1, show, NULL);
    }
    return spotter.latest.kind != NET_KIND_DRIFT;
}
"""


def test_firmware_gives_the_same_events_even_with_fast_math(alarm, tmp_path):
    table, flags = every_fault(), ["-Wall", "-Wextra", "-Werror", "-O1", "-ffinite-math-only"]
    events = events_in(alarm, table)
    kinds = ["missing", "relation", "noise", "dead", "shift", "frozen", "drift"]
    assert [event.kind for event in events] == kinds
    (tmp_path / "main.c").write_text(FIRMWARE)
    sources = [f"-I{alarm}/src", alarm / "src/net.c", tmp_path / "main.c"]
    subprocess.run(["cc", *flags, *sources, "-o", tmp_path / "program"], check=True)
    rows = table.to_numpy(np.float32).tobytes()
    printed = subprocess.check_output([tmp_path / "program"], input=rows).decode()
    assert printed.splitlines() == [f"{e.row} {e.column} {e.kind}" for e in events[:-1]]


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("NET_KIND_DEAD : ", "NET_KIND_FROZEN : "),
        ("edgernn_is_finite(values + i) ? encoded : NET_MISSING", "encoded"),
    ],
)
def test_verify_sees_a_wrong_check_of_a_sensor(alarm, right, wrong, tmp_path):
    source = shutil.copytree(alarm, tmp_path / "export") / "src/net.c"
    source.write_text(source.read_text().replace(right, wrong))
    assert not edgernn.verify(tmp_path / "export", device="host").passed


def test_the_report_shows_each_event_and_the_columns_to_blame(alarm, tmp_path, monkeypatch):
    monkeypatch.setattr("edgernn.commands.report.bench", _no_emulator)
    every_fault().to_csv(tmp_path / "log.csv", index=False)
    shown = edgernn.evaluate(alarm, tmp_path / "log.csv").timeline
    at_the_end = {
        n: scores[-1] for n, scores in zip(shown.columns, shown.column_scores, strict=True)
    }
    assert [name for name, score in at_the_end.items() if score > 1] == ["temperature"]
    edgernn.report(alarm, tmp_path / "log.csv", out=tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert "The blamed columns at each row" in page and "<td>dead</td><td>voltage</td>" in page


def _no_emulator(*arguments, **options):
    raise edgernn.ToolError("There is no emulator.")


def test_eight_columns_fit_a_small_chip_and_clipping_ends_no_alarm(alarm, tmp_path):
    model = alarm.with_name("model.keras")
    exported = edgernn.export(model, out=tmp_path, calibration=alarm.with_name("normal.csv"))
    assert exported.flash_bytes <= 8192 and exported.ram_bytes <= 2048
    assert events_in(tmp_path, with_fault("temperature", lambda x: x + FAULTY / 100)) == []
    events = events_in(tmp_path, with_fault("temperature", lambda x: x + FAULTY / 3))
    assert events[-1].end_row == LATER_ROWS
    with pytest.raises(InputError, match="--io int8 cannot"):
        edgernn.export(model, out=tmp_path, io="int8")


def test_an_update_brings_new_relations_and_limits(alarm, tmp_path):
    other = RUN.assign(flow_out=RUN.flow_out.to_numpy()[::-1], pressure=RUN.pressure + 0.3)
    lags = read_notes(alarm.with_name("model.keras"))[0].normal.lags
    weights, later = tmp_path / "new.weights", other[NORMAL_ROWS:][:300]
    edgernn.update(
        alarm, trained(other[:NORMAL_ROWS], tmp_path, lags=lags), out=weights, same_units=True
    )
    assert events_in(alarm, later) and not events_in(alarm, later, weights=weights)
    assert edgernn.verify(alarm, weights=weights, device="host").passed
    with pytest.raises(InputError, match=f"needs `train --lags {lags}`"):
        edgernn.update(alarm, trained(RUN[:NORMAL_ROWS], tmp_path, lags=lags + 1), out=weights)


@long_run
def test_a_gru_shows_a_fault_that_the_modes_hide_from_the_linear_predictor(tmp_path, monkeypatch):
    monkeypatch.setattr(modes, "EPOCHS", 1)
    monkeypatch.setattr(modes, "STEPS_PER_EPOCH", 600)
    rng = np.random.default_rng(0)
    drive = rng.uniform(-2, 2, 6000)  # it heats in either direction of travel
    table = pd.DataFrame({"drive": drive, "heat": np.roll(np.abs(drive), 1)})
    table += rng.normal(0, 0.02, table.shape)
    table.loc[5500:, "heat"] = rng.uniform(0, 2, 500)
    table[[f"sensor_{n}" for n in range(6)]] = rng.normal(size=(6000, 6))
    for predictor, found in ((None, [("heat", 1000)]), ("linear", [])):
        model = trained(table[:5000], tmp_path, predictor=predictor)
        exported = edgernn.export(model, out=tmp_path / "net")
        assert exported.flash_bytes <= 8192 and exported.ram_bytes <= 2048
        events = events_in(tmp_path / "net", table[5000:])
        assert [(event.column, event.end_row) for event in events] == found


@pytest.mark.parametrize(("version", "last_end"), [(1, 476), (2, 484)])
def test_an_alarm_from_before_sensors_were_checked_gives_the_same_events(
    version, last_end, tmp_path
):
    """The rows and the events are those that each release gave."""
    formats = Path(__file__).parents[1] / "formats"
    for folder, name in ((tmp_path / "rows", 2), (tmp_path, version)):
        with zipfile.ZipFile(formats / f"version_{name}_alarm.zip") as archive:
            archive.extractall(folder)
    saved, export = np.load(tmp_path / "rows/expected.npz"), tmp_path / "export"
    events = edgernn.spot(export, saved["x"][0]).detections
    expected = [(103, 172, "flow"), (255, 313, "ax"), (400, last_end, "flow")]
    assert [(e.row, e.end_row, e.column) for e in events] == expected
    assert not any("kind" in event for event in events)
    if version == 2:
        assert [e.score for e in events] == saved["events"][:, 2].tolist()
        edgernn.update(export, tmp_path / "model.keras", out=(weights := tmp_path / "new.weights"))
        assert (
            edgernn.spot(export, saved["x"][0], weights=weights, device="qemu-m4").detections
            == events
        )
        edgernn.export(tmp_path / "model.keras", out=export)
        again = edgernn.spot(export, saved["x"][0]).detections
        assert [(e.row, e.end_row, e.column) for e in again] == expected
