"""Misses and false accepts of keyword exports, in the integers of the device.

python -m benchmarks.keywords CLIPS TALK EXPORT... [--plot FILE]

Each folder of TALK is one source that training never heard. Every test clip of a keyword is tried.
"""

import argparse
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from edgernn.data.audio.background import open_background
from edgernn.data.audio.clips import label_of, open_clip_folder, read_clips
from edgernn.formats.export_folder import open_export
from edgernn.graph.front_ends import SAMPLE_RATE
from edgernn.graph.spotter import NEVER, SCORE_ONE, Framing
from edgernn.reports import charts
from edgernn.signal.detector import fire
from edgernn.tasks.keywords.stream_errors import detector_scores
from edgernn.tasks.keywords.trials import StreamTrial, splice

STREAM_SECONDS = 300  # the talk is cut into streams, which run side by side
TALK_BETWEEN_CLIPS, PAUSE = 2 * SAMPLE_RATE, int(0.3 * SAMPLE_RATE)
CLIPS_IN_A_STREAM = 40
SHIFTS = np.arange(-12, 13) / 4  # of all thresholds together, in log odds


@dataclass(frozen=True)
class Errors:
    """Each array has a figure for each of SHIFTS."""

    hours: dict[str, float]
    false_accepts: dict[str, np.ndarray]
    missed: np.ndarray  # the share of clips that are cut straight into talk
    missed_between_pauses: np.ndarray

    @property
    def rate(self) -> np.ndarray:
        return sum(self.false_accepts.values()) / sum(self.hours.values())


@cache
def read_talk(folder: Path, keywords: tuple[str, ...]) -> dict[str, np.ndarray]:
    blocks: dict[str, list[np.ndarray]] = {}
    for recording in open_background(folder, "test"):
        # More is left out than in training: every recording that may hold a keyword.
        if not recording.sayings(keywords):
            blocks.setdefault(recording.source, []).extend(recording.blocks([]))
    return {source: np.concatenate(own) for source, own in blocks.items()}


@cache
def talk_streams(
    folder: Path, keywords: tuple[str, ...], framing: Framing
) -> dict[str, list[StreamTrial]]:
    return {
        source: [
            splice(part, [], framing)
            for part in np.array_split(samples, len(samples) // SAMPLE_RATE // STREAM_SECONDS + 1)
        ]
        for source, samples in read_talk(folder, keywords).items()
    }


def clip_streams(clips: list[np.ndarray], talk: np.ndarray, framing: Framing) -> list[StreamTrial]:
    groups = [clips[at : at + CLIPS_IN_A_STREAM] for at in range(0, len(clips), CLIPS_IN_A_STREAM)]
    length = (CLIPS_IN_A_STREAM + 1) * TALK_BETWEEN_CLIPS
    starts = np.random.default_rng(0).integers(len(talk) - length, size=len(groups))
    return [
        splice(talk[at : at + length], own, framing) for at, own in zip(starts, groups, strict=True)
    ]


def measure(export: Path, clips: Path, talk: Path) -> Errors:
    opened = open_export(export)
    model, labels, spotter = opened.model, opened.notes.labels, opened.model.spotter
    keywords = np.flatnonzero(spotter.thresholds != NEVER)
    names, framing = tuple(labels[index] for index in keywords), spotter.framing
    own = spotter.thresholds[keywords] / SCORE_ONE
    thresholds = np.full((len(SHIFTS), len(labels)), np.inf)
    thresholds[:, keywords] = own / (own + (1 - own) * np.exp(-SHIFTS[:, None]))

    sources = talk_streams(talk, names, framing)
    streams = [(source, trial) for source, trials in sources.items() for trial in trials]
    false_accepts = dict.fromkeys(sources, np.zeros(len(SHIFTS), int))
    for (source, trial), scores in zip(
        streams, detector_scores(model, [t for _, t in streams]), strict=True
    ):
        heard = scores[: len(trial.features)]
        counts = [len(fire(heard, each, spotter.refractory_steps)) for each in thresholds]
        false_accepts[source] = false_accepts[source] + counts

    tests, between = (
        open_clip_folder(clips).test_clips(),
        next(iter(read_talk(talk, names).values())),
    )
    spoken = {
        label: read_clips([clip for clip in tests if label_of(clip.word, labels) == labels[label]])
        for label in keywords
    }

    def missed(pause: int) -> np.ndarray:
        trials = [
            (label, trial)
            for label, own in spoken.items()
            for trial in clip_streams([np.pad(clip, pause) for clip in own], between, framing)
        ]
        every = zip(trials, detector_scores(model, [trial for _, trial in trials]), strict=True)
        counts = [
            [t.errors(scores, each, label)[0] for each in thresholds]
            for (label, t), scores in every
        ]
        return np.sum(counts, axis=0) / sum(map(len, spoken.values()))

    hours = {source: sum(trial.hours for trial in trials) for source, trials in sources.items()}
    return Errors(hours, false_accepts, missed(0), missed(PAUSE))


def describe(errors: Errors) -> str:
    own = len(SHIFTS) // 2
    counts = (
        f"{name} {errors.false_accepts[name][own]} in {h:.2f} h" for name, h in errors.hours.items()
    )
    return (
        f"missed {errors.missed[own]:.1%}, and {errors.missed_between_pauses[own]:.1%} between "
        f"pauses; {errors.rate[own]:.2f} false accepts an hour ({', '.join(counts)})"
    )


def draw(results: dict[str, Errors], path: Path) -> None:
    figure, axes = charts.chart("false accepts an hour, all words together", "missed, %", width=7)
    for errors in results.values():
        shown, own = errors.rate > 0, len(SHIFTS) // 2
        (line,) = axes.plot(errors.rate[shown], 100 * errors.missed[shown])
        axes.scatter(errors.rate[own], 100 * errors.missed[own], color=line.get_color(), zorder=3)
    charts.legend(axes, list(results))
    axes.set(xscale="log", ylim=(0, 35), title="As the thresholds move; a dot marks the export's")
    axes.xaxis.set_major_formatter("{x:g}")
    path.write_text(charts.svg(figure))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clips", type=Path)
    parser.add_argument("talk", type=Path)
    parser.add_argument("exports", type=Path, nargs="+")
    parser.add_argument("--plot", type=Path, help="An .svg file.")
    given, results = parser.parse_args(), {}
    for export in given.exports:
        results[export.name] = measure(export, given.clips, given.talk)
        print(f"{export.name}: {describe(results[export.name])}", flush=True)
    if given.plot:
        draw(results, given.plot)
