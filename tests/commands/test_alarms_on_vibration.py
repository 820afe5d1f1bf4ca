"""An alarm on fast signals, from a table and from sound files."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile

import edgernn
from edgernn import InputError
from edgernn.formats.export_folder import open_export
from edgernn.graph.alarm import ColumnSpectra
from edgernn.signal.column_spectra import band_features
from tests.packaging.test_arduino import with_compilers
from tests.tasks.machines import hum, ringing

pytestmark = pytest.mark.filterwarnings("ignore")  # Keras's own

RATE, HOP, RING_HZ = 12_000, 128, 3200


def test_a_band_is_the_logarithm_of_its_mean_power():
    spectra, rng = ColumnSpectra(256, 128, (2, 4, 40, 128)), np.random.default_rng(0)
    rows = np.rint(rng.normal(size=(400, 2)) * [30, 5000]).astype(int)
    taper = np.hanning(257)[:-1]
    frames = np.array([rows[start : start + 256].T * taper for start in (0, 128)])
    powers = np.abs(np.fft.rfft(frames)) ** 2 / np.sum(taper**2)
    means = np.stack([part.mean(axis=2) for part in np.split(powers, spectra.edges, 2)[1:-1]], 2)
    expected = np.log2(1 + means).reshape(2, 6)
    np.testing.assert_allclose(band_features(spectra, rows) / 256, expected, atol=0.02)


@pytest.fixture(scope="module")
def motor(tmp_path_factory):
    """Two axes, of which one has gravity. From 1 s to 1.5 s the second rings, 10 dB down."""
    folder, rng = tmp_path_factory.mktemp("motor"), np.random.default_rng(0)
    table = pd.DataFrame({"x": hum(rng, 4 * RATE, RATE), "z": 9.8 + hum(rng, 4 * RATE, RATE)})
    table[: 2 * RATE].to_csv(folder / "normal.csv", index=False, float_format="%.4f")
    edgernn.train(folder / "normal.csv", anomaly=True, rate=RATE, out=folder / "model.keras")
    edgernn.export(folder / "model.keras", out=folder / "export", updatable=True)
    later = table[2 * RATE :].reset_index(drop=True).assign(anomaly=0)
    damaged = later.index[RATE : RATE * 3 // 2]
    later.loc[damaged, "z"] += ringing(rng, len(damaged), RATE, RING_HZ) * later.z.std() / 10**0.5
    later.loc[damaged, "anomaly"] = 1
    later.to_csv(folder / "later.csv", index=False, float_format="%.4f")
    return folder / "export", folder / "later.csv", later[["x", "z"]].to_numpy()


def test_a_faint_new_vibration_is_found_in_the_tables_own_rows(motor):
    export, table, _ = motor
    seen = edgernn.spot(export, table)
    (event,) = seen.detections
    assert (seen.rows, event.column, event.kind) == (2 * RATE, "z", "spectrum")
    assert RATE - HOP < event.row < RATE + 8 * HOP and 0 < event.end_row - 1.5 * RATE < 50 * HOP
    assert event.band_hz[0] - 400 < RING_HZ < event.band_hz[1] + 400
    scores = edgernn.evaluate(export, table)
    assert np.sum(scores.confusion, axis=0)[1] == event.end_row - event.row
    assert scores.distance_from_float < 0.02


def test_a_steady_tone_may_grow_by_a_decibel_and_a_half(motor):
    export, _, rows = motor
    louder = rows[:RATE] + 0.18 * np.sin(2 * np.pi * 157 * np.arange(RATE) / RATE)[:, None]
    assert not edgernn.spot(export, louder).detections


def test_sensors_are_checked_at_every_row(motor):
    export, _, rows = motor
    rows = rows[:RATE].copy()
    rows[3000, 1], rows[8000:, 0] = np.nan, 0
    missing, frozen = edgernn.spot(export, rows).detections
    assert (missing.kind, missing.column, missing.row) == ("missing", "z", 3000 // HOP * HOP)
    assert (frozen.kind, frozen.column, frozen.end_row) == ("frozen", "x", RATE)
    with pytest.raises(InputError, match="too short"):
        edgernn.spot(export, rows[:300])


def test_the_rows_after_the_last_whole_frame_are_judged(motor):
    export, _, rows = motor
    rows = rows[: 20 * HOP + 50].copy()
    assert not edgernn.spot(export, rows).detections
    rows[-3, 1] = np.nan
    (event,) = edgernn.spot(export, rows).detections
    assert (event.kind, event.column, round(event.score)) == ("missing", "z", 256)
    assert (event.row, event.end_row) == (20 * HOP, len(rows))


def test_the_readme_and_the_basic_sketch_feed_rows_to_the_spotter(motor, tmp_path):
    export, sketch = motor[0], tmp_path / "Basic.ino"
    readme = (export / "README.md").read_text()
    assert "net_spotter_feed(" in readme and "net_step(" not in readme
    text = (export / "examples/Basic/Basic.ino").read_text()
    sketch.write_text(text.replace("NULL);", "NULL); if (spotter.latest.is_open) delay(0);"))
    with_compilers(export, sketch, tmp_path)  # the mock's delay ends the program
    assert subprocess.check_output([tmp_path / "program"], timeout=60).endswith(b" in x\n")


def test_a_device_does_the_same_within_the_stated_cost(motor, tmp_path):
    export, _, rows = motor
    rows, fixed = rows[RATE - 20 * HOP :][: 40 * HOP + 9], tmp_path / "fixed"
    stated = edgernn.export(export.with_name("model.keras"), out=fixed, target="cortex-m4")
    assert edgernn.spot(fixed, rows, device="qemu-m4") == edgernn.spot(fixed, rows)
    measured = edgernn.bench(fixed)
    per_step = stated.estimated_total_instructions_per_step["cortex-m4"]
    assert measured.instructions_per_second == pytest.approx(per_step * RATE / HOP, rel=0.1)
    assert measured.instructions_per_second < 5e6
    assert stated.flash_bytes == pytest.approx(measured.flash_bytes, rel=0.1)
    assert measured.ram_bytes <= stated.ram_bytes <= 1.15 * measured.ram_bytes


def test_verify_sees_wrong_bands_and_saves_the_rows_that_show_it(motor, tmp_path):
    export, _, rows = motor
    header = shutil.copytree(export, tmp_path / "export") / "src/edgernn_column_spectra.h"
    header.write_text(header.read_text().replace(">> (16 - bits))", ">> (16 - bits)) + 1"))
    mismatch = edgernn.verify(tmp_path / "export", device="host", inputs=rows[:3000]).mismatch
    replayed = edgernn.verify(export, device="host", inputs=mismatch.replay)
    Path(mismatch.replay).unlink()
    assert mismatch.what == "score" and replayed.passed and replayed.steps == 3000 // HOP - 1


def test_an_update_brings_another_scale_for_the_rows(motor, tmp_path):
    export, _, rows = motor
    louder = pd.read_csv(export.with_name("normal.csv")) * [3, 1]
    louder.to_csv(tmp_path / "normal.csv", index=False)
    options = {"anomaly": True, "rate": RATE, "out": tmp_path / "model.keras"}
    edgernn.train(tmp_path / "normal.csv", **options, lags=open_export(export).notes.normal.lags)
    edgernn.update(export, tmp_path / "model.keras", out=(weights := tmp_path / "new.weights"))
    assert edgernn.spot(export, rows[:RATE] * [3, 1]).detections
    assert not edgernn.spot(export, rows[:RATE] * [3, 1], weights=weights).detections
    assert edgernn.verify(export, weights=weights, device="host").passed
    edgernn.train(tmp_path / "normal.csv", **options, watch="rows", predictor="linear")
    with pytest.raises(InputError, match="needs `train --watch spectra"):
        edgernn.update(export, tmp_path / "model.keras", out=weights)


def test_sound_files_are_learnt_at_their_own_rate_and_labelled_by_their_folders(tmp_path):
    rng, rate = np.random.default_rng(0), 22_050
    ring = ringing(rng, rate, rate, 7000) / 4
    sounds = {
        "train/normal/a.wav": hum(rng, 2 * rate, rate),
        "train/broken/b.wav": hum(rng, rate, rate) + ring,
        "test/normal/c.wav": hum(rng, rate, rate),
        "test/broken/d.wav": hum(rng, rate, rate) + ring,
    }
    for name, samples in sounds.items():
        (tmp_path / "data" / name).parent.mkdir(parents=True)
        soundfile.write(tmp_path / "data" / name, samples / 20, rate)
    edgernn.train(tmp_path / "data", anomaly=True, out=tmp_path / "model.keras")
    edgernn.export(tmp_path / "model.keras", out=(export := tmp_path / "export"))
    header = (export / "src/net.h").read_text()
    assert "NET_RATE_HZ 22050.0f" in header and "NET_TAKES_COUNTS 1" in header
    scores = edgernn.evaluate(export, tmp_path / "data", background=tmp_path / "data/test/normal")
    assert scores.false_alarm_rate == 0 and scores.missed_alarm_rate < 0.2
    assert scores.background.false_events == 0
    (event,) = edgernn.spot(export, tmp_path / "data/test/broken/d.wav").detections
    (of_array,) = edgernn.spot(export, sounds["test/broken/d.wav"] / 20).detections
    assert (event.column, event.end_row) == ("sound", of_array.end_row) and event.end_row > 21_000
    assert event.score == pytest.approx(of_array.score, rel=0.05)
    with pytest.raises(InputError, match="--columns does not apply to audio"):
        edgernn.train(tmp_path / "data", anomaly=True, columns="a", out=tmp_path / "m.keras")
