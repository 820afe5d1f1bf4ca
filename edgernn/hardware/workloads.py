"""The calls on which `bench` counts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from edgernn.engines.encoding import encode_inputs
from edgernn.formats.export_folder import Export
from edgernn.graph.buffers import input_length
from edgernn.hardware.device import Device, Reply, sequences_of, step_rows
from edgernn.pipeline.pipeline import Pipeline

STEPS = 49  # that a count is averaged over


@dataclass(frozen=True)
class Workload:
    """Calls of one function of the export, from a reset."""

    function: str  # without the export's name
    call: Callable[[Device, Any, int], tuple[Any, Reply]]  # takes an input and flags
    inputs: Sequence[Any]  # one for each call
    counted: range  # the calls that make the mean. The others count only towards the worst
    steps_per_call: float = 1

    def run(self, device: Device, calls: int, flags: int = 0) -> list[Reply]:
        """The first so many calls."""
        inputs = self.inputs[:calls]
        return device.from_reset(lambda: [self.call(device, x, flags)[1] for x in inputs])


def workloads_of(export: Export) -> dict[str, Workload]:
    """Always "network". With a back end also "pipeline", and "quiet" if that rests in silence."""
    pipeline, workloads = Pipeline.of(export.model), {"network": _network(export)}
    front_end, back_end = pipeline.front_end, pipeline.back_end
    if not back_end:
        return workloads
    per_step = front_end.chunks_per_step
    periods = -(-(STEPS // per_step) // back_end.period)
    steps = back_end.warm_up_steps + periods * back_end.period
    chunks = front_end.usual_chunks(export, steps)
    counted = range(back_end.warm_up_steps * per_step, len(chunks))
    function = back_end.feed_function
    workloads["pipeline"] = Workload(function, Device.feed, chunks, counted, 1 / per_step)
    if back_end.rests_in_silence:  # sound follows, since waking up is its worst call
        waking = [0 * chunk for chunk in chunks] + chunks[: 2 * per_step]
        workloads["quiet"] = Workload(function, Device.feed, waking, counted, 1 / per_step)
    return workloads


def _network(export: Export) -> Workload:
    graph = export.model.graph
    inputs = encode_inputs(export.model, export.samples)[0]
    for port in graph.inputs:
        if port.mask_value is not None:  # a masked step is nearly free, and would flatter the mean
            inputs[port.name][..., -1] = 1
    sequences = sequences_of(inputs)
    if not graph.streams:
        steps = input_length(graph, inputs)
        return Workload("run", Device.run_whole, sequences[:1], range(1), steps)
    rows = np.vstack([step_rows(export, sequence) for sequence in sequences])
    warm_up = max(result.skip for result in graph.stages[0].results)
    cycled = [rows[index % len(rows)] for index in range(warm_up + STEPS)]
    return Workload("step", Device.step, cycled, range(warm_up, len(cycled)))
