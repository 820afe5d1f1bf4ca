"""The made-up input that NAME_self_test runs. templates/self_test.c.jinja makes the same."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from edgernn.graph.alarm import Alarm
from edgernn.graph.audio import Features
from edgernn.graph.front_ends import HOP
from edgernn.graph.model import IntegerModel
from firmware_export import interface

STEPS = 8  # beyond any that a model needs before its first answer
INPUT_BITS, SAMPLE_BITS = {"int16": 15, "int8": 8}, 15


@dataclass(frozen=True)
class Trial:
    """First the network alone, and then any spotter, which gets a chunk in each call."""

    # Of the generator, which is the linear congruential one of Numerical Recipes.
    MULTIPLIER: ClassVar[int] = 1664525
    INCREMENT: ClassVar[int] = 1013904223

    steps: int
    bits: int
    input_rows: int  # that one call takes
    output_rows: int
    chunks: int = 0
    chunk_size: int = 0
    chunk_bits: int = 0

    @classmethod
    def of(cls, model: IntegerModel) -> Self:
        graph, bits = model.graph, INPUT_BITS[model.io]
        inputs, outputs = interface.input_slots(graph), interface.output_slots(graph)
        samples = _audio_chunks(model.audio.features) if model.audio else ()
        if not graph.streams:
            steps = min(max(STEPS, graph.shortest_length), graph.length)
            rows_in, rows_out = (interface.row_count(s, steps) for s in (inputs, outputs))
            return cls(steps, bits, rows_in, rows_out, *samples)
        if model.spotter:
            hops = STEPS * model.spotter.framing.frames_per_step
            return cls(STEPS, bits, 1, 1, hops, HOP, SAMPLE_BITS)
        if isinstance(spotter := model.row_spotter, Alarm):
            rows = spotter.rows_for(STEPS + spotter.warm_up)
            return cls(STEPS, bits, 1, 1, rows, spotter.columns, bits)
        if spotter:
            return cls(STEPS, bits, 1, 1, STEPS + spotter.window, interface.row_size(inputs), bits)
        return cls(STEPS, bits, 1, 1, *samples)

    def inputs(self, row_size: int) -> tuple[np.ndarray, np.ndarray]:
        """The network's rows, and the spotter's chunks."""
        seeds = self._seeds()

        def noise(turns: int, size: int, bits: int) -> np.ndarray:
            drawn = np.fromiter(seeds, np.int64, turns * size).reshape(turns, size)
            quietening = np.arange(turns)[:, None] % 4 * bits // 5
            return ((drawn >> (32 - bits)) - (1 << bits) // 2) >> quietening

        rows = noise(max(self.steps, self.input_rows), row_size, self.bits)
        return rows, noise(self.chunks, self.chunk_size, self.chunk_bits)

    def _seeds(self) -> Iterator[int]:
        seed = 0
        while True:
            yield (seed := (seed * self.MULTIPLIER + self.INCREMENT) % 2**32)


def _audio_chunks(features: Features) -> tuple[int, int, int]:
    """How many, their size and their bits. Some features come only at the end of a clip."""
    transform = features.transform
    samples = features.clip_samples if features.needs_peak else transform.window
    return STEPS + samples // transform.hop, transform.hop, SAMPLE_BITS
