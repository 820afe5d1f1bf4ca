"""What `export` says of an integer model's accuracy: figures, and warnings that name a cure."""

import numpy as np

from edgernn.formats.manifest import Findings
from edgernn.graph.buffers import Arrays, input_length, thinned
from edgernn.graph.model import FloatGraph
from edgernn.messages import warn
from edgernn.quantizer import distance
from edgernn.quantizer.blame import worst_layer
from edgernn.quantizer.calibration_data import CalibrationData
from edgernn.quantizer.search import Quantized

LARGE_DISTANCE = 0.03
STREAM_STEPS = 2048  # over which a model that is never reset is measured
TRACED_SEQUENCES, TRACED_STEPS = 32, 8192  # at most, since every value of each is kept


def assess(
    graph: FloatGraph, quantized: Quantized, data: CalibrationData, runs_on: bool
) -> Findings:
    """`runs_on` says that firmware need not reset the model between sequences."""
    model, gap, layer = quantized.model, quantized.distance, None
    steps = int(np.prod(next(iter(data.runs.values())).shape[1:-1]))
    traced = thinned(data.runs, int(np.clip(TRACED_STEPS // steps, 1, TRACED_SEQUENCES)))
    _warn_of_idle_outputs(graph, quantized.expected)
    if gap > LARGE_DISTANCE:
        layer = worst_layer(graph, model, traced)
        warn(
            f"The int8 model is {gap:.1%} from float, which is large. Layer {layer!r} loses most. "
            f"{_cure(model.io)}"
        )

    stream_gap = gap if graph.stateful else None
    if runs_on and not graph.stateful and graph.answers_every_step and not graph.fixed_length:
        stream = _end_to_end(graph, data.sequences)
        actual = distance.reference_outputs(model, stream)
        stream_gap = distance.output_distance(graph, actual, distance.float_outputs(graph, stream))
        if stream_gap > max(LARGE_DISTANCE, 1.25 * gap):
            culprit = worst_layer(graph, model, stream)
            layer = layer or culprit
            warn(
                f"With no reset, the error builds up: over {input_length(graph, stream):,} frames "
                f"the int8 model is {stream_gap:.1%} from float, and layer {culprit!r} loses most. "
                f"Reset it every {graph.length:,} frames, or calibrate on sequences as long as it "
                "will run."
            )
    return Findings(
        distance_from_float=round(gap, 5),
        largest_error=float(f"{quantized.largest_error:.4g}"),
        distance_on_stream=None if stream_gap is None else round(stream_gap, 5),
        worst_layer=layer,
    )


def _end_to_end(graph: FloatGraph, sequences: Arrays) -> Arrays:
    frames = max(STREAM_STEPS * graph.frames_per_step, input_length(graph, sequences))
    return {name: x.reshape(1, -1, x.shape[-1])[:, :frames] for name, x in sequences.items()}


def _warn_of_idle_outputs(graph: FloatGraph, outputs: Arrays) -> None:
    for port in graph.outputs:
        values = outputs[port.name].reshape(-1, port.width)
        if np.ptp(values, axis=0).max() < distance.least_spread(graph, port):
            level = ", ".join(f"{mean:.2g}" for mean in values.mean(axis=0)[:4])
            warn(
                f"The output {port.name!r} stays near {level} on all of the calibration data, so "
                "the distance says little about it. Add inputs that make it fire."
            )


def _cure(io: str) -> str:
    other = "use --io int16" if io == "int8" else "train that layer with weight decay"
    return f"Calibrate on more typical data, or {other}."
