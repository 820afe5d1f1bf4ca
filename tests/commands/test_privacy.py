"""The files that users share hold none of their data, and still export well."""

import io
import json
import re
import zipfile
from pathlib import Path

import keras
import numpy as np
import pandas as pd
import pytest

import edgernn
from edgernn.formats.export_folder import open_export
from edgernn.formats.notes import CALIBRATION_MEMBER, OUTPUTS_MEMBER, read_notes

FORMATS = Path(__file__).parents[1] / "formats"
NUMBER = re.compile(rb"-?\d+\.\d+(?:e[-+]?\d+)?")


def numbers_in(name, data):
    """Every real number that a file holds as an array or as text, archives included."""
    if name.endswith((".keras", ".npz")):
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            parts = [numbers_in(member, archive.read(member)) for member in archive.namelist()]
        return np.concatenate(parts)
    if name.endswith(".npy"):
        return np.load(io.BytesIO(data)).ravel().astype(float)
    return np.array(NUMBER.findall(data), float)


def leaked(secrets, *paths):
    """How many of these values stand, to six digits, in the files and folders."""
    files = [file for path in paths for file in [path, *path.rglob("*")] if file.is_file()]
    held = np.concatenate([numbers_in(file.name, file.read_bytes()) for file in files])

    def rounded(values):
        return {f"{value:.6g}" for value in np.ravel(values).astype(float)}

    return len(rounded(secrets) & rounded(held))


@pytest.fixture
def patient():
    rng = np.random.default_rng(0)
    walks = np.cumsum(rng.normal(size=(400, 2)), axis=0) * [3, 0.4] + [140, 80]
    return pd.DataFrame(walks.round(4), columns=["glucose", "weight"])


@pytest.mark.parametrize(
    "job", [{"forecast": "glucose"}, {"predict": "glucose"}, {"anomaly": True}], ids=str
)
def test_a_trained_model_and_its_export_hold_no_row(job, patient, tmp_path, capsys):
    table, model, export = tmp_path / "patient.csv", tmp_path / "model.keras", tmp_path / "net"
    patient.to_csv(table, index=False)
    size = {} if "anomaly" in job else {"epochs": 1, "units": 8, "window": 16}
    edgernn.train(table, out=model, **job, **size)
    edgernn.export(model, out=export)
    assert "earlier release" not in capsys.readouterr().err
    assert leaked(patient, table) == patient.size
    assert leaked(patient, model, export) < 0.1 * patient.size  # some agree by chance

    scores = edgernn.evaluate(export, table)
    assert scores.distance_from_float < 0.02 and scores.seen_in_training
    assert "it has seen these examples" in capsys.readouterr().err
    (patient[::-1]).to_csv(tmp_path / "other.csv", index=False)
    assert not edgernn.evaluate(export, tmp_path / "other.csv").seen_in_training

    # Eight bits have no room to spare, so they need the range that the real outputs had.
    if "anomaly" not in job:
        edgernn.export(model, out=tmp_path / "narrow", io="int8")
        (port,) = open_export(tmp_path / "narrow").manifest.outputs
        ends = np.array(port.range) * port.scale + port.offset
        ((low,), (high,)) = read_notes(model)[0].output_range
        assert ends[0] <= low and high <= ends[1]
    edgernn.report(export, out=tmp_path / "page.html")
    assert leaked(patient, tmp_path / "page.html") < 0.1 * patient.size


@pytest.mark.parametrize("is_stateful", [False, True])
def test_an_imported_models_export_holds_no_row(is_stateful, patient, tmp_path):
    cell = keras.layers.GRU(4, stateful=is_stateful)
    scaling = keras.layers.Normalization(mean=[140, 80], variance=[900, 25])
    model = keras.Sequential([keras.Input((20, 2), 1), scaling, cell])
    edgernn.export(model, calibration=patient.to_numpy().reshape(-1, 20, 2), out=tmp_path)
    assert leaked(patient, tmp_path) < 0.02 * patient.size
    assert edgernn.verify(tmp_path, device="host").passed


@pytest.fixture
def old_model(tmp_path):
    with zipfile.ZipFile(FORMATS / "version_1_decoder.zip") as archive:
        archive.extractall(tmp_path)
    return tmp_path / "model.keras"


def test_a_new_export_of_an_older_model_holds_none_of_its_samples(old_model, tmp_path, capsys):
    (samples,) = read_notes(old_model)[1].values()
    series = json.loads((tmp_path / "export" / "edgernn.json").read_text())["training"]
    secrets = np.append(samples, series["validation"]["series"]["true"])
    held_before = leaked(secrets, tmp_path / "export")
    edgernn.export(old_model, out=tmp_path / "export")
    assert "holds samples of its training data" in capsys.readouterr().err
    assert leaked(secrets, tmp_path / "export") < held_before / 5


def test_a_report_on_an_older_export_plots_none_of_its_validation_data(old_model, tmp_path):
    edgernn.report(tmp_path / "export", out=tmp_path / "page.html")
    assert "True and predicted values" not in (tmp_path / "page.html").read_text()


def test_an_older_model_exports_with_its_samples_taken_out(old_model, tmp_path):
    (samples,) = read_notes(old_model)[1].values()
    bare = tmp_path / "bare.keras"
    with zipfile.ZipFile(old_model) as old, zipfile.ZipFile(bare, "w") as new:
        for member in set(old.namelist()) - {CALIBRATION_MEMBER, OUTPUTS_MEMBER}:
            new.writestr(member, old.read(member))
    with pytest.raises(edgernn.InputError, match="Give --calibration"):
        edgernn.export(bare, out=tmp_path / "net")
    edgernn.export(bare, calibration=samples, out=tmp_path / "net")
    assert open_export(tmp_path / "net").notes.feedback
