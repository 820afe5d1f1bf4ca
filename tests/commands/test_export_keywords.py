"""What export does for a model that hears audio."""

import numpy as np
import pytest
import soundfile

import edgernn
from edgernn.formats.export_folder import open_export
from edgernn.graph.integer import Elementwise
from tests.hardware.models import save_uneven_spotter


def has_gains(export):
    return any(isinstance(node, Elementwise) for node in open_export(export).model.graph.nodes)


def test_column_gains_go_into_the_weights(tmp_path, monkeypatch):
    model = save_uneven_spotter(tmp_path / "new.keras", "log-mel-2", 64)
    folded = edgernn.export(model, out=tmp_path / "folded")
    monkeypatch.setattr("edgernn.tasks.compiling.equalized", lambda graph: graph)
    dropped = edgernn.export(model, out=tmp_path / "dropped")
    assert not has_gains(folded["out"])
    assert folded["distance_from_float"] < 0.6 * dropped["distance_from_float"]
    x = np.random.default_rng(0).uniform(0, 8, (2, 9, 64))
    first, second = (edgernn.run(e["out"], x, engine="float")["outputs"] for e in (folded, dropped))
    np.testing.assert_allclose(first, second, atol=1e-5)


def test_clips_become_steps_for_calibration_and_for_a_run(tmp_path):
    (tmp_path / "clips").mkdir()
    samples = np.random.default_rng(0).normal(0, 0.01, 16_000)  # with its tail, 59 frames
    soundfile.write(tmp_path / "clips" / "noise.wav", samples, 16_000)
    model = save_uneven_spotter(tmp_path / "model.keras", "log-mel-2", 96)
    export = edgernn.export(model, calibration=tmp_path / "clips", out=tmp_path / "net")["out"]
    assert [x.shape for x in open_export(export).samples.values()] == [(4, 19, 96)]
    assert edgernn.run(export, tmp_path / "clips")["outputs"].shape == (1, 19, 3)
    assert open_export(export).manifest["audio"]["hops_per_step"] == 3


@pytest.mark.parametrize("width", [40, 160])
def test_an_input_that_is_not_one_to_four_frames_is_refused(width, tmp_path):
    model = save_uneven_spotter(tmp_path / "model.keras", "log-mel-2", width)
    with pytest.raises(edgernn.InputError, match="from 1 to 4 frames"):
        edgernn.export(model, out=tmp_path / "net")
