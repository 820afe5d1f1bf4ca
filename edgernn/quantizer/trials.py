"""Keep measurements quick on a large model: fewer trials, and fewer steps in each."""

import math

from edgernn.engines.streams import shortened
from edgernn.graph.buffers import Arrays, input_length, thinned
from edgernn.graph.model import FloatGraph
from edgernn.graph.structure import Length

# Work is counted in elements that nodes compute. A million take the reference about 0.05 s.
TRIAL_WORK, SEARCH_WORK = 30_000_000, 360_000_000
SHORTEST_STREAM = 128  # steps; a stateful model's streams are cut no shorter, so state builds up
FEWEST_RUNS = 4
TRACED_RUNS, TRACED_STEPS = 32, 2048


def quick_trial(graph: FloatGraph, runs: Arrays) -> Arrays:
    """The runs themselves, or if they are too much work, some evenly spaced ones or stretches."""
    if work_of(graph, runs) <= TRIAL_WORK:
        return runs
    runs = shortened(graph, runs, SHORTEST_STREAM) if graph.stateful else runs
    count = len(next(iter(runs.values())))
    return thinned(runs, max(count * TRIAL_WORK // work_of(graph, runs), FEWEST_RUNS))


def part_to_trace(graph: FloatGraph, runs: Arrays) -> Arrays:
    """So few runs that every value of them can be kept. Of a long stream, only the start."""
    if graph.streams and all(port.length == Length() for port in graph.inputs):
        frames = math.lcm(graph.frames_per_step, graph.length if graph.stateful else 1)
        most = max(-(-TRACED_STEPS * graph.frames_per_step // frames) * frames, graph.length)
        is_in_calls = next(iter(runs.values())).ndim == 4
        kept = most // input_length(graph, runs) if is_in_calls else most
        runs = {name: x[:, : max(kept, 1)] for name, x in runs.items()}
    count = len(next(iter(runs.values())))
    affordable = count * TRIAL_WORK // work_of(graph, runs)
    return thinned(runs, min(max(affordable, 1), TRACED_RUNS))


def affordable_trials(graph: FloatGraph, trial: Arrays) -> int:
    return SEARCH_WORK // work_of(graph, trial)


def work_of(graph: FloatGraph, runs: Arrays) -> int:
    calls, length = math.prod(next(iter(runs.values())).shape[:-2]), input_length(graph, runs)
    return calls * sum(
        stage.steps(length) * (stage.input_size + sum(node.size for node in stage.nodes))
        for stage in graph.stages
    )
