"""Float graphs drawn at random from the nodes that a step model's importer makes."""

import numpy as np

from edgernn.graph import floating
from edgernn.graph.cells import CELLS
from edgernn.graph.structure import Delay, cell_state, join, part, size_of, split, whole
from tests.quantizer.graphs import Sketch

CURVES = ["elu", "gelu", "swish", "softplus", "mish", "selu", "hard_swish", "softsign", "erf"]


class RandomSketch(Sketch):
    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)
        super().__init__(4 * self.between(3, 8))

    def between(self, low, high):
        return int(self.rng.integers(low, high + 1))

    def node(self, kind, size, inputs, *fields):
        return self.add(kind, f"n{len(self.nodes)}", size, inputs, *fields)

    def weights(self, *shape):
        return self.rng.normal(size=shape) / np.sqrt(shape[-1])

    def dense(self, x, rows, frames=1, function="linear"):
        """Its rows differ in size."""
        gains = self.rng.uniform(0.1, 1.2, rows)
        weights = self.weights(rows, size_of(x) // frames) * gains[:, None]
        bias = self.rng.normal(size=rows) * gains / 4
        return self.node(floating.Dense, frames * rows, [x], weights, bias, function)

    def spectrum(self, x):
        """Magnitudes of three windows that overlap, and a padded convolution over them."""
        hop, bins = size_of(x) // 4, self.between(3, 20)
        parts = self.dense(join(part(x, t * hop, 2 * hop) for t in range(3)), 2 * bins, 3)
        real, imaginary = (join(split(parts, bins)[start::2]) for start in (0, 1))
        magnitudes = self.node(floating.Magnitude, 3 * bins, [real, imaginary])
        level = np.full(bins, self.rng.choice([0, 0.5]))
        edge = self.node(floating.Constant, bins, [part(magnitudes, 0, bins)], level, True)
        padded = edge + magnitudes + edge
        windows = join(part(padded, t * bins, 3 * bins) for t in range(3))
        return self.dense(windows, self.between(3, 12), 3, "relu")

    def curve(self, x):
        sums = self.dense(x, size := self.between(5, 20))
        return self.node(floating.Curve, size, [sums], str(self.rng.choice(CURVES)))

    def masked(self, x):
        values = self.dense(x, size := self.between(5, 20))
        mask = self.dense(x, size, function="sigmoid")
        return self.node(floating.Elementwise, size, [values, mask], "multiply")

    def leaky_sum(self, x):
        """A loop through a Delay, from a value that comes after it."""
        size, ahead = self.between(5, 20), f"n{len(self.nodes) + 3}"
        before = self.node(Delay, size, [whole(ahead, size)])
        leak = self.rng.uniform(0.3, 0.9, size)
        kept = self.node(floating.Affine, size, [before], leak, 0 * leak)
        return self.node(floating.Elementwise, size, [self.dense(x, size), kept], "add")

    def history(self, x):
        newest = self.dense(x, size := self.between(3, 9), function="relu")
        older = part(whole(f"n{len(self.nodes)}", 2 * size), size, size)
        return self.dense(self.node(Delay, 2 * size, [older + newest]) + newest, 8)

    def cell_from_given_states(self, x, kind, function):
        """Its start flag is always set, and its states go round through Delays."""
        cell, units = CELLS[kind], self.between(5, 40)
        name = f"n{len(self.nodes) + cell.state_count + 1}"
        states = [name, cell_state(name)][: cell.state_count]
        given = [self.node(Delay, units, [whole(state, units)]) for state in states]
        always = self.node(floating.Constant, 1, [part(x, 0, 1)], np.ones(1), False)
        fields = [self.weights(cell.gates, units, n) * 0.8 for n in (size_of(x), units)]
        fields += [self.weights(cell.gates, units), np.zeros((cell.gates, units))]
        fields += [function, "sigmoid", *[self.rng.random() < 0.5] * (kind == "gru")]
        if kind == "lstm":  # its first unit counts
            fields[2][:, 0] = 5
        return self.node(cell, units, [x, (), always, *given], *fields)


def random_graph(seed):
    """Each kind of block once, in any order. Each sees the input too, so errors hardly pile up."""
    sketch = RandomSketch(seed)
    blocks = [sketch.curve, sketch.masked, sketch.leaky_sum, sketch.history]
    blocks += [
        lambda x, pair=pair: sketch.cell_from_given_states(x, *pair)
        for pair in [("lstm", "tanh"), ("gru", str(sketch.rng.choice(["linear", "relu"])))]
    ]
    values = [sketch.spectrum(sketch.x)]
    for index in sketch.rng.permutation(len(blocks)):
        values.append(blocks[index](values[-1] + part(sketch.x, 0, 4)))
    return sketch.graph(sketch.dense(join(values), 9))
