"""A denoiser's part of the report page: its scores, and spectrograms before and after."""

from __future__ import annotations

from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from edgernn.data.audio.files import BLOCK_SECONDS, read_blocks
from edgernn.data.audio.pairs import files_of_part, side_of
from edgernn.formats.export_folder import Export
from edgernn.graph.spectra import hann
from edgernn.reports.section import Section
from edgernn.tasks.denoise.cleaning import Cleaner, cleaned_whole

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SCORES = Section("Noise suppression", "tasks/denoise/section.html.jinja")
SHOWN_RECORDINGS, SHOWN_DB = 3, 80
FRAME_SECONDS = 0.032


def has_pairs(data: Path) -> bool:
    return data.is_dir() and {"clean", "noisy"} <= {
        side_of(p, data) for p in files_of_part(data, "test")
    }


def with_spectrograms(export: Export, data: Path) -> Section:
    """Of the first seconds of a few recordings."""
    assert export.model.audio
    paths, rate = [data], export.model.audio.features.sample_rate
    if data.is_dir():
        paths = files_of_part(data, "test")
        paths = [path for path in paths if side_of(path, data) == "noisy"] or paths
    paths = paths[:: -(-len(paths) // SHOWN_RECORDINGS)]
    before = [
        np.concatenate(list(islice(read_blocks(p, rate), 2)))[: BLOCK_SECONDS * rate] for p in paths
    ]
    after = cleaned_whole(export, Cleaner(export), before)
    figures = {
        f"spectrograms_{index}": _spectrograms(
            path.name.encode(errors="replace").decode(), sides, rate
        )
        for index, (path, *sides) in enumerate(zip(paths, before, after, strict=True))
    }
    return Section(SCORES.title, SCORES.template, figures)


def _spectrograms(name: str, sides: list[np.ndarray], rate: int) -> Figure:
    from matplotlib.figure import Figure

    size, figure = round(FRAME_SECONDS * rate), Figure((10, 2.8), layout="constrained")
    levels = []
    for samples in sides:
        frames = sliding_window_view(np.pad(samples, size // 2 + 1), size)[:: size // 2]
        levels.append(20 * np.log10(np.abs(np.fft.rfft(frames * hann(size))).T + 1))
    top, extent = levels[0].max(), (0, len(sides[0]) / rate, 0, rate / 2000)
    pair = figure.subplots(1, 2, sharey=True)
    for axes, level, side in zip(pair, levels, ("before", "after"), strict=True):
        image = axes.imshow(
            level - top,
            "magma",
            vmin=-SHOWN_DB,
            vmax=0,
            origin="lower",
            extent=extent,
            aspect="auto",
        )
        axes.set_title(f"{name}, {side}", fontsize="medium", parse_math=False)
        axes.set_xlabel("seconds")
    pair[0].set_ylabel("kHz")
    figure.colorbar(image, ax=pair, label="dB under the loudest")
    return figure
