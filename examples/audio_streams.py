"""Streams of speech in noise, for the voice_detection and dtln examples."""

from collections.abc import Sequence
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

import edgernn
from edgernn.data.audio.files import SUFFIXES, read_clip

RATE = 16000
# Each is the speech's RMS in dB below full scale, and how many dB it is above the noise.
Condition = tuple[int, int]
CALIBRATION: list[Condition] = list(product((-20, -26, -32, -45), (60, 20, 5)))
TRIALS: list[Condition] = list(product((-20, -30, -40, -50), (60, 15, 0)))


def streams(folder: Path, conditions: Sequence[Condition], seconds: float) -> np.ndarray:
    """16-bit samples in ±1, a row for each condition. The folder holds speech/ and noise/."""
    rng, length = np.random.default_rng(0), round(seconds * RATE)

    def excerpts(kind: str, longest_pause: float) -> np.ndarray:
        files = sorted(p for p in (folder / kind).rglob("*") if p.suffix.lower() in SUFFIXES)
        if not files:
            raise SystemExit(f"There is no audio in {folder / kind}.")
        pieces: list[np.ndarray] = []
        while sum(map(len, pieces)) < length:
            clip = read_clip(files[rng.integers(len(files))], longest_seconds=3600)
            size = int(rng.uniform(1.5, 4) * RATE)
            start = rng.integers(max(len(clip) - size, 1))
            pause = np.zeros(int(rng.uniform(0, longest_pause) * RATE))
            pieces += [clip[start : start + size], pause]
        samples = np.concatenate(pieces)[:length]
        return samples / max(samples.std(), 1)

    mixed = [
        (excerpts("speech", 1.5) + excerpts("noise", 0) * 10 ** (-snr / 20)) * 10 ** (level / 20)
        for level, snr in conditions
    ]
    return (np.rint(np.array(mixed) * 32768).clip(-32768, 32767) / 32768).astype(np.float32)


def frames_of(samples: np.ndarray, size: int, hop: int) -> np.ndarray:
    """(streams, steps, size). Each frame ends with `hop` new samples."""
    padded = np.pad(samples, ((0, 0), (size - hop, 0)))
    return np.lib.stride_tricks.sliding_window_view(padded, size, axis=1)[:, ::hop].copy()


def session_of(model: Path) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    return onnxruntime.InferenceSession(model, options)


def run_original(model: Path, frames: np.ndarray, fixed: dict[str, int]) -> np.ndarray:
    """onnxruntime's outputs for each stream, from a state of zeros."""
    session = session_of(model)
    frame, state = (given for given in session.get_inputs() if given.name not in fixed)
    frame_shape = (*[1] * (len(frame.shape) - 1), -1)
    outputs = []
    for stream in frames.astype(np.float32):
        feed = {name: np.array(value) for name, value in fixed.items()}
        feed[state.name] = np.zeros([n if isinstance(n, int) else 1 for n in state.shape], "f")
        for x in stream:
            y, feed[state.name] = session.run(None, feed | {frame.name: x.reshape(frame_shape)})
            outputs.append(y.ravel())
    return np.reshape(outputs, (*frames.shape[:2], -1))


def check_on_device(export: Path) -> dict[str, int]:
    """Costs on the emulated Cortex-M4, once its C and the .tflite have matched the reference."""
    verdict = edgernn.verify(export, device="qemu-m4")
    if not verdict["passed"]:
        raise SystemExit(f"{export} is not bit-exact: {verdict['mismatch']}")
    costs = edgernn.bench(export, device="qemu-m4")
    return {key: costs[key] for key in ("instructions_per_step", "flash_bytes", "ram_bytes")}


def print_by_condition(figures: np.ndarray, unit: str) -> None:
    """`figures` has one for each of TRIALS."""
    for (level, snr), figure in zip(TRIALS, figures, strict=True):
        print(f"Speech at {level} dBFS, {snr:2} dB above the noise: {figure:.1f}{unit}")
