"""Export Silero VAD and measure it: python -m examples.voice_detection.measure MODEL AUDIO"""

import sys
from pathlib import Path

import numpy as np

import edgernn
from examples import audio_streams as audio

FRAME, HOP = 576, 512  # samples


def fixed_inputs(model: Path) -> dict[str, int]:
    """Some published files serve two sample rates, and others only one."""
    has_rate = any(given.name == "sr" for given in audio.session_of(model).get_inputs())
    return {"sr": audio.RATE} if has_rate else {}


def export(model: Path, samples: np.ndarray, out: Path) -> None:
    calibration = audio.frames_of(samples, FRAME, HOP)
    edgernn.export(model, calibration=calibration, set=fixed_inputs(model), name="vad", out=out)


def agreement(model: Path, out: Path, samples: np.ndarray) -> np.ndarray:
    """For each stream, the share of decisions at 0.5 that are the same as onnxruntime's."""
    frames = audio.frames_of(samples, FRAME, HOP)
    expected = audio.run_original(model, frames, fixed_inputs(model))
    actual = edgernn.run(out, frames)["outputs"]
    return np.mean((actual > 0.5) == (expected > 0.5), axis=(1, 2))


def main(model: Path, folder: Path, out: Path = Path("build/voice_detection")) -> None:
    export(model, audio.streams(folder / "train", audio.CALIBRATION, 9), out)
    shares = agreement(model, out, audio.streams(folder / "test", 4 * audio.TRIALS, 15))
    audio.print_by_condition(100 * shares.reshape(4, -1).mean(axis=0), "%")
    print(
        f"Of all decisions, {shares.mean():.2%} agree, and {shares.min():.1%} in the worst stream."
    )
    print("Bit-exact on the emulated Cortex-M4:", audio.check_on_device(out))


if __name__ == "__main__":
    if len(sys.argv) not in (3, 4):
        sys.exit(__doc__)
    main(*map(Path, sys.argv[1:]))
