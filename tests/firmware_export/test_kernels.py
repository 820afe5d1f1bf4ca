"""The C computes the reference's bits on every core, whatever compiles it.

Every buffer is at the least alignment that its type allows, and qemu-m0 faults on unaligned loads.
"""

import pytest

from tests.engines.random_models import CASES, CELLS, Builder, assert_same_steps, case, hard_rows
from tests.firmware_export.program import Program

FRAME_POINTER, NO_FRAME_POINTER = "-fno-omit-frame-pointer", "-fomit-frame-pointer"
SOFT, SOFT_CALLS = "-mfloat-abi=soft", "-mfloat-abi=softfp"


@pytest.mark.parametrize("device", ["host", "qemu-m0", "qemu-m4", "qemu-m55"])
@pytest.mark.parametrize(("kind", "seed"), CASES)
def test_same_bits_as_the_reference(kind, seed, device, tmp_path):
    model, rows = case(kind, seed)
    assert_same_steps(model, rows, Program(model, tmp_path, device).steps(rows))


@pytest.mark.parametrize("device", ["qemu-m7", "qemu-m33"])
def test_same_bits_on_the_other_cores_with_the_dsp_kernel(device, tmp_path):
    model, rows = case("every_node", 100)
    assert_same_steps(model, rows, Program(model, tmp_path, device).steps(rows))


BUILDS = [
    (device, compiler, flags)
    for device, other_abi in [("qemu-m0", SOFT), ("qemu-m4", SOFT), ("qemu-m55", SOFT_CALLS)]
    for compiler in ("gcc", "clang")
    for flags in (["-O0"], ["-Os", other_abi, FRAME_POINTER], ["-O3", NO_FRAME_POINTER])
]
BUILDS += [("qemu-m55", "gcc", [SOFT]), ("qemu-m4", "gcc", ["-flto", "-mno-unaligned-access"])]


@pytest.mark.parametrize(("device", "compiler", "flags"), BUILDS, ids=str)
def test_same_bits_from_every_build(device, compiler, flags, tmp_path):
    build = Builder(BUILDS.index((device, compiler, flags)))
    for kind in ("lstm", "gru"):
        build.cell(kind, build.between(1, 70), build.between(1, 70))
    build.cell(build.pick(CELLS), build.between(1, 40), build.between(1, 40), usual=False)
    build.dense(3, 203, gains=True)
    model = build.model()
    rows = hard_rows(model, 0)
    assert_same_steps(model, rows, Program(model, tmp_path, device, compiler, flags).steps(rows))


@pytest.mark.parametrize(
    ("target", "device"),
    [("portable", "qemu-m55"), ("cortex-m0", "qemu-m4"), ("cortex-m4", "qemu-m55")],
)
def test_a_narrow_target_still_runs_on_other_cores(target, device, tmp_path):
    build = Builder(0)
    build.cell("gru", 35, 7)
    model = build.model()
    rows = hard_rows(model, 0)
    assert_same_steps(model, rows, Program(model, tmp_path, device, target=target).steps(rows))
