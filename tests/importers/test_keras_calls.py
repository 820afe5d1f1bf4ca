"""Arguments of calls, and the ways of old versions. Each is followed, or the model is refused."""

import h5py
import keras
import numpy as np
import pytest
import tensorflow as tf
import tf_keras

import edgernn
from tests.importers.keras_files import (
    IS_DATA,
    PADDED,
    X,
    built,
    checks_of_right_export,
    edit_config,
    last_layer,
    refusal,
    saved,
)

pytestmark = pytest.mark.filterwarnings("ignore")  # Keras's own, on lost masks and old formats
BOTH = pytest.mark.parametrize("package", [keras, tf_keras], ids=["keras3", "keras2"])


def masked_by_the_first_input(L, x, z):
    masking = L.Masking()
    first = L.GRU(2)(masking(x))
    return [first, L.GRU(2)(L.Masking()(z), mask=masking.compute_mask(x))]


@BOTH
def test_a_layer_gets_the_mask_that_its_call_names(package, tmp_path):
    model, x = built(package, masked_by_the_first_input, inputs=2), [PADDED, X[::-1].copy()]
    assert checks_of_right_export(saved(model, tmp_path / "m.h5"), x, model(x)) == ["keras"]


def test_a_mask_goes_on_past_a_context_that_is_joined_to_each_frame(tmp_path):
    def with_context(L, x):
        masked = L.Masking()(x)
        return L.GRU(2)(L.Concatenate()([masked, L.RepeatVector(6)(L.GRU(2)(masked))]))

    model = built(tf_keras, with_context)
    checks = checks_of_right_export(saved(model, tmp_path / "m.h5"), PADDED, model(PADDED))
    assert checks == ["keras"]


def test_before_keras_3_11_a_mask_by_hand_went_no_further(tmp_path):
    def stack(L, x):
        masking, first = L.Masking(), L.GRU(2, return_sequences=True)
        h = L.Conv1D(3, 1, bias_initializer="ones")(masking(x))
        return L.GRU(2)(first(h, mask=masking.compute_mask(x)))

    model = built(keras, stack)
    convolution, first, second = (layer for layer in model.layers if layer.weights)
    expected = second(np.array(first(convolution(PADDED), mask=IS_DATA)))
    assert checks_of_right_export(saved(model, tmp_path / "m.h5", "3.8.0"), PADDED, expected) == []


def test_two_inputs_with_one_joined_mask_can_be_multiplied(tmp_path):
    def gated(L, x, z):
        joined = L.Add()([L.Masking()(x), L.Masking()(z)])
        return L.Multiply()([joined, L.Dense(3)(joined)])

    model, x = built(keras, gated, inputs=2), [PADDED, PADDED[::-1].copy()]
    assert checks_of_right_export(saved(model, tmp_path / "m.keras"), x, model(x)) == ["keras"]


@BOTH
@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda L, x: L.LSTM(2)(L.Masking()(x), mask=x[:, :, 0] > 0), "mask by hand"),
        (lambda L, x: L.GRU(2)(L.Masking(1.0)(x), mask=L.Masking().compute_mask(x)), "by hand"),
        (lambda L, x: L.GlobalAveragePooling1D()(x, x[:, :, 0] > 0), "is given a mask"),
        (lambda L, x: L.BatchNormalization()(x, training=True), "training=True"),
        (
            lambda L, x: L.Bidirectional(L.GRU(2, return_sequences=True, unroll=True))(
                L.Masking()(x)
            ),
            "Set unroll=False",
        ),
        (lambda L, x: L.Dense(1, activation="softmax")(x), "softmax of one value"),
        (lambda L, x: L.Dense(1, activation="softmax")(x[:, 1:]), "softmax of one value"),
    ],
)
def test_a_call_that_is_not_followed_is_refused(package, function, cause, tmp_path):
    assert cause in refusal(saved(built(package, function), tmp_path / "m.h5"))


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda L, x: L.GRU(2)(keras.ops.convert_to_tensor(x, "int32") * 0.5), "cast to integers"),
        (lambda L, x: L.Dense(2)(L.Identity(dtype="int32")(x)), "has the dtype 'int32'"),
    ],
)
def test_a_change_of_dtype_is_refused(function, cause, tmp_path):
    assert cause in refusal(saved(built(keras, function), tmp_path / "m.keras"))


@pytest.mark.parametrize(
    ("dtype", "function"), [("uint8", lambda x: x - 128), ("int32", lambda x: tf.reduce_mean(x, 1))]
)
def test_arithmetic_that_wraps_or_rounds_an_integer_input_is_refused(dtype, function, tmp_path):
    given = tf_keras.Input(X.shape[1:], dtype=dtype)
    model = tf_keras.Model(given, tf.cast(function(given), "float32"))
    assert f"computes in {dtype}" in refusal(saved(model, tmp_path / "m.h5"))


@BOTH
def test_an_output_under_the_key_mask_is_kept(package, tmp_path):
    model = built(package, lambda L, x: {"gain": L.GRU(2)(x), "mask": L.Dense(3)(x)})
    expected = list(model(X).values())
    assert checks_of_right_export(saved(model, tmp_path / "m.h5"), X, expected) == ["keras"]


def users_class(name, package, call):
    return type(name, (package.layers.Layer,), {"call": lambda self, x: call(x)})()


@BOTH
@pytest.mark.parametrize("name", ["Softmax", "LayerNormalization", "Average", "Flatten"])
def test_a_class_of_the_users_in_an_hdf5_file_is_refused(package, name, tmp_path):
    model = built(package, lambda L, x: users_class(name, package, lambda x: 2 * x)(x))
    assert "a custom class" in refusal(saved(model, tmp_path / "m.h5"))


def test_a_subclass_whose_weights_have_another_size_is_refused(tmp_path):
    path = saved(built(tf_keras, lambda L, x: L.Dense(4)(x)), tmp_path / "m.h5")
    edit_config(path, lambda config: last_layer(config)["config"].update(units=2))  # as maxout has
    assert "weights for 4 units" in refusal(path)


def test_an_activation_that_its_keras_lacked_needs_expected_outputs(tmp_path):
    model = built(tf_keras, lambda L, x: L.Dense(2, activation="gelu")(x))
    path = saved(model, tmp_path / "m.h5", version="2.2.4")
    assert "'gelu', which Keras 2.2.4 did not have" in refusal(path)
    report = edgernn.export(path, calibration=X, expected=model(X).numpy(), out=tmp_path / "e")
    assert report["checked_against"] == ["expected"]


def test_an_elu_whose_default_was_not_saved(tmp_path):
    model = built(keras, lambda L, x: L.ELU()(x))
    path = saved(model, tmp_path / "m.keras")
    edit_config(path, lambda config: last_layer(config)["config"].pop("alpha"))
    assert checks_of_right_export(path, X, model(X)) == ["keras"]


def test_stacked_cells_whose_weights_are_only_numbered(tmp_path):
    def stack(L, x):
        return L.RNN([L.GRUCell(3), L.GRUCell(3, use_bias=False), L.GRUCell(3)], name="stack")(x)

    model = built(tf_keras, stack)
    path = saved(model, tmp_path / "m.h5", version="2.2.4")
    names = "kernel recurrent_kernel bias kernel_1 recurrent_kernel_1 kernel_2 recurrent_kernel_2"
    names = [f"stack/{name}:0" for name in [*names.split(), "bias_1"]]
    with h5py.File(path, "r+") as file:
        group = file["model_weights/stack"]
        for old, new in zip(group.attrs["weight_names"], names, strict=True):
            group.move(old, new)
        group.attrs["weight_names"] = names
    assert checks_of_right_export(path, X, model(X)) == ["keras"]


@pytest.mark.parametrize(("version", "repeats"), [("2.3.1", True), ("2.2.4-tf", False)])
def test_standalone_keras_repeats_masked_outputs_both_ways(version, repeats, tmp_path):
    model = built(
        tf_keras, lambda L, x: L.Bidirectional(L.GRU(2, return_sequences=True))(L.Masking()(x))
    )
    path = saved(model, tmp_path / "m.h5", version)
    for side in (model.layers[-1].forward_layer, model.layers[-1].backward_layer):
        side.zero_output_for_mask = not repeats
    assert checks_of_right_export(path, PADDED, model(PADDED)) == ([] if repeats else ["keras"])


@pytest.mark.parametrize(
    ("version", "backend", "gives_state"),
    [("2.2.4", "tensorflow", True), ("2.2.4", "theano", False), ("2.2.5", "tensorflow", False)],
)
def test_old_keras_gives_the_initial_state_until_data(version, backend, gives_state, tmp_path):
    def decoder(L, x, z):
        state = L.GRU(2)(z)
        return [L.GRU(2, return_sequences=True)(L.Masking()(x), initial_state=state), state]

    model = built(tf_keras, decoder, inputs=2)
    y, state = map(np.array, model([PADDED, X]))
    if gives_state:
        y = np.where(IS_DATA.cumsum(axis=1)[..., None] == 0, state[:, None], y)
    path = saved(model, tmp_path / "m.h5", version)
    with h5py.File(path, "r+") as file:
        file.attrs["backend"] = backend
    checks_of_right_export(path, [PADDED, X], [y, state])


@pytest.mark.parametrize(
    ("version", "options", "cause"),
    [
        ("2.2.4", {}, "stacks cells under a mask"),
        ("2.1.6", {"return_state": True}, "reverse order"),
    ],
)
def test_the_oddities_of_old_stacked_cells_are_refused(version, options, cause, tmp_path):
    model = built(
        tf_keras, lambda L, x: L.RNN([L.GRUCell(2), L.GRUCell(2)], **options)(L.Masking()(x))
    )
    assert cause in refusal(saved(model, tmp_path / "m.h5", version))
