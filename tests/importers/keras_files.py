"""Keras files for tests: saved, edited as other versions would have written them, and exported."""

import json
import zipfile

import h5py
import numpy as np
import pytest

import edgernn
from tests.importers import checks

X = np.random.default_rng(0).normal(size=(12, 6, 3)).astype(np.float32)
IS_DATA = np.random.default_rng(1).random((12, 6)) < 0.6
IS_DATA[:, 3], IS_DATA[0, 0] = True, False
PADDED = X * IS_DATA[..., None]


def built(package, function, inputs=1):
    """`function` takes the package's layers and the inputs."""
    package.utils.set_random_seed(0)
    given = [package.Input(X.shape[1:]) for _ in range(inputs)]
    return package.Model(given if inputs > 1 else given[0], function(package.layers, *given))


def saved(model, path, version=None):
    model.save(path)
    if version:
        with h5py.File(path, "r+") as file:
            file.attrs["keras_version"] = version
    return path


def edit_config(path, change):
    if path.suffix == ".h5":
        with h5py.File(path, "r+") as file:
            config = json.loads(file.attrs["model_config"])
            change(config)
            file.attrs["model_config"] = json.dumps(config)
        return
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    config = json.loads(members["config.json"])
    change(config)
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in (members | {"config.json": json.dumps(config)}).items():
            archive.writestr(name, content)


def last_layer(config):
    return config["config"]["layers"][-1]


def checks_of_right_export(path, x, expected):
    """Asserts that the export's float model gives `expected`."""
    folder = path.with_name(f"{path.name}.export")
    report = edgernn.export(path, calibration=x, out=folder)
    expected = expected if isinstance(expected, list) else [expected]
    actual = checks.outputs_of(folder, x, engine="float")
    checks.assert_equal_to_framework(actual, [np.array(y) for y in expected])
    return report["checked_against"]


def refusal(path, x=X):
    folder = path.with_name("refused")
    with pytest.raises(edgernn.InputError) as raised:
        edgernn.export(path, calibration=x, out=folder)
    assert not folder.exists()
    return str(raised.value)
