"""Fit a front end to a model: its axes, its clips, and the data to calibrate on."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from edgernn.data.arrays import ArrayData
from edgernn.errors import InputError
from edgernn.formats.front_end import DENOISER, FrontEndSpec
from edgernn.graph.audio import Features
from edgernn.graph.model import FloatGraph
from edgernn.importers.source import Source
from edgernn.signal.audio import clip_values, real_values
from edgernn.signal.conventions import features_for
from edgernn.tasks.front_ends.axes import Wirer, with_axes
from edgernn.tasks.front_ends.calibration import pieces_of, read_recordings, usual_length
from edgernn.tasks.front_ends.inputs import is_audio
from edgernn.tasks.front_ends.way_back import checked_way_back

PIECE_SECONDS = 1  # of calibration audio, for a model that hears no clips
NEAR_FRAMES = 4  # to spare in a clip, which a wrong window or center may account for


@dataclass(frozen=True)
class Fitted:
    """A front end, with what the model's input has settled."""

    source: Source
    spec: FrontEndSpec
    data: ArrayData
    pieces: np.ndarray | None  # the samples that `data` was made of, if it was made here


def fitted(spec: FrontEndSpec, given: ArrayData, wired: Wirer) -> Fitted:
    features = features_for(spec)
    if not is_audio(given):
        source = wired(given, spec.first_axis)
        return Fitted(source, _settled(spec, source, None), given, None)
    recordings = read_recordings(Path(str(given)), features)
    usual = usual_length(recordings, features)
    stream_piece = max(PIECE_SECONDS * spec.sample_rate, 4 * features.transform.window)
    frames = features.frames_in(spec.samples or usual or stream_piece)
    source, spec = with_axes(spec, wired, frames, features.width)
    spec = _settled(spec, source, usual)
    length = spec.samples or (usual if usual and not spec.gives else stream_piece)
    if (stated := _stated_frames(source)) and not spec.samples:  # one call, or several
        frames = features.frames_in(length) // stated * stated if source.stateful else stated
        length = _samples_for(features, frames or stated)
    features, pieces = features_for(spec), pieces_of(recordings, length, spec)
    return Fitted(source, spec, real_values(features, clip_values(features, pieces)), pieces)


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
        if usual and not fits and not _is_far_longer(features, usual, stated):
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


def _is_far_longer(features: Features, samples: int, frames: int) -> bool:
    """Whether so many samples have more frames at any hop, and so are a recording to be cut."""
    window, spanned = features.transform.window, samples + 2 * features.lead
    return spanned // window > frames and features.frames_in(samples) > frames + NEAR_FRAMES


def _samples_for(features: Features, frames: int) -> int:
    """The roundest length that has so many frames."""
    hop, rate = features.transform.hop, features.sample_rate
    fewest = max((frames - 1) * hop + features.transform.window - 2 * features.lead, 1)
    for step in (rate, rate // 10, rate // 100):
        if features.frames_in(rounded := -(-fewest // step) * step) == frames:
            return rounded
    return fewest


def with_graph(fit: Fitted, graph: FloatGraph) -> FrontEndSpec:
    """Once the model has been read: checks that it suits the front end, and settles any clips."""
    spec, port, features = fit.spec, graph.inputs[0], features_for(fit.spec)
    if port.width != features.width or port.mask_value is not None or not port.length:
        takes = "masks some frames" if port.width == features.width else f"takes {port.width}"
        raise InputError(
            f"The front end gives {features.width} features for every frame, but the model {takes}."
        )
    if spec.gives:
        return replace(spec, gives=checked_way_back(spec, graph, fit.pieces))
    if not spec.samples and (not graph.streams or (graph.fixed_length and not graph.stateful)):
        spec = replace(spec, samples=_samples_for(features, graph.length))
    return spec
