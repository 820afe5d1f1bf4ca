"""An export does not go unchecked in silence because its runtime gives no verdict."""

import sys

import numpy as np
import onnx
import pytest
import tf_keras
from onnx import TensorProto, helper, numpy_helper

import edgernn
from edgernn import InputError, ToolError
from tests.importers import checks
from tests.importers.conversion import converted

pytestmark = pytest.mark.filterwarnings("ignore")  # the frameworks' own
X = np.random.default_rng(0).normal(size=(8, 3, 3)).astype(np.float32)
OFFSETS = np.float32([1, 2, 4])


def onnx_file(nodes, opset, path):
    ends = [[helper.make_tensor_value_info(name, TensorProto.FLOAT, (1, 3, 3))] for name in "xy"]
    graph = helper.make_graph(nodes, "g", *ends, [numpy_helper.from_array(OFFSETS, "b")])
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)]), path)
    return path


def adding(folder):
    return onnx_file([helper.make_node("Add", ["x", "b"], ["y"])], 13, folder / "m.onnx")


def old_scan():
    ends = [[helper.make_tensor_value_info(name, TensorProto.FLOAT, [3])] for name in "uv"]
    body = helper.make_graph([helper.make_node("Relu", ["u"], ["v"])], "body", *ends)
    return helper.make_node("Scan", ["", "x"], ["y"], body=body, num_scan_inputs=1)


def normalization(outputs, **options):
    return helper.make_node("BatchNormalization", ["x", *"bbbb"], outputs, **options)


@pytest.mark.parametrize(
    ("opset", "node", "cause"),
    [
        (5, helper.make_node("Relu", ["x"], ["y"]), "opset 5"),
        (6, helper.make_node("Add", ["x", "b"], ["y"], broadcast=1, axis=1), "along axis 1"),
        (6, helper.make_node("PRelu", ["x", "b"], ["y"]), "along the channels"),
        (6, helper.make_node("Dropout", ["x"], ["y"]), "as in training"),
        (8, old_scan(), "an input of their lengths"),
        (8, normalization(["y"], spatial=0), "spatial=0"),
        (9, normalization(["y", *"mnpq"]), "as in training"),
    ],
)
def test_an_operator_that_meant_something_else_is_refused(opset, node, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        edgernn.export(onnx_file([node], opset, tmp_path / "m"), calibration=X, out=tmp_path / "e")


def test_an_old_operator_that_means_the_same_is_read(tmp_path):
    node = helper.make_node("Add", ["x", "b"], ["y"], broadcast=1)
    edgernn.export(onnx_file([node], 6, tmp_path / "m"), calibration=X, out=tmp_path / "e")
    checks.assert_close(tmp_path / "e", X, [X + OFFSETS])


@pytest.mark.parametrize("error", ["ImportError", "AttributeError"])
def test_an_onnxruntime_that_does_not_start_stops_the_export(error, tmp_path, monkeypatch, capsys):
    """As one that was built for numpy 1 does beside numpy 2."""
    (tmp_path / "onnxruntime.py").write_text(
        f"import traceback\ntraceback.print_stack()\nraise {error}('_ARRAY_API not found')"
    )
    monkeypatch.delitem(sys.modules, "onnxruntime", raising=False)
    monkeypatch.syspath_prepend(tmp_path)
    path, folder = adding(tmp_path), tmp_path / "export"
    with pytest.raises(ToolError, match=r"does not start.*_ARRAY_API.*upgrade onnxruntime"):
        edgernn.export(path, calibration=X, out=folder)
    assert not folder.exists() and "File " not in capsys.readouterr().err
    report = edgernn.export(path, calibration=X, expected=X + OFFSETS, out=folder)
    assert report["checked_against"] == ["expected"]


def test_without_onnxruntime_the_export_says_that_it_is_unchecked(tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    report = edgernn.export(adding(tmp_path), calibration=X, out=tmp_path / "export")
    assert not report["checked_against"] and "it is not installed" in capsys.readouterr().err
    checks.assert_close(tmp_path / "export", X, [X + OFFSETS])


def test_a_litert_that_does_not_start_is_not_called_a_damaged_file(tmp_path, monkeypatch):
    model = tf_keras.Sequential([tf_keras.Input((3, 3), 1), tf_keras.layers.Dense(2)])
    path = converted(model, tmp_path / "m.tflite")
    (tmp_path / "ai_edge_litert.py").write_text("raise ImportError('GLIBC_2.99 not found')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))  # which only LiteRT's own process reads
    with pytest.raises(ToolError, match=r"does not start.*GLIBC.*upgrade ai-edge-litert"):
        edgernn.export(path, calibration=X, out=tmp_path / "export")
