"""A mask goes as far as it does in Keras, through any layer, or the model is refused."""

import keras
import numpy as np
import pytest
import tf_keras

import edgernn
from edgernn import InputError
from tests.importers import checks
from tests.importers.keras_files import PADDED, X, built, refusal, saved

pytestmark = pytest.mark.filterwarnings("ignore")  # Keras's own, on lost masks and old formats
BOTH = pytest.mark.parametrize("package", [keras, tf_keras], ids=["keras3", "keras2"])
# Each of the two is masked at other steps. The last sequence of the first is all padding.
INPUTS = [PADDED * (np.arange(len(X)) < len(X) - 1)[:, None, None], np.roll(PADDED, 1, axis=0)]


def past_an_expression(L, x, z):
    masked = L.Masking()(x)
    return [L.GRU(2)(L.Add()([masked, z * 2])), L.GRU(2)(masked * 2)]


def past_a_model_at_each_step(L, x, z):
    package = keras if L is keras.layers else tf_keras
    each_step = L.TimeDistributed(package.Sequential([L.Dense(4, "tanh"), L.Dense(2)]))
    return [L.GRU(2)(each_step(L.Masking()(x))), L.Dense(1)(z)]


def into_cells_that_start_from_an_expression(L, x, z):
    y = L.GRU(3, return_sequences=True, go_backwards=True)
    return y(L.Masking()(x), initial_state=z[:, 0] / 2)


def merged_with_other_masks(L, x, z):
    a, b, plain = L.Masking()(x), L.Masking()(z), L.Dense(3)(L.Conv1D(3, 1)(L.Masking()(z)))
    merges = [L.Multiply(), L.Maximum(), L.Multiply(), L.Minimum()]
    inputs = [[a, b], [a, b], [a, plain], [a, plain, b]]
    merged = [merge(given) for merge, given in zip(merges, inputs, strict=True)]
    return [*merged, *(L.GRU(2)(y) for y in merged)]


def into_attention(L, x, z):
    query, values = L.RepeatVector(1)(L.GRU(3)(z)), L.Dense(3, bias_initializer="ones")
    masked = values(L.Masking()(x))
    return [layer([query, masked]) for layer in (L.Attention(), L.AdditiveAttention())]


def past_groups_or_switched_off(L, x, z):
    options = {} if L is keras.layers else {"mask": None}
    grouped = L.GroupNormalization(1)(L.Masking()(x), **options)
    return [L.GRU(2)(grouped), L.GRU(2)(L.Masking()(z), mask=None)]


def joined_along_time_and_never_read(L, x, z):
    return L.GRU(2)(L.Conv1D(2, 2)(L.Concatenate(axis=1)([L.Masking()(x), L.Masking()(z)])))


def listed(outputs):
    return [np.array(y) for y in keras.tree.flatten(outputs)]


@BOTH
@pytest.mark.parametrize(
    "function",
    [
        past_an_expression,
        past_a_model_at_each_step,
        into_cells_that_start_from_an_expression,
        merged_with_other_masks,
        into_attention,
        past_groups_or_switched_off,
        joined_along_time_and_never_read,
    ],
)
def test_a_mask_is_followed(package, function, tmp_path):
    model = built(package, function, inputs=2)
    actual = checks.imported_outputs(saved(model, tmp_path / "m.h5"), INPUTS)
    checks.assert_equal_to_framework(actual, listed(model(INPUTS)))


@pytest.mark.parametrize("function", [merged_with_other_masks, into_attention])
def test_what_stands_in_for_masked_steps_is_quantized_closely(function, tmp_path):
    model = built(keras, function, inputs=2)
    edgernn.export(model, calibration=INPUTS, out=tmp_path)
    checks.assert_close(tmp_path, INPUTS, listed(model(INPUTS)))


@BOTH
def test_a_stateful_cell_follows_a_mask_of_tokens(package, tmp_path):
    package.utils.set_random_seed(0)
    L, given = package.layers, package.Input((4,), batch_size=1)
    cell = L.GRU(3, stateful=True, return_sequences=True)
    model = package.Model(given, cell(L.Embedding(5, 3, mask_zero=True)(given)) * 2)
    tokens = np.random.default_rng(0).integers(0, 3, (20, 4))
    assert edgernn.export(model, calibration=tokens, out=tmp_path)["checked_against"] == ["keras"]


def joined_along_time(L, x):
    masked = L.Masking()(x)
    return L.GRU(2)(L.Concatenate(axis=1)([masked, masked]))


def square_groups(L, x):
    return L.GroupNormalization(2)(L.Dense(6)(L.Masking()(x)))


@pytest.mark.parametrize(
    ("package", "function", "cause"),
    [
        (keras, lambda L, x: L.GRU(2)(keras.ops.cast(L.Masking()(x), "float32")), "the cast"),
        (tf_keras, joined_along_time, "joins along time"),
        (tf_keras, square_groups, "lays over the features"),
        (tf_keras, lambda L, x: L.Softmax()(L.Dense(6)(L.Masking()(x))), "Use Activation"),
    ],
)
def test_a_mask_whose_meaning_is_not_plain_is_refused(package, function, cause):
    with pytest.raises(InputError, match=f"gets a mask.*{cause}"):
        checks.imported_outputs(built(package, function), [PADDED])


def test_the_attention_of_a_keras_that_misplaced_masks_is_refused(tmp_path):
    path = saved(built(keras, into_attention, inputs=2), tmp_path / "m.h5", version="3.8.0")
    assert "Keras 3.12 or later" in refusal(path, INPUTS)


def test_padding_fits_the_formats_though_the_calibration_has_none(tmp_path):
    layers, rng = tf_keras.layers, np.random.default_rng(0)
    tf_keras.utils.set_random_seed(1)
    given = tf_keras.Input((12, 3))
    y, h = layers.GRU(4, return_sequences=True, return_state=True)(layers.Masking()(given))
    model = tf_keras.Model(given, layers.Attention()([layers.Reshape((1, 4))(h), y]))
    x = np.float32(rng.normal(size=(32, 12, 3)))
    edgernn.export(model, calibration=x, out=tmp_path)
    x[:, :5] = 0
    checks.assert_close(tmp_path, x, [model(x).numpy()], limit=0.1)
