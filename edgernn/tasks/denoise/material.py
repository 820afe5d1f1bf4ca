"""The speech, the noise and the pairs that a denoiser learns from, and those that judge it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from edgernn.data.audio.background import names_noise, open_background
from edgernn.data.audio.clips import speaker_in
from edgernn.data.audio.files import read_clip, seconds_in
from edgernn.data.audio.pairs import LONGEST_SECONDS, Pair, files_of_part, pairs_among, side_of
from edgernn.errors import InputError
from edgernn.graph.speech_bands import SAMPLE_RATE, WINDOW
from edgernn.messages import note, progress
from edgernn.tasks.denoise.sounds import Recordings

MOST_HOURS = 12  # that are read of each kind; an hour takes 115 MB
LEAST_SPEECH_SECONDS, LEAST_NOISE_SECONDS = 20, 2
SHORTEST = SAMPLE_RATE // 4  # samples, in a recording that is of any use
CLEAN_DB = 28  # speech is this far above its quietest frames, or else it has noise of its own
HELD_GROUPS, HELD_SHARE = 16, 0.1  # one in so many groups validates, or else each one's end

File = tuple[Path, str]  # and who or what made it
Group = tuple[np.ndarray, str]  # samples, and who or what made them


@dataclass(frozen=True)
class Material:
    talk: Recordings
    noises: Recordings
    pairs: Recordings  # each is (samples, 2): clean and noisy


def read_material(data: Path | None, background: Path | None) -> tuple[Material, Material]:
    """That to train on, and that to validate on."""
    speech_files, noise_files, pair_files = _sorted_files(data) if data else ([], [], [])
    if background:
        more_speech, more_noise = _background_files(background)
        speech_files, noise_files = speech_files + more_speech, noise_files + more_noise
    if not (noise_files or pair_files) or not (speech_files or pair_files):
        raise InputError(
            f"There is no {'noise' if speech_files else 'speech'} to learn from. Give --background "
            "a folder that holds speech/ and noise/, or give a folder that holds clean/ and noisy/."
        )
    talk, noises, pairs = _cleanest(_read(speech_files, "speech")), _read(noise_files, "noise"), []
    for index in progress(
        _affordable([pair.noisy for pair in pair_files], "pairs"), "Reading pairs"
    ):
        clean, noisy = pair_files[index].read(SAMPLE_RATE)
        if len(clean) >= SHORTEST and clean.any():
            speaker = speaker_in(pair_files[index].clean.stem)
            pairs.append((np.stack([clean, noisy], axis=1), speaker))
            talk.append((pairs[-1][0][:, 0], speaker))
            noises += [(rest, speaker) for rest in [_without(clean, noisy)] if rest.any()]
    for what, found, least in (
        ("speech", talk, LEAST_SPEECH_SECONDS),
        ("noise", noises, LEAST_NOISE_SECONDS),
    ):
        if _seconds(found) < least:
            raise InputError(
                f"There is {_seconds(found):.1f} s of {what}. Give at least {least} s."
            )
    note(
        f"Using {_seconds(talk) / 60:,.1f} min of speech and {_seconds(noises) / 60:,.1f} of noise."
    )
    training, validation = zip(*map(_split, (talk, noises, pairs)), strict=True)
    return Material(*training), Material(*validation)


def _background_files(folder: Path) -> tuple[list[File], list[File]]:
    """Speech and noise. Speech that is already mixed with noise is neither."""
    speech, noise, mixed = [], [], 0
    for file in open_background(folder, "train"):
        if file.is_noise or _is_music(file.path, folder):
            noise.append((file.path, str(file.path)))
        elif folder.is_dir() and side_of(file.path, folder) == "noisy":
            mixed += 1
        else:
            speech.append((file.path, f"{file.source}/{file.speaker}"))
    if mixed:
        note(f"Leaving out {mixed:,} recordings in {folder} that are named as noisy speech.")
    return speech, noise


def _is_music(path: Path, folder: Path) -> bool:
    """As in MUSAN, which has music/ beside speech/ and noise/."""
    return "music" in map(str.casefold, path.relative_to(folder).parts[:-1])


def _sorted_files(folder: Path) -> tuple[list[File], list[File], list[Pair]]:
    """Speech, noise and pairs."""
    paths = files_of_part(folder, "train")
    pairs = pairs_among(paths, folder)
    paired = {path for pair in pairs for path in (pair.clean, pair.noisy)}
    speech, noise = [], []
    for path in (path for path in paths if path not in paired):
        is_noise = names_noise(path.relative_to(folder)) or _is_music(path, folder)
        if is_noise and side_of(path, folder) != "clean":
            noise.append((path, str(path)))
        else:
            speech.append((path, speaker_in(path.stem)))
    return speech, noise, pairs


def _seconds(recordings: Sequence[Group]) -> float:
    return sum(len(samples) for samples, _ in recordings) / SAMPLE_RATE


def _affordable(paths: Sequence[Path], what: str) -> list[int]:
    """The places of as many as fit in memory, evenly spaced."""
    hours = sum(map(seconds_in, progress(paths, f"Opening the {what}"))) / 3600
    if hours <= MOST_HOURS:
        return list(range(len(paths)))
    note(f"Reading about {MOST_HOURS} of the {hours:,.0f} hours of {what}, evenly spaced.")
    return np.linspace(0, len(paths) - 1, int(len(paths) * MOST_HOURS / hours), dtype=int).tolist()


def _read(files: Sequence[File], what: str) -> list[Group]:
    chosen = [files[index] for index in _affordable([path for path, _ in files], what)]
    found = (
        (read_clip(path, LONGEST_SECONDS), group)
        for path, group in progress(chosen, f"Reading {what}")
    )
    return [
        (samples, group) for samples, group in found if len(samples) >= SHORTEST and samples.any()
    ]


def _cleanest(talk: list[Group]) -> list[Group]:
    """A denoiser would learn to keep the noise that its speech has. Half is kept in any case."""
    if not talk:
        return talk
    clearances = np.array([_clearance_db(samples) for samples, _ in talk])
    is_kept = clearances >= min(CLEAN_DB, np.median(clearances))
    if not is_kept.all():
        note(f"Leaving out {np.sum(~is_kept):,} recordings of speech that have noise of their own.")
    return [recording for recording, kept in zip(talk, is_kept, strict=True) if kept]


def _clearance_db(samples: np.ndarray) -> float:
    powers = samples[: len(samples) // WINDOW * WINDOW].reshape(-1, WINDOW).var(axis=1, dtype="f")
    return float(10 * np.log10((powers.mean() + 1e-3) / (np.percentile(powers, 5) + 1e-3)))


def _without(clean: np.ndarray, noisy: np.ndarray) -> np.ndarray:
    """The noise alone, so that it can be mixed with other speech too."""
    speech = clean.astype(float)
    rest = noisy - speech * (speech @ noisy / (speech @ speech))
    return np.rint(rest).clip(-32768, 32767).astype(np.int16)


def _split(recordings: Sequence[Group]) -> tuple[Recordings, Recordings]:
    groups = sorted({group for _, group in recordings})
    if len(groups) >= HELD_GROUPS:
        held = set(groups[HELD_GROUPS // 2 :: HELD_GROUPS])
        sides = [[r for r in recordings if (r[1] in held) == is_held] for is_held in (False, True)]
    else:
        ends = [(x, group, round(HELD_SHARE * len(x))) for x, group in recordings]
        sides = [[(x[:-n], g) for x, g, n in ends], [(x[-n:], g) for x, g, n in ends]]
    return Recordings(sides[0]), Recordings(sides[1])
