"""Each cost that `export` and `bench` state, against firmware that has no part of the runner."""

import subprocess
from pathlib import Path

import numpy as np
import pytest

import edgernn
from edgernn.formats.export_folder import open_export
from tests.audio.material import LIBROSA, MFCC, SPECTRUM, exported, masking
from tests.hardware.models import FEATURES, STEPS, export_model

BOARD = Path(__file__).parents[2] / "examples" / "wearable" / "firmware"
TICKS_PER_INSTRUCTION = 25e6 * 128e-9
HOP, SILENT_HOPS, LABELS = 320, 16, ["rest", "walk", "run"]
PIPELINES = {
    "network": {},
    "whole sequence": {"both_ways": True},
    "keywords": {"labels": LABELS},
    "gated keywords": {"labels": LABELS, "gate": True},
    "windows": {"labels": LABELS, "rows": "windows"},
    "blocks": {"labels": LABELS, "rows": "blocks"},
    "carried state": {"labels": LABELS, "rows": "carried"},
    "alarm": {"rows": "alarm"},
}
# The network, its frame, its front end and its steps.
WITH_FRONT_ENDS = {
    "cepstra": ("every step", 6, MFCC | {"window": 400, "hop": HOP}),
    "a clip's peak": ("last step", 6, LIBROSA | {"window": 400, "hop": HOP}, STEPS + 1, [3840] * 4),
    "a mask": (
        masking(321),
        321,
        SPECTRUM | {"window": 640, "hop": HOP, "power": 1, "gives": "mask"},
    ),
}


def run(*command, folder=None):
    done = subprocess.run(list(map(str, command)), cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return (done.stdout + done.stderr).split()


def built(export, core, chunk_size, *flags):
    """The image's flash and static RAM."""
    image = export.with_name("firmware.elf")
    sources = Path(__file__).with_name("metered_main.c"), BOARD / "board.c", export / "src/net.c"
    run(
        *("arm-none-eabi-gcc", f"-mcpu={core}", "-mthumb", "-O2", "-Wall", "-Wextra", "-Werror"),
        *("-ffunction-sections", "-fdata-sections", "-Wl,--gc-sections", "--specs=nano.specs"),
        *("-nostartfiles", "-T", BOARD / "link.ld", f"-I{BOARD}", f"-I{export / 'src'}"),
        *(f"-DCHUNK_SIZE={chunk_size}", *flags, *sources[: 2 if flags else 3], "-o", image),
    )
    text, data, bss = map(int, run("arm-none-eabi-size", image)[6:9])
    return np.array([text + data, data + bss])


def really_used(export, core):
    """Flash, RAM, and the instructions of the mean step and of the worst call."""
    manifest, rng = open_export(export).manifest, np.random.default_rng(1)
    if manifest.audio:
        chunks, calls_per_step = (
            rng.normal(0, 2000, (SILENT_HOPS + 24, HOP)),
            manifest.audio.hops_per_step,
        )
        chunks[:SILENT_HOPS] = 0
    elif manifest.streams:
        chunks, calls_per_step = rng.normal(0, 1500, (3 * STEPS, FEATURES)), 1
    else:
        chunks, calls_per_step = rng.normal(0, 1500, (1, STEPS * FEATURES)), 1 / STEPS
    chunks.astype("<i2").tofile(export.with_name("input.bin"))
    bare = built(export, core, chunks.shape[1], "-DWITHOUT_MODEL")
    flash, static_ram = built(export, core, chunks.shape[1]) - bare
    *ticks, stack = run(
        *("qemu-system-arm", "-M", "mps2-an386", "-nographic", "-semihosting", "-nic", "none"),
        *("-icount", "shift=7,align=off,sleep=off", "-kernel", "firmware.elf"),
        folder=export.parent,
    )[-len(chunks) - 1 :]
    calls = np.array(ticks, int) / TICKS_PER_INSTRUCTION
    return flash, static_ram + int(stack), calls_per_step * calls[-STEPS:].mean(), calls.max()


@pytest.mark.parametrize(
    ("kind", "core"),
    [
        *((kind, "cortex-m4") for kind in PIPELINES | WITH_FRONT_ENDS),
        *((kind, "cortex-m0") for kind in ("gated keywords", "windows", "alarm")),
    ],
)
def test_firmware_uses_what_was_stated(kind, core, tmp_path):
    if kind in PIPELINES:
        export = export_model(tmp_path / "net", units=32, target=core, **PIPELINES[kind])
    else:
        export = exported(tmp_path, *WITH_FRONT_ENDS[kind], target=core, tolerance=50)
    stated = open_export(export).manifest
    measured = edgernn.bench(export, device=core.replace("cortex", "qemu"))
    flash, ram, mean_step, worst_call = really_used(export, core)
    for figures in (stated, measured):
        assert figures.flash_bytes == pytest.approx(flash, rel=0.1)
        assert ram <= figures.ram_bytes <= 1.1 * ram
    assert stated.estimated_total_instructions_per_step[core] == pytest.approx(mean_step, rel=0.1)
    assert stated.estimated_worst_call_instructions[core] == pytest.approx(worst_call, rel=0.1)
    assert measured.total_instructions_per_step == pytest.approx(mean_step, rel=0.02)
    assert measured.worst_call_instructions == pytest.approx(worst_call, rel=0.02)
    in_layers = sum(layer.instructions for layer in measured.layers)
    assert in_layers == pytest.approx(mean_step, rel=0.02)
