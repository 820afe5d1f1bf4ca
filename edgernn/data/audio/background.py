"""A folder of recordings in which nothing should fire: running speech, and noise."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from edgernn.data.audio.clips import audio_files, speaker_in
from edgernn.data.audio.files import read_blocks, seconds_in
from edgernn.data.audio.transcripts import moments_of, read_transcripts, text_files
from edgernn.data.splits import Part, part_of
from edgernn.errors import InputError
from edgernn.graph.front_ends import SAMPLE_RATE
from edgernn.messages import note, progress

LONGEST_HOURS = 200  # in all; training keeps 6 MB of features for each


@dataclass(frozen=True)
class BackgroundFile:
    path: Path
    seconds: float
    is_noise: bool
    source: str  # the first folder that does not just say "speech": a corpus, or a room
    speaker: str
    transcript: str | None

    def sayings(self, keywords: Sequence[str]) -> list[tuple[float, float]]:
        return moments_of(keywords, self.transcript or "", self.seconds)

    def blocks(self, keywords: Sequence[str]) -> Iterator[np.ndarray]:
        """Its samples, a few seconds at a time, but none from near a keyword."""
        gaps, first = np.array(self.sayings(keywords)).reshape(-1, 2) * SAMPLE_RATE, 0
        for block in read_blocks(self.path):
            kept = np.ones(len(block), bool)
            for start, end in (gaps - first).clip(0).astype(int):
                kept[start:end] = False
            first += len(block)
            yield block[kept]


def open_background(folder: Path, part: Part) -> list[BackgroundFile]:
    root = part_of(folder, part)
    paths = audio_files(root)
    texts = text_files(root) if root.is_dir() else [root.with_suffix(".txt")]
    transcripts, recordings = read_transcripts(texts, paths), []
    for path in progress(paths, "Opening the background"):
        folders = path.relative_to(root).parts[:-1]
        source = next((name for name in folders if name.casefold() != "speech"), "")
        # A name of digits alone numbers a take, and leaves the speaker to its folder.
        speaker = folders[-1] if path.stem.isdigit() and folders[1:] else speaker_in(path.stem)
        is_noise = names_noise(path.relative_to(root.parent))
        recordings.append(
            BackgroundFile(path, seconds_in(path), is_noise, source, speaker, transcripts.get(path))
        )
    if sum(recording.seconds for recording in recordings) > LONGEST_HOURS * 3600:
        raise InputError(f"{root} holds more than {LONGEST_HOURS} hours of audio, the limit.")
    noise = sum(recording.is_noise for recording in recordings)
    note(
        f"The background has {len(paths) - noise:,} files of speech, {len(transcripts):,} of them "
        f"with transcripts, and {noise:,} of noise."
    )
    return recordings


def names_noise(path: Path) -> bool:
    """By the innermost name that says noise or speech. "denoised" and "noise_free" say neither."""
    for name in map(str.casefold, reversed(path.parts)):
        says_noise = bool(re.search("(?<!de)(?<!no[-_ ])noise(?!d|less|[-_ ]?free)", name))
        if says_noise or "speech" in name:
            return says_noise and "speech" not in name
    return False
