"""Models that compress a spectrum, whose bins differ in size by thousands to one."""

import numpy as np
import pytest

import edgernn
from tests.importers import checks
from tests.importers.onnx_graphs import GraphWriter, in_onnxruntime

LEVELS = np.float32([30, 0.01, 30, 0.01])  # real parts, then imaginary parts


def spectra(count, seed):
    return LEVELS * np.random.default_rng(seed).normal(size=(count, 40, 4)).astype(np.float32)


def exported(compress, calibration, folder):
    g = GraphWriter()
    real, imaginary = (g.Slice("x", [first], [first + 2], [2]) for first in (0, 2))
    power = g.Add(g.Mul(real, real), g.Mul(imaginary, imaginary))
    path = g.save(
        folder / "model.onnx", [g.MatMul(compress(g, power), np.eye(2, dtype=np.float32))]
    )
    edgernn.export(path, calibration=calibration, out=folder / "net")
    return path


@pytest.mark.parametrize(
    "compress",
    [
        lambda g, power: g.Log(g.Add(power, 1e-12)),
        lambda g, power: g.Log(g.Add(power, 1e-4)),
        lambda g, power: g.Log(g.Max(power, 1e-5)),
        lambda g, power: g.Pow(g.Add(power, 1e-8), 0.15),
        lambda g, power: g.Log(g.Max(g.Sqrt(power), 1e-12)),
    ],
)
def test_a_faint_bin_keeps_its_bits_beside_a_loud_one(compress, tmp_path):
    path, x = exported(compress, spectra(20, seed=0), tmp_path), spectra(3, seed=1)
    (actual,), expected = checks.outputs_of(tmp_path / "net", x), in_onnxruntime(path, x)
    assert checks.distance(actual[..., 1], expected[..., 1]) < 0.03
    assert edgernn.verify(tmp_path / "net", device="host")["passed"]


def test_digital_silence_is_not_taken_for_a_faint_sound(tmp_path):
    x = spectra(20, seed=0)
    x[:, :5] = 0
    path = exported(lambda g, power: g.Log(g.Add(power, 1e-24)), x, tmp_path)
    checks.assert_close(tmp_path / "net", x[:2], [in_onnxruntime(path, x[:2])], limit=0.01)
