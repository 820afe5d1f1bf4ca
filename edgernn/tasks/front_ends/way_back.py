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
LATEST_FRAME = 8  # the longest delay that is looked for
UNLIKE, ALIKE, CLEARLY_CLOSER = 0.2, 0.6, 0.2  # of likeness, where 1 is the same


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
    features = features_for(spec)
    heard, results = _spectra(graph, features, pieces[-CHECKED_PIECES:])
    if kind == "complex mask":
        results = {order: mask * heard for order, mask in results.items()}
    made = results.pop(spec.parts or "")
    ((other_order, other),) = results.items()
    used = _likeness(heard, made)
    if _likeness(heard, other).real > max(used.real, 0) + CLEARLY_CLOSER:
        raise InputError(
            f"The model's result resembles its audio only if the parts are read as {other_order}. "
            f'Give parts = "{other_order}".'
        )
    if kind == "spectrum" and (late := _frames_late(heard, made)):
        raise InputError(
            f"{cannot} gives each frame's as soon as it has that frame, but this one gives the "
            f"audio of {1000 * late * spec.hop / spec.sample_rate:.3g} ms earlier. The stated "
            "delay would be wrong. Train it with no look-ahead."
        )
    if abs(used) <= UNLIKE or abs(np.angle(used)) <= LARGEST_TURN:
        return spec.gives
    # Two like gains, read as one complex number, turn a bin by 45 degrees.
    if kind == "complex mask" and abs(np.angle(used) - np.pi / 4) < LARGEST_TURN:
        return "part-mask"
    raise InputError(
        f"Read as a real and an imaginary part for each bin, the model's {spec.gives} turns the "
        f"phase of all its audio by {np.angle(used, deg=True):.0f} degrees. Check gives."
    )


def _spectra(
    graph: FloatGraph, features: Features, pieces: np.ndarray
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """The audio's, and the model's result as read in each order. All are (bins, pieces, frames)."""
    inputs = real_values(features, clip_values(features, pieces))[:, :CHECKED_FRAMES]
    if graph.stateful:
        inputs = inputs[:, : max(inputs.shape[1] // graph.length, 1) * graph.length]
    calls = (
        inputs.reshape(len(inputs), -1, graph.length, inputs.shape[2]) if graph.stateful else inputs
    )
    (outputs,) = float_outputs(graph, {graph.inputs[0].name: calls}).values()
    samples = np.pad(pieces, ((0, 0), (features.lead, features.lead)))
    real, imaginary = spectra_of(features, whole_frames(features, samples)[:, : inputs.shape[1]])
    shape, results = (-1, *inputs.shape[:2]), {}
    for order in ("interleaved", "planar"):
        parts = as_complex(outputs.reshape(-1, outputs.shape[-1]), order == "planar")
        results[order] = (parts[0] + 1j * parts[1]).reshape(shape)
    return (real + 1j * imaginary).reshape(shape), results


def _likeness(heard: np.ndarray, made: np.ndarray) -> complex:
    """Read in the right order, what the model makes of audio is like that audio, and in phase."""
    return complex(np.vdot(heard, made) / (np.linalg.norm(heard) * np.linalg.norm(made) + 1e-30))


def _frames_late(heard: np.ndarray, made: np.ndarray) -> int:
    frames = heard.shape[2]
    by_delay = [
        _likeness(heard[..., : frames - late], made[..., late:]).real
        for late in range(min(LATEST_FRAME, frames // 2) + 1)
    ]
    is_late = max(by_delay) > max(by_delay[0] + CLEARLY_CLOSER, ALIKE)
    return int(np.argmax(by_delay)) if is_late else 0
