"""Export published models with depthwise layers, and hold their figures to the targets.

MODELS has micro_wake_word/alexa_v2.tflite and gtcrn/gtcrn_simple.onnx. AUDIO has the folders
train/speech, train/noise, test/speech and test/noise.

    python -m benchmarks.models MODELS AUDIO
"""

import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from rich.console import Console

import edgernn
from benchmarks.tables import table_of
from edgernn.formats.export_folder import open_export
from edgernn.quantizer.distance import output_distance
from examples import audio_streams as audio

DEVICES = ("qemu-m4", "qemu-m55")
CONDITIONS = [(-20, 20), (-26, 5), (-20, 5), (-32, 20), (-26, 0), (-32, 10), (-22, 10), (-28, 60)]
SECONDS = 4  # of each stream
MOST_DISTANCE, MOST_EXPORT_SECONDS = 0.05, 180


def band_levels(samples: np.ndarray) -> np.ndarray:
    """40 log energies every 10 ms, three frames a step, from 0 to 26 as the micro front end's."""
    frames = audio.frames_of(samples[:, : samples.shape[1] // 480 * 480], 480, 160)
    power = np.abs(np.fft.rfft(frames * np.hanning(480))[..., 1:]) ** 2
    levels = np.log(power.reshape(len(samples), -1, 120, 6).sum(axis=-1) + 1e-9)
    return np.float32(np.clip(2 * (levels + 9), 0, 26))


def spectra(samples: np.ndarray) -> np.ndarray:
    """257 bins every 256 samples, each as its real and its imaginary part."""
    bins = np.fft.rfft(audio.frames_of(samples, 512, 256) * np.sqrt(np.hanning(513)[:-1]))
    return bins.astype(np.complex64).view(np.float32)


@dataclass(frozen=True)
class Model:
    path: str
    features: Callable[[np.ndarray], np.ndarray]
    targets: tuple[int, int]  # the most instructions a step, on each device


MODELS = {
    "microWakeWord v2": Model("micro_wake_word/alexa_v2.tflite", band_levels, (55_000, 18_000)),
    "GTCRN": Model("gtcrn/gtcrn_simple.onnx", spectra, (1_500_000, 600_000)),
}


def distance_on(export: str, x: np.ndarray) -> float:
    graph = open_export(export).float_graph
    actual, expected = (
        {graph.outputs[0].name: edgernn.run(export, x, engine=engine).outputs}
        for engine in ("reference", "float")
    )
    return output_distance(graph, actual, expected)


def main(models: Path, sounds: Path) -> int:
    figures = ("M4", "M55", "Flash", "RAM", "Stated", "Unseen", "Export, s")
    table, is_met = table_of("Instructions a step, bytes and distance", ("Model",), figures), True
    seen, unseen = (audio.streams(sounds / part, CONDITIONS, SECONDS) for part in ("train", "test"))
    for name, model in MODELS.items():
        with tempfile.TemporaryDirectory() as out:
            start = time.process_time()
            report = edgernn.export(models / model.path, calibration=model.features(seen), out=out)
            seconds, x = time.process_time() - start, model.features(unseen)
            gap = distance_on(out, x)
            costs = [edgernn.bench(out, device=device) for device in DEVICES]
            is_met &= all(edgernn.verify(out, device=device).passed for device in DEVICES)
        counts = [cost.instructions_per_step for cost in costs]
        is_met &= all(np.less_equal(counts, model.targets))
        is_met &= gap <= MOST_DISTANCE and seconds <= MOST_EXPORT_SECONDS
        sizes = (f"{n:,}" for n in (*counts, costs[0].flash_bytes, costs[0].ram_bytes))
        distances = f"{report.distance_from_float:.1%}", f"{gap:.1%}"
        table.add_row(name, *sizes, *distances, f"{seconds:.0f}")
    Console(width=110).print(table)
    print(
        "Every target is met." if is_met else "A target is missed, or an export is not bit-exact."
    )
    return 0 if is_met else 1


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    sys.exit(main(*map(Path, sys.argv[1:])))
