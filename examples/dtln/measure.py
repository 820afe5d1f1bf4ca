"""Export DTLN and measure it: python -m examples.dtln.measure MODELS AUDIO

MODELS is a folder with model_1.onnx and model_2.onnx.
"""

import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np

import edgernn
from examples import audio_streams as audio

BLOCK, HOP = 512, 128  # samples
TOLERANCE = 10  # percent; the mask is furthest off in silent bins, where that is not heard
STAGES = ("model_1", "model_2")

Runner = Callable[[str, np.ndarray], np.ndarray]  # a stage's outputs for its frames


def stage_inputs(run: Runner, samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each block's magnitudes, and the block under the mask that the first stage gives for them."""
    spectra = np.fft.rfft(audio.frames_of(samples, BLOCK, HOP))
    magnitudes = np.abs(spectra).astype(np.float32)
    return magnitudes, np.fft.irfft(spectra * run(STAGES[0], magnitudes)).astype(np.float32)


def cleaned(run: Runner, samples: np.ndarray) -> np.ndarray:
    blocks = run(STAGES[1], stage_inputs(run, samples)[1])
    length = blocks.shape[1] * HOP
    total = np.zeros((len(blocks), length + BLOCK - HOP))
    for start in range(0, BLOCK, HOP):
        total[:, start : start + length] += blocks[..., start : start + HOP].reshape(-1, length)
    return total


def original(models: Path) -> Runner:
    return lambda stage, frames: audio.run_original(models / f"{stage}.onnx", frames, {})


def export(models: Path, samples: np.ndarray, out: Path) -> None:
    for stage, frames in zip(STAGES, stage_inputs(original(models), samples), strict=True):
        model = models / f"{stage}.onnx"
        edgernn.export(model, calibration=frames, name=stage, tolerance=TOLERANCE, out=out / stage)


def closeness(models: Path, out: Path, samples: np.ndarray) -> np.ndarray:
    """For each stream, how many dB onnxruntime's audio is above its difference from edgernn's."""
    expected = cleaned(original(models), samples)
    actual = cleaned(lambda stage, frames: edgernn.run(out / stage, frames)["outputs"], samples)
    return 10 * np.log10(np.sum(expected**2, axis=1) / np.sum((actual - expected) ** 2, axis=1))


def main(models: Path, folder: Path, out: Path = Path("build/dtln")) -> None:
    export(models, audio.streams(folder / "train", audio.CALIBRATION, 2.5), out)
    decibels = closeness(models, out, audio.streams(folder / "test", 3 * audio.TRIALS, 10))
    print("The worst of three streams:")
    audio.print_by_condition(decibels.reshape(3, -1).min(axis=0), " dB")
    close = f"{np.sum(decibels >= 25)} of {len(decibels)} streams reach 25 dB"
    print(f"{close}, and the median is {np.median(decibels):.1f} dB.")
    for stage in STAGES:
        print(stage, "is bit-exact on the emulated Cortex-M4:", audio.check_on_device(out / stage))


if __name__ == "__main__":
    if len(sys.argv) not in (3, 4):
        sys.exit(__doc__)
    main(*map(Path, sys.argv[1:]))
