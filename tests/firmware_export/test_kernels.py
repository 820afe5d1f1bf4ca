"""The C computes the reference's bits on every core, whatever compiles it.

Every buffer is at the least alignment that its type allows, and qemu-m0 faults on unaligned loads.
Each run on a core also holds the stack to NET_STACK_BYTES.
"""

import pytest

from tests.engines.random_models import CASES, CELLS, Builder, assert_same_steps, case, hard_rows
from tests.firmware_export.program import Program

FRAME_POINTER, NO_FRAME_POINTER = "-fno-omit-frame-pointer", "-fomit-frame-pointer"
SOFT, SOFT_CALLS = "-mfloat-abi=soft", "-mfloat-abi=softfp"


@pytest.mark.parametrize("device", ["host", "qemu-m0", "qemu-m3", "qemu-m4", "qemu-m55"])
@pytest.mark.parametrize(("kind", "seed"), CASES)
def test_same_bits_as_the_reference(kind, seed, device, tmp_path):
    model, rows = case(kind, seed)
    assert_same_steps(model, rows, Program(model, tmp_path, device).steps(rows))


@pytest.mark.parametrize("device", ["qemu-m7", "qemu-m33"])
def test_same_bits_on_the_other_cores_with_the_dsp_kernel(device, tmp_path):
    model, rows = case("every_node", 100)
    assert_same_steps(model, rows, Program(model, tmp_path, device).steps(rows))


PROTECTED, CPP = "-fstack-protector-all", "as C++"
FLAGS = [
    ["-O0", PROTECTED],
    ["-O1", CPP],
    ["-O2", PROTECTED, "-flto"],
    ["-Os", FRAME_POINTER, PROTECTED],
    ["-O3", NO_FRAME_POINTER],
]
BUILDS = [
    (device, compiler, flags)
    for device in ("qemu-m0", "qemu-m3", "qemu-m4", "qemu-m55")
    for compiler in ("gcc", "gcc 8", "clang")
    for flags in FLAGS
    if (device, compiler) != ("qemu-m55", "gcc 8")  # which is older than that core
]
BUILDS += [
    ("qemu-m4", "gcc", ["-flto", "-mno-unaligned-access"]),
    ("qemu-m4", "gcc 8", ["-Os", SOFT_CALLS, "-funsigned-char"]),  # as Arduino builds
    *(
        (device, compiler, ["-Os", abi])
        for device, abi in [("qemu-m4", SOFT), ("qemu-m55", SOFT_CALLS)]
        for compiler in ("gcc", "clang")
    ),
    ("qemu-m55", "gcc", [SOFT]),
]


@pytest.mark.parametrize(("device", "compiler", "flags"), BUILDS, ids=str)
def test_same_bits_from_every_build(device, compiler, flags, tmp_path):
    build = Builder(BUILDS.index((device, compiler, flags)))
    for kind in ("lstm", "gru"):
        build.cell(kind, build.between(1, 70), build.between(1, 70))
    build.cell(build.pick(CELLS), build.between(1, 40), build.between(1, 40), usual=False)
    build.dense(3, 203, gains=True)
    build.dense(1, 21)
    build.depthwise(build.history(build.pick([5, 26]), build.vector(19)), 19)
    model = build.model()
    rows = hard_rows(model, 0)
    plain = [flag for flag in flags if flag != CPP]
    program = Program(model, tmp_path, device, compiler, plain, cpp=CPP in flags)
    assert_same_steps(model, rows, program.steps(rows))


def test_gains_keep_within_the_stated_stack_under_clang_with_helium(tmp_path):
    build = Builder(1)
    build.gru_with_residual("gru_reset_before", 45, 20)
    model = build.model()
    rows = hard_rows(model, 0)
    program = Program(model, tmp_path, "qemu-m55", "clang", ["-O2"])
    assert_same_steps(model, rows, program.steps(rows))


@pytest.mark.parametrize(
    ("target", "device"),
    [
        ("portable", "qemu-m55"),
        ("cortex-m0", "qemu-m4"),
        ("cortex-m3", "qemu-m4"),
        ("cortex-m4", "qemu-m55"),
    ],
)
def test_a_narrow_target_still_runs_on_other_cores(target, device, tmp_path):
    build = Builder(0)
    build.cell("gru", 35, 7)
    model = build.model()
    rows = hard_rows(model, 0)
    assert_same_steps(model, rows, Program(model, tmp_path, device, target=target).steps(rows))
