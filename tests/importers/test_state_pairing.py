"""A step model is wired as its user wires it, or export asks. It is never wired another way."""

import os
import shlex

import keras
import numpy as np
import onnxruntime
import pytest
import tf_keras
import torch
from ai_edge_litert.interpreter import Interpreter
from torch import nn

import edgernn
from edgernn import InputError
from edgernn.importers.wiring.reading import Reading
from tests.importers import checks
from tests.importers.conversion import converted
from tests.importers.random_steps import WIDTH, Keras, RandomStep, Torch
from tests.tools import long_run

pytestmark = pytest.mark.filterwarnings("ignore")  # the frameworks' own
ROUNDS = int(os.environ.get("EDGERNN_TEST_SEEDS", 1))
CALIBRATION = np.random.default_rng(0).normal(size=(2, 40, WIDTH)).astype("f")
UNSEEN = np.random.default_rng(1).normal(size=(12, WIDTH)).astype("f").clip(-2, 2)


class Module(nn.Module):
    def __init__(self, function, *layers):
        super().__init__()
        self.function, self.layers = function, nn.ModuleList(layers)

    def forward(self, *inputs):
        return tuple(self.function(*inputs, *self.layers))


# Each gives what to export, and a function that calls it in its own framework.
def as_onnx(step, folder):
    net, path = Module(lambda *inputs: step(Torch(step.seed), *inputs)), folder / "m.onnx"
    names = {"input_names": step.inputs, "output_names": step.outputs}
    example = tuple(torch.zeros(1, WIDTH) for _ in step.inputs)
    torch.onnx.export(net, example, path, dynamo=False, **names)
    session = onnxruntime.InferenceSession(path)
    return path, lambda given: dict(zip(step.outputs, session.run(None, given), strict=True))


def as_keras(step, folder, package=keras):
    inputs = [package.Input((WIDTH,), 1, name=name) for name in step.inputs]
    made = zip(step.outputs, step(Keras(step.seed, package), *inputs), strict=True)
    outputs = [package.layers.Activation("linear", name=name)(y) for name, y in made]
    model = package.Model(inputs, outputs)

    def call(given):
        results = model([given[name] for name in step.inputs])
        return dict(zip(step.outputs, map(np.array, results), strict=True))

    return model, call


def as_tflite(step, folder):
    path = converted(as_keras(step, folder, tf_keras)[0], folder / "m.tflite")
    runner = Interpreter(str(path)).get_signature_runner()
    return path, lambda given: runner(**given)


def assert_exports_like(expected, model, folder, **options):
    edgernn.export(model, calibration=CALIBRATION, out=folder / "export", **options)
    for engine, limit in (("float", 1e-3), ("reference", 0.05)):
        actual = checks.outputs_of(folder / "export", UNSEEN[None], engine=engine)[0]
        assert checks.distance(actual.reshape(expected.shape), expected) < limit, model


def options_in(error):
    """Each line of --state options that a message offers."""
    lines = [shlex.split(line) for line in str(error).splitlines() if line.startswith("  --state")]
    return [dict(pair.split("=") for pair in line[1::2]) for line in lines]


@pytest.mark.parametrize(("written", "count"), [(as_onnx, 20), (as_keras, 10), (as_tflite, 10)])
@long_run
def test_random_step_models_are_right_or_refused(written, count, tmp_path):
    refused, first = [], 1000 * [as_onnx, as_keras, as_tflite].index(written)
    for step in map(RandomStep, range(first, first + ROUNDS * count)):
        print(step)
        model, call = written(step, tmp_path)
        folder = tmp_path / str(step.seed)
        try:
            assert_exports_like(step.answers(call, UNSEEN), model, folder)
        except InputError as error:
            assert step.pairs in options_in(error), error
            assert_exports_like(step.answers(call, UNSEEN), model, folder, state=step.pairs)
            refused.append(step)
    assert len(refused) <= ROUNDS * count / 10, refused


def step_of(cell, result, inputs=("x", "hidden"), outputs=("output", "next_hidden"), turned=False):
    """`inputs` name the data and the state, and `outputs` the result and the next state."""
    step = RandomStep(0)
    step.cell, step.result = cell, result
    step.data, step.answer, step.pairs = inputs[0], outputs[0], {inputs[1]: outputs[1]}
    step.inputs, step.outputs = list(inputs), list(outputs)[:: -1 if turned else 1]
    return step


def plain(f, x, h):
    return [f.tanh(f.dense(x, h))]


def of_both(f, x, h, following):
    return f.dense(x, h)


def of_the_state(f, x, h, following):
    return f.dense(h)


def like_the_state(f, x, h, following):
    return f.tanh(f.dense(x, h))


@pytest.mark.parametrize(
    ("written", "step"),
    [
        *((written, step_of(plain, of_both)) for written in (as_onnx, as_keras, as_tflite)),
        (as_onnx, step_of(plain, of_both, turned=True)),
        (as_onnx, step_of(plain, of_both, "ab", "pq")),
        (as_onnx, step_of(plain, of_the_state, "ab", "pq")),
        (as_onnx, step_of(plain, like_the_state)),
    ],
)
def test_a_result_that_is_nearer_to_the_state_than_its_next_value(written, step, tmp_path):
    model, call = written(step, tmp_path)
    assert_exports_like(step.answers(call, UNSEEN), model, tmp_path)


def test_the_keys_of_a_keras_dict_are_names(tmp_path):
    step = step_of(plain, of_both, outputs="pq", turned=True)
    model, call = as_keras(step, tmp_path)
    by_key = keras.Model(model.inputs, {"next_hidden": model.outputs[0], "y": model.outputs[1]})
    assert_exports_like(step.answers(call, UNSEEN), by_key, tmp_path)


@pytest.mark.parametrize(
    "step",
    [
        step_of(plain, of_both, "ab", "pq", turned=True),
        step_of(plain, of_both, outputs=("next_hidden", "output")),
        step_of(plain, like_the_state, "ab", "pq"),
        step_of(plain, like_the_state, turned=True),
    ],
    ids=["order and arithmetic", "names and the rest", "order alone", "names and order"],
)
def test_where_the_signs_disagree_it_offers_each_way(step, tmp_path):
    model, call = as_onnx(step, tmp_path)
    with pytest.raises(InputError, match="more than one way") as raised:
        edgernn.export(model, calibration=CALIBRATION, out=tmp_path / "export")
    assert not (tmp_path / "export").exists()
    assert {option[step.inputs[1]] for option in options_in(raised.value)} == set(step.outputs)
    assert_exports_like(step.answers(call, UNSEEN), model, tmp_path, state=step.pairs)


def unnamed(function, count, layer, folder):
    torch.manual_seed(0)
    net, path = Module(function, layer()).eval(), folder / "m.onnx"
    torch.onnx.export(net, tuple(torch.zeros(1, WIDTH) for _ in range(count)), path, dynamo=False)
    return net, path


def gru_cell():
    return nn.GRUCell(WIDTH, WIDTH)


@pytest.mark.parametrize("turn", [1, -1], ids=["data first", "state first"])
@pytest.mark.parametrize("has_result", [True, False])
def test_the_data_of_an_unnamed_cell_does_not_become_its_state(turn, has_result, tmp_path):
    def step(first, second, cell):
        x, h = (first, second)[::turn]
        h = cell(x, h)
        return (h + x, h) if has_result else (h,)

    net, path = unnamed(step, 2, gru_cell, tmp_path)
    h, expected = torch.zeros(1, WIDTH), []
    for frame in torch.tensor(UNSEEN[:, None]):
        made = net(*(frame, h)[::turn])
        h = made[-1]
        expected.append(made[0].detach().numpy())
    assert_exports_like(np.concatenate(expected), path, tmp_path)


@pytest.mark.parametrize("place", [0, 7], ids=["data first", "data between"])
@pytest.mark.parametrize("kind", [nn.GRUCell, nn.LSTMCell])
def test_a_deep_unnamed_stack_is_wired_after_a_few_readings(kind, place, tmp_path, monkeypatch):
    count = 2 if kind is nn.LSTMCell else 1  # of a cell's states

    def step(*given):
        *states, cells = given
        x, following = states.pop(place), []
        for number, cell in enumerate(cells):
            old = states[count * number :][:count]
            new = cell(x, old) if count == 2 else [cell(x, *old)]
            x, following = x + new[0] / 2, [*following, *new]
        return x[:, :2], *following

    def cells():
        return nn.ModuleList(kind(WIDTH, WIDTH) for _ in range(16 // count))

    net, path = unnamed(step, 17, cells, tmp_path)
    states, expected = [torch.zeros(1, WIDTH)] * 16, []
    for frame in torch.tensor(UNSEEN[:, None]):
        y, *states = net(*states[:place], frame, *states[place:])
        expected.append(y.detach().numpy())

    read, data_inputs = Reading.wired, set()

    def counted(reading, shapes):
        data_inputs.update(reading.layouts)
        return read(reading, shapes)

    monkeypatch.setattr(Reading, "wired", counted)
    if kind is nn.LSTMCell and place:  # x and h enter its gates alike, and the order is no help
        with pytest.raises(InputError, match="The data could be for the input"):
            edgernn.export(path, calibration=CALIBRATION, out=tmp_path / "export")
    else:
        assert_exports_like(np.concatenate(expected), path, tmp_path)
    assert len(data_inputs) <= 5


def test_cells_prove_their_states_in_whatever_order_those_come_out(tmp_path):
    def step(x, h, g, cells):
        h = cells[0](x, h)
        g = cells[1](h, g)
        return g, h, g[:, :2]

    net, path = unnamed(step, 3, lambda: nn.ModuleList([gru_cell(), gru_cell()]), tmp_path)
    h, g, expected = torch.zeros(1, WIDTH), torch.zeros(1, WIDTH), []
    for frame in torch.tensor(UNSEEN[:, None]):
        g, h, y = net(frame, h, g)
        expected.append(y.detach().numpy())
    assert_exports_like(np.concatenate(expected), path, tmp_path)


def with_a_side_input(x, side, h, cell):
    h = cell(x + side, h)
    return 2 * h, h


def with_a_side_result(x, side, h, cell):
    h = cell(x, h)
    return 2 * h, h + side, h


def with_no_state(x, side, cell):
    return [torch.tanh(torch.cat([x, side], 1) @ cell.weight_ih[: 2 * WIDTH])]


@pytest.mark.parametrize(
    ("function", "count"), [(with_a_side_input, 3), (with_a_side_result, 3), (with_no_state, 2)]
)
def test_an_input_whose_data_was_left_out_does_not_become_state(function, count, tmp_path):
    _, path = unnamed(function, count, gru_cell, tmp_path)
    with pytest.raises(InputError, match=r"\.npz"):
        edgernn.export(path, calibration=CALIBRATION, out=tmp_path / "export")
    edgernn.export(path, calibration=[CALIBRATION[0], CALIBRATION[1]], out=tmp_path / "export")


def test_a_reading_that_is_named_like_the_only_result_does_not_become_state(tmp_path):
    def step(x, reading, h, cell, head):
        h = cell(torch.cat([x, reading], 1), h)
        return head(h), h

    net = Module(step, nn.GRUCell(WIDTH + 1, 5), nn.Linear(5, 1))
    example = torch.zeros(1, WIDTH), torch.zeros(1, 1), torch.zeros(1, 5)
    names = {"input_names": ["x", "temp_in", "h"], "output_names": ["temp_out", "hn"]}
    torch.onnx.export(net, example, tmp_path / "m.onnx", dynamo=False, **names)
    with pytest.raises(InputError, match="'temp_in' gets no data"):
        edgernn.export(tmp_path / "m.onnx", calibration=CALIBRATION, out=tmp_path / "export")


def test_a_folder_keeps_its_wiring_while_the_model_takes_it(tmp_path, capsys):
    def step(x, gain, h, cell):
        h = cell(x * gain, h)
        return 2 * h, h

    folder, example = tmp_path / "export", (torch.zeros(1, WIDTH),) * 3
    for file, gain in (("first.onnx", "gain"), ("other.onnx", "side")):
        names = {"input_names": ["x", gain, "h"], "output_names": ["y", "hn"]}
        net = Module(step, nn.GRUCell(WIDTH, WIDTH))
        torch.onnx.export(net, example, tmp_path / file, dynamo=False, **names)
    data = {"x": CALIBRATION}
    first = edgernn.export(tmp_path / "first.onnx", calibration=data, set={"gain": 2}, out=folder)
    again = edgernn.export(tmp_path / "first.onnx", calibration=data, out=folder)
    assert again.fingerprint == first.fingerprint
    assert "last export" in capsys.readouterr().err
    edgernn.export(tmp_path / "other.onnx", calibration=data | {"side": CALIBRATION}, out=folder)
    assert "does not take --set gain=2" in capsys.readouterr().err
