"""A file that edgernn cannot export is called what it is, with a way that works."""

import io
import json
import pickle
import zipfile

import h5py
import keras
import pytest
import tf_keras
import torch

from tests.importers.keras_files import X, built, checks_of_right_export, refusal, saved

pytestmark = pytest.mark.filterwarnings("ignore")  # the frameworks' own


@pytest.mark.parametrize(
    ("content", "kind"),
    [
        ({"version": "0.5.4", "architecture": "LSTM", "weights": [0.1]}, "Neural Amp Modeler"),
        ({"model_data": {"unit_type": "LSTM"}, "state_dict": {}}, "guitar amplifier"),
        ({"in_shape": [None, None, 1], "layers": []}, "RTNeural"),
        ({"modelTopology": {}, "weightsManifest": []}, "TensorFlow.js"),
        ({"labels": []}, "JSON of no kind"),
    ],
)
def test_json_is_known_by_its_keys(content, kind, tmp_path):
    (tmp_path / "m").write_text(json.dumps(content))
    message = refusal(tmp_path / "m")
    assert kind in message and "no weights" not in message


def test_files_of_other_tools_are_named(tmp_path):
    net, x = torch.nn.Linear(3, 2), torch.zeros(1, 3)
    torch.save(net.state_dict(), tmp_path / "checkpoint.pt")
    torch.jit.trace(net, x).save(tmp_path / "script.pt")
    (tmp_path / "m.pkl").write_bytes(pickle.dumps([]))
    (tmp_path / "m.safetensors").write_bytes(b"{" + bytes(7) + b"{}")
    with h5py.File(tmp_path / "data.h5", "w") as file:
        file["x"] = X
    kinds = {
        "checkpoint.pt": "PyTorch checkpoint",
        "script.pt": "torch.jit.load",
        "m.pkl": "a pickle",
        "m.safetensors": "weights but no model",
        "data.h5": "not one of Keras's",
    }
    for name, kind in kinds.items():
        assert kind in refusal(tmp_path / name)


def test_the_way_that_is_named_for_a_saved_model_of_keras_2_works(tmp_path):
    model = built(tf_keras, lambda L, x: L.Dense(2)(x))
    model.save(tmp_path / "folder")
    assert 'load_model(FOLDER, compile=False).save("model.h5")' in refusal(tmp_path / "folder")
    tf_keras.models.load_model(tmp_path / "folder", compile=False).save(tmp_path / "model.h5")
    assert checks_of_right_export(tmp_path / "model.h5", X, model(X)) == ["keras"]
    (tmp_path / "folder" / "keras_metadata.pb").unlink()
    assert "tf2onnx.convert --saved-model" in refusal(tmp_path / "folder")


def test_an_archive_whose_weights_lie_where_hdf5_looks_for_its_start(tmp_path):
    model = built(keras, lambda L, x: L.Dense(2)(x))
    whole = zipfile.ZipFile(io.BytesIO(saved(model, tmp_path / "m.keras").read_bytes()))
    with zipfile.ZipFile(tmp_path / "m.keras", "w") as archive:
        headers = 2 * 30 + len("padding") + len("model.weights.h5")
        archive.writestr("padding", bytes(512 - headers))
        for name in ("model.weights.h5", "config.json", "metadata.json"):
            archive.writestr(name, whole.read(name))
    assert h5py.is_hdf5(tmp_path / "m.keras")
    assert checks_of_right_export(tmp_path / "m.keras", X, model(X)) == ["keras"]
