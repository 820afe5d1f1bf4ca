"""The network that enrolment uses. It ships in integers, and examples/word_body makes it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np

from edgernn.exporter.contents import Compiled
from edgernn.exporter.options import Options
from edgernn.formats import graphs
from edgernn.formats.manifest import Findings
from edgernn.formats.notes import Notes
from edgernn.graph.buffers import Arrays
from edgernn.graph.model import FloatGraph, IntegerModel
from edgernn.graph.spotter import NEVER, SCORE_ONE
from edgernn.graph.words import FRAME_SIZE, Templates
from edgernn.signal.enrolment import Word
from firmware_export.interface import Usage

FILE = Path(__file__).with_name("body.npz")
REFRACTORY_FRAMES = 10
SPARE = Word(np.zeros((0, FRAME_SIZE), np.int8), NEVER)


@dataclass(frozen=True)
class Body:
    model: IntegerModel  # its spotter has no labels
    graph: FloatGraph
    samples: Arrays  # stand-ins for its training data
    findings: Findings
    network_id: int

    def save(self) -> None:
        FILE.write_bytes(graphs.to_bytes(vars(self)))

    def with_words(self, words: Mapping[str, Word], options: Options) -> Compiled:
        """Of the tries, only the words' templates and thresholds go into it."""
        assert self.model.spotter
        frames = [word.template for word in words.values()]
        thresholds = [word.threshold for word in words.values()]
        spotter = replace(
            self.model.spotter,
            thresholds=np.array(thresholds),
            refractory_frames=REFRACTORY_FRAMES,
            templates=Templates(np.vstack(frames), np.array([*map(len, frames)]), self.network_id),
        )
        notes = Notes(
            labels=list(words),
            front_end=spotter.front_end,
            thresholds=[None if each == NEVER else each / SCORE_ONE for each in thresholds],
        )
        return Compiled(
            model=replace(self.model, spotter=spotter),
            graph=self.graph,
            samples=self.samples,
            notes=notes,
            usage=Usage(runs_on=True),
            findings=self.findings,
            options=options.entry(has_calibration=False),
            carries_state=False,
        )


@cache
def shipped_body() -> Body:
    saved = graphs.from_bytes(FILE.read_bytes())
    return Body(**saved | {"findings": Findings.of(saved["findings"])})
