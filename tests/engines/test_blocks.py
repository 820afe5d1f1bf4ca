"""A block of steps gives what the same steps give one by one."""

import numpy as np
import pytest

from edgernn.engines import stepper
from edgernn.engines.reference import Reference
from tests.engines.random_models import SEEDS, case, expected_steps


@pytest.mark.parametrize("kind", ["every_node", "tangled_delays", "banded", "depthwise_layers"])
@pytest.mark.parametrize("seed", SEEDS)
def test_outputs_and_states_do_not_depend_on_the_blocks(kind, seed, monkeypatch):
    monkeypatch.setattr(stepper, "MOST_ROWS", 14)
    model, rows = case(kind, seed)
    sequences, reference = np.stack([rows, rows[::-1]]), Reference(model.graph.stages[0])
    outputs = reference.run(sequences)
    for index, sequence in enumerate(sequences):
        steps = expected_steps(model, sequence)
        np.testing.assert_equal(outputs[index], [output[0] for output, *_ in steps])
        np.testing.assert_equal([s[index, None] for s in reference.states.values()], steps[-1][1:])
