"""Fit a front end to a model, and make calibration data with it from the user's audio."""

from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from edgernn.data.arrays import ArrayData
from edgernn.data.audio.background import names_noise
from edgernn.data.audio.files import read_blocks
from edgernn.data.splits import part_of
from edgernn.errors import InputError
from edgernn.formats.front_end import DENOISER, FrontEndSpec
from edgernn.graph.audio import Features
from edgernn.graph.model import FloatGraph
from edgernn.graph.structure import Length
from edgernn.importers.source import Source
from edgernn.messages import note, progress
from edgernn.quantizer.calibration_data import MOST_SEQUENCES, MOST_VALUES
from edgernn.quantizer.distance import float_outputs
from edgernn.quantizer.formats import HEADROOM
from edgernn.signal.audio import clip_values, real_values, spectra_of, whole_frames
from edgernn.signal.conventions import FULL_SCALE, features_for
from edgernn.signal.synthesis import as_complex
from edgernn.tasks.front_ends.axes import Wirer, with_axes
from edgernn.tasks.front_ends.binding import synthesis_kind
from edgernn.tasks.front_ends.inputs import files_to_hear, is_audio
from edgernn.tasks.front_ends.spec_file import LONGEST_CLIP_SECONDS

PIECE_SECONDS, FEWEST_PIECES = 1, 8  # of a model that hears no clips; however long each is
MOST_FILE_SECONDS = 600  # that are read of all the files together, unless each is a clip
USUAL_SHARE = 0.75  # of the files: if so many are equally long, that is the model's clip
NEAR_FRAMES = 4  # equally long files with more than so many to spare are recordings, to be cut
# One in so many pieces is raised to this peak. The quantizer's headroom goes on to full scale.
LOUD_EVERY, LOUD_PEAK = 8, FULL_SCALE / HEADROOM
NOISE_DB = (5, 20, 10, 40, 0)  # under the speech
CHECKED_FRAMES = 64  # of each of a few pieces, on which the model's result is looked at
LARGEST_TURN = 0.35  # radians, by which a denoiser may shift the phase of all its input


@dataclass(frozen=True)
class Fitted:
    """A front end, with what the model's input has settled."""

    source: Source
    spec: FrontEndSpec
    data: ArrayData
    pieces: np.ndarray | None  # the samples that `data` was made of, if it was made here


@dataclass(frozen=True)
class Recording:
    samples: np.ndarray
    is_noise: bool


def fitted(spec: FrontEndSpec, given: ArrayData, wired: Wirer) -> Fitted:
    features = features_for(spec)
    if not is_audio(given):
        source = wired(given, spec.first_axis)
        return Fitted(source, _settled(spec, source, None), given, None)
    recordings = _recordings(Path(str(given)), features)
    usual = _usual_length(recordings, features)
    stream_piece = max(PIECE_SECONDS * spec.sample_rate, 4 * features.transform.window)
    frames = features.frames_in(spec.samples or usual or stream_piece)
    source, spec = with_axes(spec, wired, frames, features.width)
    spec = _settled(spec, source, usual)
    length = spec.samples or (usual if usual and not spec.gives else stream_piece)
    if (stated := _stated_frames(source)) and not spec.samples:  # one call, or several
        frames = features.frames_in(length) // stated * stated if source.stateful else stated
        length = _samples_for(features, frames or stated)
    features, pieces = features_for(spec), _pieces(recordings, length, spec)
    return Fitted(source, spec, real_values(features, clip_values(features, pieces)), pieces)


def _recordings(path: Path, features: Features) -> list[Recording]:
    """A sample of the files, evenly spaced, and of long ones the start."""
    folder = part_of(path, "train")
    if not folder.exists():
        raise InputError(f"There is no file or folder at {folder}.")
    paths = files_to_hear(folder)
    if len(paths) > MOST_SEQUENCES:
        note(f"Using {MOST_SEQUENCES} of {len(paths):,} recordings.")
        paths = [
            paths[index] for index in np.linspace(0, len(paths) - 1, MOST_SEQUENCES, dtype=int)
        ]
    most = max(MOST_FILE_SECONDS // len(paths), LONGEST_CLIP_SECONDS // 4) * features.sample_rate
    recordings = []
    for each in progress(paths, "Reading the calibration audio"):
        samples = np.zeros(0, np.int16)
        for block in read_blocks(each, features.sample_rate):
            if len(samples := np.concatenate([samples, block])) > most:
                break
        if samples.any():
            recordings.append(Recording(samples, names_noise(each.relative_to(folder))))
    if not recordings:
        raise InputError(f"{folder} holds only silence. Give audio like what the model will hear.")
    return recordings


def _usual_length(recordings: list[Recording], features: Features) -> int | None:
    """In samples, if the recordings are clips of one length."""
    ((length, count),) = Counter(len(each.samples) for each in recordings).most_common(1)
    is_clip = len(recordings) > 1 and length <= LONGEST_CLIP_SECONDS // 4 * features.sample_rate
    has_frames = features.frames_in(length) > 0
    return length if is_clip and has_frames and count >= USUAL_SHARE * len(recordings) else None


def _stated_frames(source: Source) -> int | None:
    (shape,) = source.input_shapes.values()
    return shape[0] if shape else None


def _settled(spec: FrontEndSpec, source: Source, usual: int | None) -> FrontEndSpec:
    """With the order of its parts, and the length of a clip where the model has one."""
    features = features_for(spec)
    if len(source.input_shapes) != 1:
        raise InputError(
            f"A front end feeds one input, but the model has {list(source.input_shapes)}. Fix the "
            "others with --set, or name its state with --state."
        )
    ((name, shape),) = source.input_shapes.items()
    if shape and (len(shape) != 2 or shape[1] not in (None, features.width)):
        advice = "Give the front end that the model was trained with."
        if spec.power is None and shape[-1] == features.transform.bins:
            advice = "For magnitudes, give power = 1."
        elif len(shape) == 2 and shape[0] == features.width:
            advice += ' If it takes (features, frames), give first_axis = "features".'
        elif len(shape) == 1 and shape[0] and shape[0] % features.width == 0:
            samples = _samples_for(features, shape[0] // features.width)
            advice += f" If it takes a flattened clip, calibrate on audio with samples = {samples}."
        raise InputError(
            f"The front end gives {features.width} features a frame, but the model's input "
            f"{name!r} takes {shape[-1]}{'' if len(shape) == 2 else ' in all'}. {advice}"
        )
    bins, frame = features.transform.bins, source.frame_shapes.get(name, ())
    shown = "planar" if frame == (2, bins) else "interleaved" if frame == (bins, 2) else None
    if shown and spec.parts not in (None, shown):  # as when an earlier export settled it
        raise InputError(
            f"A frame of the model's input has the shape {frame}, so its parts are {shown}, and "
            f"not {spec.parts}. Give a --front-end that leaves parts out."
        )
    if spec.parts is None and spec != DENOISER and (spec.power is None or spec.gives):
        spec = replace(spec, parts=shown or "interleaved")
    stated = None if source.stateful else _stated_frames(source)
    if spec.samples and stated not in (None, features.clip_frames):
        raise InputError(
            f"A clip of {spec.samples:,} samples has {features.clip_frames} frames, but the model "
            f"takes {stated}. Check the window, the hop and center."
        )
    if spec.gives or spec.samples:
        return spec
    if stated:
        fits = usual and features.frames_in(usual) == stated
        if usual and not fits and features.frames_in(usual) <= stated + NEAR_FRAMES:
            rate = " (librosa.load makes it 22050)" if spec.like == "librosa" else ""
            raise InputError(
                f"The clips of {usual:,} samples have {features.frames_in(usual)} frames, but the "
                f"model takes {stated}. Check the window, the hop, center and sample_rate{rate}. "
                f"If training did cut or pad them, give samples = {_samples_for(features, stated)}."
            )
        return replace(spec, samples=usual if fits else _samples_for(features, stated))
    if features.needs_peak and not usual:
        raise InputError(
            "These features depend on the loudest moment of a whole clip, as librosa's decibels "
            "do, but neither the model nor the audio shows how long a clip is. Give its length as "
            'samples. Or, if training had no such limit, give top_db = 0 and ref = "one".'
        )
    return replace(spec, samples=usual) if features.needs_peak else spec


def _samples_for(features: Features, frames: int) -> int:
    """The roundest length that has so many frames."""
    hop, rate = features.transform.hop, features.sample_rate
    fewest = max((frames - 1) * hop + features.transform.window - 2 * features.lead, 1)
    for step in (rate, rate // 10, rate // 100):
        if features.frames_in(rounded := -(-fewest // step) * step) == frames:
            return rounded
    return fewest


def _pieces(recordings: list[Recording], length: int, spec: FrontEndSpec) -> np.ndarray:
    """(pieces, length). Some are made loud and one half silent, as a microphone may hear."""
    features = features_for(spec)
    fitting = MOST_VALUES // 2 // (features.frames_in(length) * features.width)
    most = min(max(fitting, FEWEST_PIECES), MOST_SEQUENCES)
    noises = [each.samples for each in recordings if each.is_noise]
    others = [each.samples for each in recordings if not each.is_noise]
    if spec.gives and noises and others:  # a denoiser hears both at once
        table = _cut(others, length, most)
        noise = np.resize(_cut(noises, length, len(table)), table.shape)
        shares = 10 ** (-np.resize(NOISE_DB, (len(table), 1)) / 20)
        table += noise * shares * table.std(1, keepdims=True) / noise.std(1, keepdims=True).clip(1)
    else:
        table = _cut([each.samples for each in recordings], length, most)
    # The loud ones are spread out, so that any part that is held out to measure on has some.
    peaks = np.abs(table).max(axis=1, keepdims=True).clip(1)
    is_loud = np.arange(len(table))[:, None] % LOUD_EVERY == 1
    table *= np.clip(is_loud * LOUD_PEAK / peaks, 1, None).clip(max=(FULL_SCALE - 1) / peaks)
    half_silent = table[:1] * (np.arange(length) < length // 2)
    return np.rint(np.concatenate([half_silent, table])).astype(np.int16)


def _cut(recordings: list[np.ndarray], length: int, most: int) -> np.ndarray:
    """Up to so many pieces, evenly spaced. A short recording is filled up with silence."""
    pieces = [x[start : start + length] for x in recordings for start in _starts(len(x), length)]
    chosen = [pieces[n] for n in np.linspace(0, len(pieces) - 1, min(most, len(pieces)), dtype=int)]
    return np.array([np.pad(piece, (0, length - len(piece))) for piece in chosen], float)


def _starts(samples: int, length: int) -> range:
    return range(0, max(samples - length, 0) + 1, length)


def with_graph(fit: Fitted, graph: FloatGraph) -> FrontEndSpec:
    """Once the model has been read: checks that it suits the front end, and settles any clips."""
    spec, port, features = fit.spec, graph.inputs[0], features_for(fit.spec)
    if port.width != features.width or port.mask_value is not None or not port.length:
        takes = "masks some frames" if port.width == features.width else f"takes {port.width}"
        raise InputError(
            f"The front end gives {features.width} features for every frame, but the model {takes}."
        )
    if spec.gives:
        return replace(spec, gives=_checked_way_back(fit, graph, features))
    if not spec.samples and (not graph.streams or (graph.fixed_length and not graph.stateful)):
        spec = replace(spec, samples=_samples_for(features, graph.length))
    return spec


def _checked_way_back(fit: Fitted, graph: FloatGraph, features: Features) -> str | None:
    """What the model gives."""
    spec, port = fit.spec, graph.outputs[0]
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
    if kind not in ("spectrum", "complex mask") or fit.pieces is None:
        return spec.gives
    likeness = _likeness(fit, graph, features, is_mask=kind != "spectrum")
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
    fit: Fitted, graph: FloatGraph, features: Features, is_mask: bool
) -> dict[str, complex]:
    """Read in the right order, what the model makes of audio is like that audio, and in phase."""
    assert fit.pieces is not None
    inputs = np.asarray(fit.data)[-4:, :CHECKED_FRAMES]
    if graph.stateful:
        inputs = inputs[:, : max(inputs.shape[1] // graph.length, 1) * graph.length]
    calls = (
        inputs.reshape(len(inputs), -1, graph.length, inputs.shape[2]) if graph.stateful else inputs
    )
    (outputs,) = float_outputs(graph, {graph.inputs[0].name: calls}).values()
    samples = np.pad(fit.pieces[-4:], ((0, 0), (features.lead, features.lead)))
    real, imaginary = spectra_of(features, whole_frames(features, samples)[:, : inputs.shape[1]])
    heard, likeness = real + 1j * imaginary, {}
    for order in ("interleaved", "planar"):
        real, imaginary = as_complex(outputs.reshape(-1, outputs.shape[-1]), order == "planar")
        made = (real + 1j * imaginary) * (heard if is_mask else 1)
        likeness[order] = np.vdot(heard, made) / (
            np.linalg.norm(heard) * np.linalg.norm(made) + 1e-30
        )
    return likeness
