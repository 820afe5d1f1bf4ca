"""Check that a model gives what its front end says will go back to samples."""

import numpy as np

from edgernn.errors import InputError
from edgernn.formats.front_end import FrontEndSpec
from edgernn.graph.audio import Features
from edgernn.graph.model import FloatGraph
from edgernn.graph.structure import Length
from edgernn.quantizer.distance import float_outputs
from edgernn.signal.audio import clip_values, real_values, spectra_of, whole_frames
from edgernn.signal.conventions import features_for
from edgernn.signal.synthesis import as_complex
from edgernn.tasks.front_ends.binding import synthesis_kind

CHECKED_PIECES, CHECKED_FRAMES = 4, 64  # on which the model's result is looked at
LARGEST_TURN = 0.35  # radians, by which a denoiser may shift the phase of all its input


def checked_way_back(
    spec: FrontEndSpec, graph: FloatGraph, pieces: np.ndarray | None
) -> str | None:
    """What the model gives. `pieces` are the calibration's samples, if it has any."""
    port = graph.outputs[0]
    cannot = f"The way back from a {spec.gives} needs a model that"
    if not graph.streams:
        raise InputError(f"{cannot} streams. This one does not: {graph.whole_sequence_reason}.")
    is_step = graph.stateful and graph.length == 1
    is_aligned = graph.frames_per_step == 1 and not any(r.skip for r in graph.stages[0].results)
    if len(graph.outputs) > 1 or port.scores_classes:
        raise InputError(
            f"{cannot} gives just that, but it gives {[p.name for p in graph.outputs]}. Save it "
            "with that one output, and with no softmax."
        )
    if not is_aligned or not (
        is_step or port.length == Length() or port.length == graph.inputs[0].length
    ):
        raise InputError(f"{cannot} gives one for each frame, as soon as it has that frame.")
    kind = synthesis_kind(spec, port.width)
    if kind not in ("spectrum", "complex mask") or pieces is None:
        return spec.gives
    likeness = _likeness(
        graph, features_for(spec), pieces[-CHECKED_PIECES:], is_mask=kind != "spectrum"
    )
    used = likeness.pop(spec.parts or "")
    ((other_order, other),) = likeness.items()
    if other.real > used.real + 0.2:
        raise InputError(
            f"The model's result resembles its audio only if the parts are read as {other_order}. "
            f'Give parts = "{other_order}".'
        )
    if abs(used) <= 0.2 or abs(np.angle(used)) <= LARGEST_TURN:
        return spec.gives
    # Two like gains, read as one complex number, turn a bin by 45 degrees.
    if kind == "complex mask" and abs(np.angle(used) - np.pi / 4) < LARGEST_TURN:
        return "part-mask"
    raise InputError(
        f"Read as a real and an imaginary part for each bin, the model's {spec.gives} turns the "
        f"phase of all its audio by {np.angle(used, deg=True):.0f} degrees. Check gives."
    )


def _likeness(
    graph: FloatGraph, features: Features, pieces: np.ndarray, is_mask: bool
) -> dict[str, complex]:
    """Read in the right order, what the model makes of audio is like that audio, and in phase."""
    inputs = real_values(features, clip_values(features, pieces))[:, :CHECKED_FRAMES]
    if graph.stateful:
        inputs = inputs[:, : max(inputs.shape[1] // graph.length, 1) * graph.length]
    calls = (
        inputs.reshape(len(inputs), -1, graph.length, inputs.shape[2]) if graph.stateful else inputs
    )
    (outputs,) = float_outputs(graph, {graph.inputs[0].name: calls}).values()
    samples = np.pad(pieces, ((0, 0), (features.lead, features.lead)))
    real, imaginary = spectra_of(features, whole_frames(features, samples)[:, : inputs.shape[1]])
    heard, likeness = real + 1j * imaginary, {}
    for order in ("interleaved", "planar"):
        real, imaginary = as_complex(outputs.reshape(-1, outputs.shape[-1]), order == "planar")
        made = (real + 1j * imaginary) * (heard if is_mask else 1)
        likeness[order] = np.vdot(heard, made) / (
            np.linalg.norm(heard) * np.linalg.norm(made) + 1e-30
        )
    return likeness
