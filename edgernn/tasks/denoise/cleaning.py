"""Run recordings through an export that gives samples, with no delay left in."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

import numpy as np

from edgernn.engines.encoding import decode_outputs, stored
from edgernn.engines.floating import FloatEngine
from edgernn.engines.reference import Reference
from edgernn.formats.export_folder import Export
from edgernn.graph.audio import Synthesis
from edgernn.hardware.device import Device
from edgernn.quantizer.saturation import Watch
from edgernn.signal.audio import RunningFrames, encoded, real_values, spectra_of, values_of
from edgernn.signal.synthesis import RunningSamples, decoded, shaped
from edgernn.tasks.running import HARMFUL_ERROR

STREAMS_AT_ONCE = 32  # numpy takes little longer for these than for one
BATCH_SECONDS = 7200  # which `evaluate` holds in memory
BLOCK_HOPS = 64
HARMLESS_SHARE = 0.05  # of a frame's loudest bin, that clipping may take from it

Recording = Iterable[np.ndarray]  # int16 samples, in blocks of any length
Process = Callable[[np.ndarray], np.ndarray]  # (streams, samples) to as many, with the delay


class Cleaner:
    """The reference, or the same front end and way back around the float network."""

    def __init__(self, export: Export, is_float: bool = False) -> None:
        assert export.model.audio
        self._model, self._audio, self._is_float = export.model, export.model.audio, is_float
        self._network = (
            FloatEngine(export.float_graph.stages[0])
            if is_float
            else Reference(export.model.graph.stages[0])
        )
        self.clipped = 0  # input values

    def start(self, streams: int) -> Process:
        self._network.reset(streams)
        frames = RunningFrames(self._audio.features, streams)
        return partial(self._process, frames, RunningSamples(self._audio, streams))

    def _process(
        self, running: RunningFrames, sums: RunningSamples, samples: np.ndarray
    ) -> np.ndarray:
        features, synthesis = self._audio.features, self._audio.synthesis
        assert synthesis
        if (frames := running.completed(samples)).size:
            spectrum = spectra_of(features, frames)
            values = values_of(features, spectrum).reshape(*frames.shape[:2], -1)
            results = self._results(synthesis, values)
            sums.add(shaped(synthesis, spectrum, results.reshape(-1, results.shape[-1])))
        return sums.take(samples.shape[1])

    def _results(self, synthesis: Synthesis, values: np.ndarray) -> np.ndarray:
        """Decoded. The float network's are not held to the steps or the range of the export's."""
        if self._is_float:
            encoding = self._model.encodings[self._model.graph.outputs[0].name]
            real = self._network.go_on(real_values(self._audio.features, values))
            steps, decoding = (real - encoding.offset) / encoding.scale, synthesis.decoding
            results = np.rint(
                steps * decoding.gains / 2 ** (decoding.shifts + 1) + decoding.offsets
            )
            return np.asarray(results.clip(-synthesis.limit, synthesis.limit), np.int64)
        inputs, is_clipped = encoded(self._model, values)
        self.clipped += int(is_clipped.sum())
        return decoded(synthesis, self._outputs(inputs, values))

    def _outputs(self, inputs: np.ndarray, values: np.ndarray) -> np.ndarray:
        """The network's integers. `values` are the front end's, which `inputs` encode."""
        return stored(self._model, self._network.go_on(inputs))


class Overdriven(Exception):
    def __init__(self, stream: int, seconds: float) -> None:
        self.stream, self.seconds = stream, seconds


class StrictCleaner(Cleaner):
    """For a network that gives a whole spectrum, and so distorts a sound that is beyond its range.

    It raises Overdriven at such a sound. A mask cannot do that harm.
    """

    def __init__(self, export: Export) -> None:
        super().__init__(export)
        self._export, self._watch = export, Watch(export.float_graph, export.model)
        (self._network,) = self._watch.engines
        self._float_network = FloatEngine(export.float_graph.stages[0])

    def start(self, streams: int) -> Process:
        self._float_network.reset(streams)
        return super().start(streams)

    def _outputs(self, inputs: np.ndarray, values: np.ndarray) -> np.ndarray:
        outputs, features = super()._outputs(inputs, values), self._audio.features
        if self._export.update:  # which has no float model to tell the harm by
            is_harmed = encoded(self._model, values)[1].any(axis=2)
        else:
            is_harmed = self._is_far_from_float(outputs, values)
        if is_harmed.any() and (self.clipped or self._watch.saturated_layers):
            stream, frame = np.argwhere(is_harmed)[0]
            frame += self._network.steps.stop - values.shape[1]
            raise Overdriven(stream, frame * features.transform.hop / features.sample_rate)
        return outputs

    def _is_far_from_float(self, outputs: np.ndarray, values: np.ndarray) -> np.ndarray:
        """(streams, frames)"""
        exact = self._float_network.go_on(real_values(self._audio.features, values))
        (made,) = decode_outputs(self._model, {self._model.graph.outputs[0].name: outputs}).values()
        errors, peaks = np.abs(made - exact).max(axis=2), np.abs(exact).max(axis=2)
        usual = HARMFUL_ERROR * (self._export.manifest.largest_error or 0)
        return errors > np.maximum(usual, HARMLESS_SHARE * peaks)


def side_by_side(seconds: Sequence[float]) -> list[list[int]]:
    """The places of recordings that are about as long as each other, in batches."""
    batches: list[list[int]] = []
    for place in np.argsort(seconds)[::-1].tolist():
        longest = seconds[batches[-1][0]] if batches else math.inf
        is_alike = longest <= 2 * seconds[place]
        if is_alike and len(batches[-1]) < min(STREAMS_AT_ONCE, BATCH_SECONDS / longest):
            batches[-1].append(place)
        else:
            batches.append([place])
    return batches


def on_device(device: Device, beside: Process) -> Process:
    """For one stream. The device must have been reset.

    The samples also go through `beside`, since only the reference shows what is clipped.
    """
    assert device.export.model.audio
    hop = device.export.model.audio.features.transform.hop

    def process(samples: np.ndarray) -> np.ndarray:
        beside(samples)
        chunks = np.split(samples[0], range(hop, samples.shape[1], hop))
        given = [device.feed(chunk)[0]["sample"][: len(chunk)] for chunk in chunks]
        return np.concatenate(given).astype(np.int16)[None]

    return process


def cleaned(
    export: Export, process: Process, recordings: Sequence[Recording]
) -> Iterator[list[np.ndarray]]:
    """The next samples of each recording, until each has given as many as it had."""
    assert export.model.audio
    delay, hop = export.model.audio.delay, export.model.audio.features.transform.hop
    size = BLOCK_HOPS * hop
    sources = [_in_blocks(recording, size) for recording in recordings]
    lengths, place = np.zeros(len(sources), int), -delay  # of the next sample to come out
    while place < lengths.max():
        blocks = [next(source, np.zeros(0, np.int16)) for source in sources]
        lengths += [len(block) for block in blocks]
        count = min(size, lengths.max() - place)
        samples = process(np.stack([np.pad(block, (0, count - len(block))) for block in blocks]))
        ends = (lengths - place).clip(0)
        yield [row[max(-place, 0) : end] for row, end in zip(samples, ends, strict=True)]
        place += count


def _in_blocks(recording: Recording, size: int) -> Iterator[np.ndarray]:
    """All but the last are of this size."""
    waiting = np.zeros(0, np.int16)
    for block in recording:
        waiting = np.concatenate([waiting, block])
        while len(waiting) >= size:
            yield waiting[:size]
            waiting = waiting[size:]
    yield waiting


def cleaned_whole(
    export: Export, cleaner: Cleaner, recordings: Sequence[np.ndarray]
) -> list[np.ndarray]:
    parts = cleaned(export, cleaner.start(len(recordings)), [[samples] for samples in recordings])
    return [np.concatenate(blocks) for blocks in zip(*parts, strict=True)]
