"""When the energy gate opens and shuts, and that each command hears through it."""

from functools import partial

import numpy as np
import pytest
import soundfile

import edgernn
from edgernn.engines.reference import Reference
from edgernn.formats.export_folder import open_export
from edgernn.graph.front_ends import LOG_MEL_2, SAMPLE_RATE
from edgernn.graph.spotter import SCORE_ONE, Framing, Gate
from edgernn.signal.detector import RunningDetector
from edgernn.signal.front_end import in_steps, integer_features
from edgernn.signal.gate import RunningGate
from edgernn.tasks.keywords.stream_errors import detector_scores
from edgernn.tasks.keywords.trials import splice
from tests.hardware.models import export_model

FRAMES = 50  # in a second


def noise(*parts):
    """Each part is its seconds and its RMS."""
    rng = np.random.default_rng(0)
    pieces = [rng.normal(0, level, int(seconds * SAMPLE_RATE)) for seconds, level in parts]
    return np.concatenate(pieces).round().astype(np.int16)


def is_open(samples):
    return RunningGate(Gate(), LOG_MEL_2.bands).is_open(integer_features(samples, LOG_MEL_2))


def test_it_shuts_again_after_the_noise_has_risen_and_opens_for_a_sound_above_that():
    found = is_open(noise((1, 0), (14, 30), (0.2, 60), (2, 30)))
    assert not found[: FRAMES - 2].any() and found[FRAMES : 3 * FRAMES].all()
    assert found[12 * FRAMES : 15 * FRAMES - 2].mean() < 0.2
    assert found[15 * FRAMES + 2 : int(15.55 * FRAMES)].all() and not found[int(15.7 * FRAMES)]


def test_a_soft_sound_opens_it_soon_after_loud_noise_has_stopped():
    found = is_open(noise((14, 100), (0.6, 3), (0.2, 12)))
    assert not found[int(14.5 * FRAMES)] and found[-5:].all()


@pytest.mark.parametrize("frames_per_step", [1, 2, 3, 4])
def test_evaluate_scores_a_stream_as_the_spotter_does(frames_per_step, tmp_path):
    framing = Framing(LOG_MEL_2, frames_per_step)
    export = export_model(tmp_path / "net", labels=["yes", "no"], framing=framing, gate=True)
    model = open_export(export).model
    # The second pause is shorter than what the network catches up on.
    streams = [noise((0.5, 0.4), (0.1, 9), (pause, 0.4), (0.1, 9)) for pause in (1, 0.55)]
    trials = [splice(samples, [], framing) for samples in streams]
    for samples, scores in zip(streams, detector_scores(model, trials), strict=True):
        detector = RunningDetector(model, Reference(model.graph.stages[0]))
        expected = detector.score(in_steps(integer_features(samples, LOG_MEL_2), framing))
        assert 0.2 < expected.any(axis=1).mean() < 0.8
        np.testing.assert_equal(scores[: len(expected)] * SCORE_ONE, expected)


def test_quiet_gives_no_keyword_and_no_label_only_behind_a_gate(tmp_path):
    (tmp_path / "clips" / "silence").mkdir(parents=True)
    clip = tmp_path / "clips" / "silence" / "faint.wav"
    soundfile.write(clip, noise((1, 0.4)), SAMPLE_RATE)
    keyword_model = partial(export_model, labels=["yes", "no", "silence"])
    for gate in (False, True):
        export = keyword_model(tmp_path / str(gate), gate=gate)
        assert bool(edgernn.spot(export, clip)["detections"]) != gate
        scores = edgernn.evaluate(export, tmp_path / "clips")
        assert (scores["accuracy"], scores["float_accuracy"]) == (gate, 0)


def test_only_a_keyword_model_can_have_one(tmp_path):
    with pytest.raises(edgernn.InputError, match="--gate needs a keyword model"):
        export_model(tmp_path / "net", gate=True)
