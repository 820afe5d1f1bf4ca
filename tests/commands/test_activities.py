"""A wearable's raw counts, from tables to events on one carried state."""

import json
import subprocess
import sys
import zipfile

import numpy as np
import pytest

import edgernn
from edgernn.formats.export_folder import open_export
from edgernn.formats.notes import NOTES_MEMBER
from edgernn.signal.row_events import moments
from tests.commands.test_sensor_jobs import trained, write
from tests.firmware_export.program import WARNINGS, run

pytestmark = pytest.mark.filterwarnings("ignore")  # Keras's own

HEADER, WINDOW = "time_ms,ax,ay,pressure", 22  # so the first block is short
PACES = {"idle": 0, "jog": 1.3, "walk": 0.5}


def counts(rng, label, rows):
    """One column fills int16, one has 12 bits, and one lies far from zero."""
    swing = np.sin(PACES[label] * (np.arange(rows) + rng.integers(100)))
    values = [0, 1024, 30_000] + swing[:, None] * [31_000, 900, 20]
    return np.rint(values + rng.normal(size=(rows, 3)) * [1500, 50, 3]).clip(-32768, 32767)


def table(path, values):
    return write(path, HEADER, np.column_stack([20 * np.arange(len(values)), values]))


@pytest.fixture(scope="module")
def wearable(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("wearable"), np.random.default_rng(0)
    for label in PACES:
        for name in ("train/{}/a", "train/{}/b", "train/{}/c", "test/{}/d"):
            table(folder / f"data/{name.format(label)}.csv", counts(rng, label, 300))
    export = trained(folder / "data", folder, window=WINDOW, units=8, filters=8, epochs=6)
    stream = np.vstack([counts(rng, label, 200) for label in ("walk", "idle", "jog", "walk")])
    return export, stream


def assert_finds_the_activities(export, stream):
    events = edgernn.spot(export, stream).detections
    assert [event.label for event in events] == ["walk", "jog", "walk"]
    spans = [(event.row, event.end_row) for event in events]
    np.testing.assert_allclose(spans, [(0, 200), (400, 600), (600, 800)], atol=WINDOW)
    assert edgernn.spot(export, stream, device="host").detections == events
    return events


def test_one_state_finds_the_events_and_windows_are_still_classified(wearable):
    export, stream = wearable
    assert_finds_the_activities(export, stream)
    assert edgernn.verify(export, device="qemu-m0").passed
    scores = edgernn.evaluate(export, export.with_name("data"))
    assert scores.accuracy > 0.95 and scores.distance_from_float < 0.03


def test_a_row_costs_about_one_step(wearable):
    export, _ = wearable
    measured, stated = edgernn.bench(export), open_export(export).manifest
    assert measured.total_instructions_per_step < 1.1 * measured.instructions_per_step
    assert measured.worst_call_instructions < 1.3 * measured.instructions_per_step
    worst = stated.estimated_worst_call_instructions["cortex-m4"]
    assert worst == pytest.approx(measured.worst_call_instructions, rel=0.1)


def test_an_answer_is_the_mean_over_the_last_window(wearable):
    """The float model's own layers say what the blocks' logits must add up to."""
    import keras

    export, stream = wearable
    saved = keras.saving.load_model(export.with_name("model.keras"))
    x = stream[None].astype(np.float32)
    for name in ("scale_in", "conv_1", "conv_2", "gru_1"):
        x = saved.get_layer(name)(x)
    answers = list(moments(open_export(export).model, stream.astype(int)))
    assert [answer.rows for answer in answers] == list(range(WINDOW, 801, 6))
    means = np.array([np.mean(x[0, a.rows - 24 : a.rows], axis=0) for a in answers[1:]])
    scores = np.array([answer.scores for answer in answers[1:]]) / 32768
    np.testing.assert_allclose(scores, saved.get_layer("scores")(means), atol=0.04)


def test_a_model_that_knows_only_windows_gets_a_state_for_each(wearable, tmp_path):
    """As one from an earlier release does, whose notes lack the keys."""
    export, stream = wearable
    with (
        zipfile.ZipFile(export.with_name("model.keras")) as new,
        zipfile.ZipFile(tmp_path / "old.keras", "w") as old,
    ):
        notes = json.loads(new.read(NOTES_MEMBER))
        del notes["averaged_rows"], notes["takes_counts"]
        for name in new.namelist():
            old.writestr(name, json.dumps(notes) if name == NOTES_MEMBER else new.read(name))
    edgernn.export(tmp_path / "old.keras", out=tmp_path / "export")
    assert open_export(tmp_path / "export").model.row_spotter.lanes == 4
    assert "#define NET_TAKES_COUNTS 0" in (tmp_path / "export/src/net.h").read_text()
    assert_finds_the_activities(tmp_path / "export", stream)


FIRMWARE = """
#include <stdio.h>
#include "net.h"
static net_spotter spotter;
static void show(const net_detection *event, void *context) {
    if (event->is_open && event->label == NET_LABEL_jog) fprintf(context, "%d", (int)event->row);
}
int main(void) {
    int16_t counts[NET_COLUMN_COUNT];
    net_spotter_reset(&spotter);
    while (fread(counts, sizeof counts, 1, stdin)) {
        net_spotter_feed(&spotter, counts, 1, show, stdout);
    }
    return !NET_TAKES_COUNTS;
}
"""


def test_raw_counts_are_right_as_they_are(wearable, tmp_path):
    export, stream = wearable
    (tmp_path / "main.c").write_text(FIRMWARE)
    run("gcc", *WARNINGS, f"-I{export}/src", export / "src/net.c", "main.c", cwd=tmp_path)
    jog = edgernn.spot(export, stream).detections[1]
    assert int(run(tmp_path / "a.out", input=stream.astype(np.int16).tobytes())) == jog.row


def test_false_events_are_counted_by_the_hour(wearable, tmp_path):
    export, stream = wearable
    data = export.with_name("data")
    table(tmp_path / "day/desk.csv", counts(np.random.default_rng(1), "idle", 1000))
    table(tmp_path / "day/stairs.csv", stream)
    background = edgernn.evaluate(export, data, background=tmp_path / "day").background
    assert (background.minutes, background.false_events_per_hour) == (0.6, 300)  # at 50 Hz
    counted = [(e.label, e.false_events, e.false_events_per_hour) for e in background.labels]
    assert counted == [("jog", 1, 100), ("walk", 2, 200)]
    (tmp_path / "day/desk.csv").rename(tmp_path / "day/desk_test.csv")
    (tmp_path / "day/stairs.csv").rename(tmp_path / "day/to_the_train.csv")
    assert edgernn.evaluate(export, data, background=tmp_path / "day").background == background
    with pytest.raises(edgernn.InputError, match="no file or folder"):
        edgernn.evaluate(export, data, background=tmp_path / "night")


def test_too_low_an_accuracy_fails_with_its_figures(wearable, tmp_path):
    export, _ = wearable
    rng = np.random.default_rng(1)
    for label, real in (("idle", "idle"), ("jog", "jog"), ("walk", "jog")):
        table(tmp_path / f"{label}/e.csv", counts(rng, real, 220))
    accuracy = edgernn.evaluate(export, tmp_path).accuracy
    assert edgernn.evaluate(export, tmp_path, min_accuracy=100 * accuracy).accuracy < 0.7
    with pytest.raises(edgernn.CheckError, match="under --min-accuracy 70"):
        edgernn.evaluate(export, tmp_path, min_accuracy=70)
    for wrong in (0.9, 101, -1, float("nan")):
        with pytest.raises(edgernn.InputError, match="in percent"):
            edgernn.evaluate(export, tmp_path, min_accuracy=wrong)
    options = ["--min-accuracy", "70", "--background", tmp_path / "jog/e.csv"]
    command = [sys.executable, "-m", "edgernn", "evaluate", export, tmp_path, *options]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 1 and "under --min-accuracy" in done.stderr
    assert f"{accuracy:.2%}" in done.stdout and "min of background" in done.stdout
