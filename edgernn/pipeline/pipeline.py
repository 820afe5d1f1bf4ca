"""A model's front end, network and back end, as one thing to run and to price."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import tee
from typing import Self

import numpy as np

from edgernn.engines.reference import Reference
from edgernn.graph.alarm import Alarm
from edgernn.graph.model import IntegerModel
from edgernn.pipeline.alarm import AlarmEvents, Sensors
from edgernn.pipeline.answers import Answers
from edgernn.pipeline.audio_features import AudioFeatures
from edgernn.pipeline.column_spectra import SensorSpectra
from edgernn.pipeline.keywords import KeywordDetector
from edgernn.pipeline.log_mel import LogMel
from edgernn.pipeline.parts import BackEnd, FrontEnd, Reading, Shown
from edgernn.pipeline.row_events import LabelEvents
from edgernn.pipeline.rows import Rows
from edgernn.pipeline.samples import Samples
from edgernn.pipeline.words import WordMatcher


@dataclass(frozen=True)
class Moment:
    """After one chunk."""

    steps: int  # so far
    front_end: Shown
    back_end: Shown


@dataclass(frozen=True)
class Pipeline:
    """With a back end, firmware calls its feed function. Without one, it calls the network."""

    front_end: FrontEnd
    model: IntegerModel
    back_end: BackEnd | None

    @classmethod
    def of(cls, model: IntegerModel) -> Self:
        """The one place that knows which parts a stored model stands for."""
        if audio := model.audio:
            back_end = Samples(model, audio) if audio.synthesis else Answers(model, audio)
            return cls(AudioFeatures(model, audio), model, back_end)
        if model.spotter:
            detector = WordMatcher if model.spotter.templates else KeywordDetector
            return cls(LogMel(model.spotter), model, detector(model, model.spotter))
        if isinstance(spotter := model.row_spotter, Alarm):
            front_end = (SensorSpectra if spotter.spectra else Sensors)(model, spotter)
            return cls(front_end, model, AlarmEvents(model, spotter))
        if spotter:
            return cls(Rows(), model, LabelEvents(model, spotter))
        return cls(Rows(), model, None)

    @property
    def parts(self) -> list[FrontEnd | BackEnd]:
        return [self.front_end, self.back_end] if self.back_end else []

    @property
    def readings(self) -> list[Reading]:
        return [reading for part in self.parts for reading in part.readings]

    @property
    def entry_points(self) -> list[str]:
        """The C functions that firmware calls, without the export's name."""
        loader = ["use_weights"] if self.model.is_updatable else []
        if self.back_end:
            return [f"{self.back_end.memory_type}_reset", self.back_end.feed_function, *loader]
        return ["reset", "step", *loader] if self.model.graph.streams else ["run", *loader]

    @property
    def memory_types(self) -> list[str]:
        """Likewise, the C types of which firmware keeps one each."""
        if self.back_end:
            return [self.back_end.memory_type]
        return ["state"] if self.model.graph.streams else ["state", "scratch"]

    def follow(self, chunks: Iterable[np.ndarray], network: Reference) -> Iterator[Moment]:
        """The numpy twin of the feed function, from a reset."""
        assert self.back_end
        for_back_end, made = tee(self.front_end.follow(chunks))
        answers = self.back_end.follow((steps for steps, _ in for_back_end), network)
        count = 0
        for (steps, shown), answer in zip(made, answers, strict=True):
            count += len(steps)
            yield Moment(count, shown, answer)
