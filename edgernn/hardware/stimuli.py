"""What `verify` sends when it is given no inputs: real sequences, and ones made to find faults."""

import numpy as np

from edgernn.engines.encoding import encode_inputs
from edgernn.formats.export_folder import Export
from edgernn.graph.buffers import Arrays
from edgernn.graph.front_ends import HOP, SAMPLE_RATE
from edgernn.graph.spotter import Spotter

LONGEST_STREAM = 64  # steps of each sequence, for a model that can stop anywhere


def stored_vectors(export: Export) -> Arrays:
    """Encoded buffers: the export's samples, the extremes of the type, and noise over all of it."""
    model, rng = export.model, np.random.default_rng(0)
    graph, limits = model.graph, np.iinfo(model.io)
    vectors = {}
    for port in graph.inputs:
        samples = encode_inputs(model, {port.name: export.samples[port.name]})[0][port.name]
        if graph.streams and not graph.fixed_length:
            length = max(LONGEST_STREAM * graph.frames_per_step, 2 * graph.shortest_length)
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


def hard_rows(export: Export) -> np.ndarray:
    """For a row spotter: samples end to end, so that events begin and end, and then extremes."""
    (samples,), (made,) = (
        arrays.values()
        for arrays in (encode_inputs(export.model, export.samples)[0], stored_vectors(export))
    )
    parts = samples[:, : max(LONGEST_STREAM, export.manifest.window or 0)], made[-3:]
    return np.concatenate([part.reshape(-1, part.shape[-1]) for part in parts])


def hard_audio(spotter: Spotter) -> np.ndarray:
    """A second of silence, a full-scale sweep and square wave, an offset, loud and faint noise.

    A gate is shut at the start. It then gets time to shut again, and a sound that opens it.
    """
    rng, count = np.random.default_rng(0), SAMPLE_RATE // 6
    time = np.arange(count) / count
    parts = [
        np.zeros(count),
        32767 * np.sin(np.pi * count / 2 * time**2),
        np.where(np.arange(count) // 40 % 2, 32767, -32768),
        np.full(count, -32768),
        rng.integers(-32768, 32768, count),
        rng.integers(-3, 4, count),
    ]
    if spotter.gate:
        pause = (spotter.gate.hold_frames + 16) * HOP  # its levels take some frames to fall
        # The faintest noise leaves it shut, and makes each step that it keeps unlike the others.
        parts += [rng.normal(0, 0.4, pause).round(), rng.normal(0, 300, count)]
    return np.concatenate(parts).astype(np.int16)
