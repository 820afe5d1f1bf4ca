"""Models that carry state from call to call, held to a series of calls in their own framework."""

import keras
import numpy as np
import pytest
import torch
from keras import layers
from torch import nn

import edgernn
from edgernn import InputError
from tests.importers import checks

pytestmark = pytest.mark.filterwarnings("ignore")  # the frameworks' own


@pytest.fixture(autouse=True)
def seeded():
    """A layer draws its initializers' seeds when it is made, which is before its model is."""
    keras.utils.set_random_seed(0)


def noise(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype(np.float32)


def stateful(shape, *stack):
    return keras.Sequential([keras.Input(batch_shape=shape), *stack])


def gru(**options):
    return layers.GRU(6, stateful=True, return_sequences=True, name="memory", **options)


def assert_streams_like(folder, x, expected):
    exact = edgernn.run(folder, x, stream=True, engine="float")["outputs"]
    np.testing.assert_allclose(exact.ravel(), expected.ravel(), atol=1e-4)
    actual = edgernn.run(folder, x, stream=True)["outputs"]
    assert checks.distance(actual.ravel(), expected.ravel()) < 0.03
    on_host = edgernn.run(folder, x, stream=True, device="host")["outputs"]
    np.testing.assert_equal(on_host, actual)
    assert edgernn.verify(folder, device="host")["passed"]


MODELS = {
    "flatten": lambda: stateful((1, 1, 8), gru(), layers.Flatten(), layers.Dense(2)),
    "same convolution": lambda: stateful((1, 1, 8), gru(), layers.Conv1D(3, 3, padding="same")),
    "causal convolution": lambda: stateful((1, 1, 8), layers.Conv1D(4, 3, padding="causal"), gru()),
    "a vector": lambda: stateful((1, 8), layers.Dense(4), layers.Reshape((1, 4)), gru()),
    "a cell that forgets": lambda: stateful((1, 1, 8), gru(), layers.LSTM(4)),
    "longer calls": lambda: stateful(
        (1, 6, 8),
        layers.Conv1D(4, 3),
        layers.MaxPooling1D(2),
        gru(),
        layers.GlobalAveragePooling1D(),
    ),
}


@pytest.mark.parametrize("name", MODELS)
def test_only_the_stateful_cells_remember_an_earlier_call(name, tmp_path):
    model = MODELS[name]()
    model.save(tmp_path / "m.keras")
    shape = model.input_shape[1:]
    report = edgernn.export(
        tmp_path / "m.keras", calibration=noise(200, *shape), out=tmp_path / "e"
    )
    assert report["streams"] and report["stateful"]
    x = noise(20, *shape, seed=1)
    assert_streams_like(tmp_path / "e", x, np.concatenate([model(call[None]) for call in x]))


def test_state_that_cannot_be_carried_is_refused(tmp_path):
    model = stateful((1, 5, 8), gru(), layers.Flatten(name="flat"))
    with pytest.raises(
        InputError, match=r"'memory' keeps its state between calls, but .* cannot stream, .* 'flat'"
    ):
        edgernn.export(model, calibration=noise(20, 5, 8), out=tmp_path)


def test_frames_are_calibrated_and_measured_in_order(tmp_path):
    """Its cell state takes a hundred frames to build up, which no single frame shows."""
    model = stateful((1, 1, 16), layers.LSTM(12, stateful=True), layers.Dense(2))
    kernel, recurrent, bias, *head = model.get_weights()
    bias[12:24] = 5
    model.set_weights([kernel, recurrent, bias, *head])
    frames, unseen = 0.5 + noise(500, 1, 16), 0.5 + noise(300, 1, 16, seed=1)
    expected = model.predict(frames, batch_size=1, verbose=0)
    state = np.array(model.layers[0].states[1])
    report = edgernn.export(model, calibration=frames, expected=expected, out=tmp_path)
    assert report["checked_against"] == ["keras", "expected"]
    np.testing.assert_equal(np.array(model.layers[0].states[1]), state)  # the user's is left alone

    model.layers[0].reset_state()
    expected = model.predict(unseen, batch_size=1, verbose=0)
    felt = checks.distance(edgernn.run(tmp_path, unseen, stream=True)["outputs"], expected)
    assert felt < 0.03 and 0.5 < felt / report["distance_from_float"] < 2

    np.savez(tmp_path / "test.npz", x=unseen, y=expected)
    assert edgernn.evaluate(tmp_path, tmp_path / "test.npz")["float_mae"] < 1e-4


def test_calls_of_a_stateful_model_go_on_from_each_other_unless_asked(tmp_path):
    model, x = stateful((1, 5, 8), gru()), noise(12, 5, 8, seed=1)
    edgernn.export(model, calibration=noise(60, 5, 8), out=tmp_path)
    carried = edgernn.run(tmp_path, x, engine="float").outputs
    np.testing.assert_allclose(carried, model.predict(x, batch_size=1, verbose=0), atol=1e-4)
    model.layers[0].reset_state()
    apart = edgernn.run(tmp_path, x, engine="float", stream=False).outputs
    np.testing.assert_allclose(apart[-1], model(x[-1:])[0], atol=1e-4)


@pytest.mark.parametrize("name", ["flatten", "longer calls"])
def test_a_sequence_of_many_calls_gets_an_answer_for_each(name, tmp_path):
    model = MODELS[name]()
    call = model.input_shape[1:]
    edgernn.export(model, calibration=noise(200, *call), out=tmp_path)
    x, expected = noise(3, 10, *call, seed=1), []
    for calls in x:
        model.get_layer("memory").reset_state()
        expected.append(np.concatenate([model(frames[None]) for frames in calls]))
    for options in ({}, {"device": "host"}):
        actual = edgernn.run(tmp_path, x.reshape(3, -1, 8), **options).outputs
        assert checks.distance(actual, np.array(expected)) < 0.03


def test_part_of_a_call_is_refused(tmp_path):
    edgernn.export(MODELS["longer calls"](), calibration=noise(50, 6, 8), out=tmp_path)
    with pytest.raises(InputError, match="whole number of calls"):
        edgernn.run(tmp_path, noise(2, 15, 8))


def test_each_place_in_a_batch_is_a_stream_of_its_own(tmp_path):
    model, x = stateful((3, 2, 8), gru()), noise(31, 2, 8)
    expected = model.predict(np.resize(x, (33, 2, 8)), batch_size=3, verbose=0)[:31]
    report = edgernn.export(model, calibration=x, expected=expected, out=tmp_path)
    assert report["checked_against"] == ["keras", "expected"]


class Step(nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.lstm, self.head = nn.LSTM(5, 4, batch_first=True), nn.Linear(4, 2)

    def forward(self, x, state):
        y, (h, c) = self.lstm(x.unsqueeze(1), (state[0:1], state[1:2]))
        return self.head(y.flatten(1)), torch.cat([h, c])


class OptionalState(Step):
    def forward(self, x, state):
        if state.size(1) > 0:
            h, c = state[0:1], state[1:2]
        else:
            h, c = torch.zeros(1, 1, 4), torch.zeros(1, 1, 4)
        y, (h, c) = self.lstm(x.unsqueeze(1), (h, c))
        return self.head(y.flatten(1)), torch.cat([h, c])


class Swapped(Step):
    def forward(self, x, state):
        y, state = super().forward(x, state)
        return y, state.flip(0)


class Unpacked(Step):
    def forward(self, x, state):
        y, state = super().forward(x, state.float())
        return y, state[:1], state[1:]


def step_file(net, path):
    names = {"input_names": ["x", "state"], "dynamic_axes": {"x": [0], "state": [1]}}
    torch.onnx.export(net, (torch.zeros(1, 5), torch.zeros(2, 1, 4)), path, dynamo=False, **names)
    return path


@pytest.mark.parametrize("make", [Step, Swapped, lambda: torch.jit.script(OptionalState())])
def test_onnx_state_that_is_sliced_or_chosen_is_kept_inside(make, tmp_path):
    net, x = make(), noise(30, 5, seed=1)
    path = step_file(net, tmp_path / "m.onnx")
    assert (b"\x02If" in path.read_bytes()) == (make not in (Step, Swapped))
    report = edgernn.export(path, calibration=noise(300, 5), out=tmp_path / "e")
    assert report["stateful"] and report["checked_against"] == ["onnxruntime"]
    state, expected = torch.zeros(2, 1, 4), []
    for frame in torch.tensor(x):
        y, state = net(frame[None], state)
        expected.append(y.detach().numpy())
    assert_streams_like(tmp_path / "e", x, np.array(expected))
    by_default = edgernn.run(tmp_path / "e", x, engine="float").outputs
    np.testing.assert_allclose(by_default.ravel(), np.ravel(expected), atol=1e-4)


def test_onnx_state_may_come_back_in_other_tensors(tmp_path):
    path = step_file(Unpacked(), tmp_path / "m.onnx")
    report = edgernn.export(path, calibration=noise(50, 5), out=tmp_path / "e")
    assert report["stateful"] and report["checked_against"] == ["onnxruntime"]


def test_an_open_length_is_that_of_the_calibration(tmp_path):
    model = stateful((1, None, 8), layers.Conv1D(2, 3, padding="causal"), gru())
    x = noise(40, 6, 8)
    edgernn.export(model, calibration=x, out=tmp_path)
    assert_streams_like(tmp_path, x[:9], model.predict(x[:9], batch_size=1, verbose=0))


def test_long_calls_of_an_open_length_are_not_taken_for_single_frames(tmp_path):
    model = stateful((1, None, 8), layers.Conv1D(2, 3, padding="same"), gru())
    with pytest.raises(InputError, match="Give it one frame a call"):
        edgernn.export(model, calibration=noise(40, 6, 8), out=tmp_path)
    assert edgernn.export(model, calibration=noise(200, 1, 8), out=tmp_path)["streams"]
