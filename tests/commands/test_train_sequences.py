"""Each kind of table task, from a file to a model that learned it and is exact in C."""

import json

import keras
import numpy as np
import pandas as pd
import pytest

import edgernn
from tests.tools import long_run

SMALL = {"units": 12, "epochs": 3}


def trained(tmp_path, data, **options):
    """The training report and the export, once the C is shown to match."""
    report = edgernn.train(data, out=tmp_path / "model.keras", **SMALL | options)
    edgernn.export(tmp_path / "model.keras", out=tmp_path / "export")
    assert edgernn.verify(tmp_path / "export", device="host")["passed"]
    return report, tmp_path / "export"


def test_folders_of_recordings_in_their_own_units(tmp_path, cli):
    rng = np.random.default_rng(0)
    for part in ("train", "test"):
        for label, pace in (("slow", 0.3), ('fa"st <b>', 1.2)):
            (tmp_path / "data" / part / label).mkdir(parents=True)
            for person in range(4):
                wave = np.sin(np.arange(300) * pace + rng.uniform(0, 6))
                columns = {
                    "pascals": 101_000 + 40 * wave,
                    "volts": rng.normal(0, 1e-4, 300),
                    "on": 1,
                }
                pd.DataFrame(columns).to_csv(tmp_path / "data" / part / label / f"{person}.csv")
    _, export = trained(tmp_path, tmp_path / "data", window=16, filters=8)

    scores = json.loads(cli("evaluate", export, tmp_path / "data", "--json").stdout)
    assert scores["examples"] == 2 * 4 * (300 // 16)
    assert min(scores["accuracy"], scores["float_accuracy"]) > 0.95

    recording = tmp_path / "data/test/slow/0.csv"
    windows = pd.read_csv(recording, index_col=0).to_numpy("float32")[:288].reshape(18, 16, 3)
    expected = keras.saving.load_model(tmp_path / "model.keras")(windows)
    np.testing.assert_allclose(edgernn.run(export, recording)["outputs"], expected, atol=0.02)

    cli("report", export, tmp_path / "data", "--out", tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    assert "fa&#34;st &lt;b&gt;" in page
    assert "instructions a step" in page
    assert page.count('src="data:image/svg+xml') == page.count("src=") == 5


def test_carried_state_labels_every_row(tmp_path):
    """A latch, whose pulses lie further apart than the window is long."""
    rng = np.random.default_rng(0)
    pulses = rng.choice([0, 1, -1], 6000, p=[0.96, 0.02, 0.02])
    level = pd.Series(np.where(pulses, pulses, np.nan)).ffill().fillna(1)
    pd.DataFrame({"pulse": pulses, "label": level}).to_csv(tmp_path / "latch.csv", index=False)
    _, export = trained(tmp_path, tmp_path / "latch.csv", window=8, carry_state=True, cell="lstm")
    scores = edgernn.evaluate(export, tmp_path / "latch.csv")
    assert scores["examples"] == 6000
    assert scores["accuracy"] > 0.95


@pytest.mark.parametrize(
    "options",
    [
        {"cell": "rnn", "layers": 2, "layer_norm": True},
        {"decoder": True, "cell": "lstm", "bidirectional": True},
    ],
)
def test_forecasts_beat_the_last_value(tmp_path, options):
    load = 5000 + 800 * np.sin(np.arange(3000) * 0.5)
    pd.DataFrame({"load": load}).to_csv(tmp_path / "load.csv")
    report, export = trained(
        tmp_path, tmp_path / "load.csv", forecast="load", window=8, horizon=3, **options
    )
    scores = edgernn.evaluate(export, tmp_path / "load.csv")
    assert scores["mae"] < 0.4 * np.abs(load[2:] - load[:-2]).mean()
    assert scores["float_mae"] == pytest.approx(report["validation_mae"], rel=0.1)


def test_padded_tokens_train_the_same_from_the_same_seed(tmp_path):
    rng = np.random.default_rng(0)
    x, lengths = rng.integers(1, 5, (300, 8)), rng.integers(2, 9, 300)
    np.savez(tmp_path / "a.npz", x=x, y=x[np.arange(300), lengths - 1], lengths=lengths)
    report, export = trained(tmp_path, tmp_path / "a.npz", epochs=6)
    assert edgernn.evaluate(export, tmp_path / "a.npz")["accuracy"] > 0.95
    assert (
        edgernn.train(tmp_path / "a.npz", out=tmp_path / "model.keras", units=12, epochs=6)
        == report
    )


def test_stacked_layers_ignore_padding_at_every_step(tmp_path):
    rng = np.random.default_rng(0)
    x, lengths = rng.normal(size=(200, 8, 2)).astype("f"), rng.integers(2, 9, 200)
    np.savez(tmp_path / "a.npz", x=x, y=(x[..., 0] > 0).astype(int), lengths=lengths)
    _, export = trained(tmp_path, tmp_path / "a.npz", layers=2, bidirectional=True, epochs=7)
    assert edgernn.evaluate(export, tmp_path / "a.npz")["accuracy"] > 0.95
    padded = np.pad(x[:, :3], ((0, 0), (0, 5), (0, 0)))
    expected = keras.saving.load_model(tmp_path / "model.keras")(padded)[:, :3]
    np.testing.assert_allclose(edgernn.run(export, x[:, :3])["outputs"], expected, atol=0.03)


@long_run
def test_compare_keeps_to_a_budget_and_saves_the_best(tmp_path, monkeypatch):
    monkeypatch.setattr("edgernn.hardware.counting.LONGEST_TRACE", 0)  # it reads no layers' costs
    x = np.random.default_rng(0).normal(size=(200, 4, 2))
    np.savez(tmp_path / "a.npz", x=x, y=x[:, 0, 0] * x[:, -1, 1])
    out = tmp_path / "best.keras"
    report = edgernn.compare(tmp_path / "a.npz", max_instructions=1500, units=12, epochs=1, out=out)
    models = {model["cell"]: model for model in report["models"]}
    assert all(model["instructions_per_step"] <= 1500 for model in models.values())
    assert models["rnn"]["units"] > max(models["gru"]["units"], models["lstm"]["units"])
    assert models[report["best"]]["mae"] == min(model["mae"] for model in models.values())
    assert keras.saving.load_model(out).count_params() == models[report["best"]]["parameters"]
