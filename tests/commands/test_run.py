"""`run` on each engine."""

import json

import numpy as np
import pytest

import edgernn
from tests.hardware.models import OUTPUTS, export_model, random_inputs
from tests.importers.checks import require_tflite_micro

ENGINES = [{"engine": "litert"}, {"device": "qemu-m4"}, {"engine": "tflm"}]


@pytest.mark.parametrize("io", ["int16", "int8"])
def test_engines_saturate_alike_and_forget_at_a_reset(io, tmp_path):
    export = export_model(tmp_path / "export", io=io)
    a, b = random_inputs(2)
    b[:3] = [[1e6], [-1e6], [1e20]]
    x = np.stack([a, b, a])
    reference = edgernn.run(export, x, raw=True)
    y = reference["outputs"]
    assert reference["clipped"] == b[:3].size and y.dtype == io
    assert (y[0] == y[2]).all() and (y[0] != y[1]).any()
    for engine in ENGINES:
        if engine == {"engine": "tflm"}:
            require_tflite_micro()
        np.testing.assert_equal(edgernn.run(export, x, raw=True, **engine), reference)


def test_the_command_saves_or_prints_and_counts_what_it_clipped(tmp_path, cli):
    export, x = export_model(tmp_path / "export"), random_inputs(3)
    x[0, 0, :2] = 1e4
    np.save(tmp_path / "x.npy", x)
    done = cli("run", export, tmp_path / "x.npy", "--out", tmp_path / "y.npy", "--json")
    assert "2 input values" in done.stderr
    saved = np.load(tmp_path / "y.npy")
    assert saved.shape == (3, OUTPUTS)
    np.testing.assert_equal(np.float32(json.loads(done.stdout)["outputs"]), saved)
