"""Export folders of float graphs that were written out by hand, with no model file."""

import numpy as np

from edgernn.exporter.contents import Compiled, export_contents
from edgernn.exporter.options import Options
from edgernn.exporter.writing import write_folder
from edgernn.formats.notes import Notes
from edgernn.graph.cells.simple_rnn import FloatSimpleRnn
from edgernn.graph.floating import Dense
from edgernn.graph.structure import size_of
from edgernn.quantizer.accuracy import Demands, assess
from edgernn.quantizer.samples import exported_samples
from edgernn.quantizer.search import quantize
from firmware_export.interface import Usage
from tests.quantizer.graphs import data_of


def dense(name, x, weights):
    """`weights` are (outputs, inputs)."""
    return Dense(name, name, len(weights), (x,), weights, np.zeros(len(weights)), "linear")


def leaky_sum(name, x):
    """h = x + h / 2, which remembers the order of its frames."""
    size = size_of(x)
    same, zeros = np.eye(size)[None], np.zeros((1, size))
    inputs = (x, (), (), ())
    return FloatSimpleRnn(
        name, name, size, inputs, same, same / 2, zeros, zeros, "linear", "linear"
    )


def leaky_sums(x):
    """What `leaky_sum` gives for (sequences, steps, features)."""
    sums = np.array(x, float)
    for step in range(1, x.shape[1]):
        sums[:, step] += sums[:, step - 1] / 2
    return sums


def export_graph(graph, x, folder, io="int16"):
    """All that `export` does once it has read a model. The graph's input is `x`."""
    data = data_of({"x": x})
    quantized, findings = assess(quantize(graph, data, io), Demands(0.05, False, False, ()))
    samples, options = exported_samples(graph, data, []), Options(io=io).entry(has_calibration=True)
    compiled = Compiled(quantized.model, graph, samples, Notes(), Usage(), findings, options, False)
    write_folder(folder, export_contents(compiled, "net", "cortex-m")[1])
    return folder
