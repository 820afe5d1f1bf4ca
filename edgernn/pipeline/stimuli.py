"""What `verify` sends to the network by default: usual sequences, and ones made to find faults."""

import numpy as np

from edgernn.engines.encoding import encode_inputs
from edgernn.formats.export_folder import Export
from edgernn.graph.buffers import Arrays

LONGEST_STREAM = 64  # steps of each sequence, for a model that can stop anywhere
# A device sends all its state at every step. A large state gets fewer steps, but never under 16.
STATE_VALUES_A_SEQUENCE, SHORTEST_STREAM = 100_000, 16


def stored_vectors(export: Export) -> Arrays:
    """Encoded buffers: the export's samples, the extremes of the type, and noise over all of it."""
    model, rng = export.model, np.random.default_rng(0)
    graph, limits = model.graph, np.iinfo(model.io)
    vectors = {}
    for port in graph.inputs:
        samples = encode_inputs(model, {port.name: export.samples[port.name]})[0][port.name]
        if graph.streams and not graph.fixed_length:
            length = max(_steps_to_send(export) * graph.frames_per_step, 2 * graph.shortest_length)
            samples = samples[:, :length]
        shape = samples.shape[1:]
        low, high = (-1, port.vocabulary) if port.vocabulary else (limits.min, limits.max)
        thirds = np.array([high, low, 0])[np.arange(shape[0]) * 3 // shape[0]]
        made = np.stack(
            [
                np.broadcast_to(thirds[:, None], shape),
                rng.choice([low, high], shape),
                rng.integers(low, high + 1, shape),
            ]
        ).clip(limits.min, limits.max)
        if port.mask_value is not None:
            made[..., -1] = rng.random(made.shape[:2]) < 0.8
        vectors[port.name] = np.concatenate([samples, made])
    return vectors


def _steps_to_send(export: Export) -> int:
    """Up to LONGEST_STREAM, they are also enough for each ring to come round."""
    code, sizes = export.code, export.model.graph.stages[0].state_sizes
    rounds = [sizes[name] // width + 2 for name, width in code.ring_widths.items()]
    affordable = STATE_VALUES_A_SEQUENCE // code.state_size
    return min(max(affordable, SHORTEST_STREAM, *rounds), LONGEST_STREAM)
