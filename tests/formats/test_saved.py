"""Models and exports that released versions saved. Add to these files, but never regenerate them.

Each archive holds export/, its model.keras unless it was enrolled, and expected.npz: inputs, and
their raw outputs.
"""

import json
import zipfile
from pathlib import Path

import numpy as np
import pytest

import edgernn
from tests.audio.material import read, write
from tests.importers import checks

ARCHIVES = sorted(Path(__file__).parent.glob("*.zip"))
TRAINED = [path for path in ARCHIVES if "enrolled" not in path.stem]


@pytest.fixture(params=ARCHIVES, ids=lambda path: path.stem)
def saved(request, tmp_path):
    with zipfile.ZipFile(request.param) as archive:
        archive.extractall(tmp_path)
    return tmp_path


def test_the_export_still_computes_the_same_bits(saved):
    export, expected = saved / "export", np.load(saved / "expected.npz")
    for engine in ("reference", "litert"):
        actual = edgernn.run(export, expected["x"], engine=engine, raw=True)["outputs"]
        np.testing.assert_equal(actual, expected["y"])
    assert edgernn.verify(export, device="host")["passed"]


def test_a_denoiser_still_gives_the_same_samples(tmp_path):
    with zipfile.ZipFile(Path(__file__).with_name("version_2_denoiser.zip")) as archive:
        archive.extractall(tmp_path)
    expected = np.load(tmp_path / "expected.npz")
    noisy = write(tmp_path / "noisy.wav", expected["samples"])
    edgernn.run(tmp_path / "export", noisy, out=tmp_path / "cleaned.wav")
    np.testing.assert_equal(read(tmp_path / "cleaned.wav"), expected["cleaned"])


@pytest.mark.parametrize("saved", TRAINED, indirect=True, ids=lambda path: path.stem)
def test_the_model_still_exports_with_all_that_training_noted(saved):
    x, manifest = np.load(saved / "expected.npz")["x"], saved / "export" / "edgernn.json"
    before = checks.outputs_of(saved / "export", [x], engine="float")
    noted = json.loads(manifest.read_text())["training"]
    (noted["validation"] or {}).pop("series", None)  # values of the user's, which no export keeps
    edgernn.export(saved / "model.keras", out=saved / "export")
    checks.assert_equal_to_framework(
        checks.outputs_of(saved / "export", [x], engine="float"), before
    )
    assert noted.items() <= json.loads(manifest.read_text())["training"].items()


def test_a_newer_format_is_refused_by_name(saved):
    manifest = saved / "export" / "edgernn.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format_version": 1000}))
    with pytest.raises(edgernn.InputError, match="newer edgernn"):
        edgernn.verify(saved / "export")
