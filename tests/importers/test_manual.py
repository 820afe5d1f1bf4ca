"""The manual lists all that the importers read, and shows what they really print."""

import re
from pathlib import Path

import keras
import numpy as np
import pytest

from edgernn.importers.keras.layers import LAYERS
from edgernn.importers.keras.layers.activations import ACTIVATIONS
from edgernn.importers.keras.operations.table import OPERATIONS, plain_name
from edgernn.importers.onnx import operators as onnx_operators
from edgernn.importers.onnx.quantized.rules import RULES
from edgernn.importers.show import steps_text
from edgernn.importers.tflite import operators as tflite_operators

DOCS = Path(__file__).parents[2] / "docs"
# The importers' names for what no file has.
INTERNAL = {"gelu_tanh", "DILATED_CONV_2D", "DILATED_DEPTHWISE_CONV_2D"}


def words_under(*headings):
    sections = re.split(r"^#+ ", (DOCS / "models.md").read_text(), flags=re.MULTILINE)
    chosen = (section for section in sections if section.partition("\n")[0] in headings)
    return set(re.findall(r"\w+", "".join(chosen)))


@pytest.mark.parametrize(
    ("names", "headings"),
    [
        ([*LAYERS, *ACTIVATIONS], ["Keras layers"]),
        (onnx_operators.OPERATORS, ["ONNX"]),
        (RULES, ["ONNX", "Quantized files"]),
        (tflite_operators.OPERATORS, ["TFLite"]),
    ],
    ids=["keras", "onnx", "quantized onnx", "tflite"],
)
def test_every_layer_and_operator_is_listed(names, headings):
    assert not set(names) - words_under(*headings) - INTERNAL


def test_every_function_of_keras_is_listed():
    assert not OPERATIONS.keys() - set(map(plain_name, words_under("Keras layers")))


def test_the_small_model_is_shown_as_it_is_imported(tmp_path):
    layers = keras.layers.GRU(8, name="memory"), keras.layers.Dense(2, name="head")
    keras.Sequential([keras.Input((20, 3)), *layers]).save(tmp_path / "small.keras")
    np.save(tmp_path / "x.npy", np.zeros((1, 20, 3)))
    as_read, _, scheduled = steps_text(tmp_path / "small.keras", tmp_path / "x.npy").split("\n\n")
    page = (DOCS / "architecture.md").read_text()
    assert as_read in page and scheduled in page
