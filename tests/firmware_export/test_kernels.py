"""The C computes the reference's bits on every core, whatever compiles it.

Every buffer is at the least alignment that its type allows, and qemu-m0 faults on unaligned loads.
Each run on a core also holds the stack to NET_STACK_BYTES.
"""

import os
import re
import subprocess

import numpy as np
import pytest

from edgernn.graph.integer import Activation, Dense, Linear
from edgernn.graph.structure import whole
from edgernn.hardware.boards import find_board
from edgernn.hardware.toolchains import ARM, RISCV
from edgernn.quantizer.matrices import SUM_LIMIT
from tests.engines.random_models import CASES, CELLS, Builder, assert_same_steps, case, hard_rows
from tests.firmware_export.program import CLANG, WARNINGS, Program, run, write_sources

FRAME_POINTER, NO_FRAME_POINTER = "-fno-omit-frame-pointer", "-fomit-frame-pointer"
SOFT, SOFT_CALLS = "-mfloat-abi=soft", "-mfloat-abi=softfp"
RESERVED = "-DEDGERNN_RESERVED_REGISTER=1"
HAZARD3 = "-march=rv32imac_zba_zbb_zbs"


@pytest.mark.parametrize(
    "device", ["host", "qemu-m0", "qemu-m3", "qemu-m4", "qemu-m55", "qemu-rv32"]
)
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
# A usual run gives each core and compiler every other set of flags. A longer one gives it all.
LEFT_OUT = [build for n, build in enumerate(BUILDS) if (n + n // len(FLAGS)) % 2]
LEFT_OUT = LEFT_OUT if int(os.environ.get("EDGERNN_TEST_SEEDS", 1)) == 1 else []
BUILDS += [
    ("qemu-m4", "gcc", ["-flto", "-mno-unaligned-access"]),
    ("qemu-m4", "gcc 8", ["-Os", SOFT_CALLS, "-funsigned-char"]),  # as Arduino builds
    *(
        (device, compiler, ["-Os", abi])
        for device, abi in [("qemu-m4", SOFT), ("qemu-m55", SOFT_CALLS)]
        for compiler in ("gcc", "clang")
    ),
    ("qemu-m55", "gcc", [SOFT]),
    ("qemu-m55", "gcc", ["-ffixed-r9", RESERVED]),
    ("qemu-rv32", "gcc", ["-O0", PROTECTED]),
    ("qemu-rv32", "gcc", ["-Os", CPP, FRAME_POINTER, "-msave-restore", HAZARD3]),
    ("qemu-rv32", "gcc", ["-O3", "-flto", "-march=rv32im", "-mcmodel=medany"]),
    ("qemu-rv32", "clang", ["-O0", CPP]),
    ("qemu-rv32", "clang", ["-O2", PROTECTED, "-march=rv32imac"]),
]


@pytest.mark.parametrize(
    ("device", "compiler", "flags"), [b for b in BUILDS if b not in LEFT_OUT], ids=str
)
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


def test_riscv_rounds_and_clamps_rightly_where_its_short_way_ends(tmp_path):
    """The kernel does without a clamp for sums that stop up to `mantissa` short of saturating."""
    build = Builder(0, input_size=1)
    for mantissa, shift in [(128, 9), (255, 9), (129, 12), (192, 16), (255, 23), (128, 31)]:
        unit = 2**shift / mantissa
        results = np.array([-32768, -32640, -32512, 32512, 32640, 32767])
        bias = (results * unit).clip(2**22 - SUM_LIMIT, SUM_LIMIT - 2**22).astype(np.int32) | 1
        weights = np.ones((1, len(bias), 1), np.int8)
        linear = Linear(weights, bias[None], np.array([mantissa]), np.array([shift]))
        build.add(Dense, len(bias), [whole("x", 1)], linear, Activation("linear", 10, 10))
    model = build.model()
    rows = np.r_[-300:300, -16384:16384:100].astype(np.int16)[:, None]
    assert_same_steps(model, rows, Program(model, tmp_path, "qemu-rv32").steps(rows))


@pytest.mark.parametrize(
    ("machine", "is_tuned"),
    [
        ("-march=rv32imc", True),
        ("-march=rv32imafc -mabi=ilp32f", True),
        ("-march=rv32ic", False),
        ("-march=rv32emc -mabi=ilp32e", False),
        ("-march=rv32imc -mbig-endian", False),
        ("-march=rv64imac -mabi=lp64", False),
    ],
)
def test_only_riscv_cores_that_can_run_the_kernel_get_it(machine, is_tuned, tmp_path):
    build = Builder(0)
    build.dense(3, 5)
    source = write_sources(build.model(), tmp_path, target="riscv32")
    flags = [*RISCV.flags, *WARNINGS, "-mabi=ilp32", *machine.split()]
    run(RISCV.compiler, *flags, "-c", source, cwd=tmp_path)
    assert (b"define EDGERNN_RV32" in run(RISCV.compiler, *flags, "-dM", "-E", source)) == is_tuned


STATIC_BASE = ["-fpic", "-msingle-pic-base", "-mpic-register=r9", "-mno-pic-data-is-text-relative"]


def small_source(folder):
    """With a matrix and a depthwise layer."""
    build = Builder(0)
    build.cell("gru", 9, 5)
    build.depthwise(build.history(3, build.vector(16)), 16)
    return write_sources(build.model(), folder)


@pytest.mark.parametrize(
    ("core", "compiler", "flags", "writes_r9"),
    [
        *((core, "gcc", STATIC_BASE, False) for core in ("m0", "m3", "m4", "m55")),
        ("m4", "clang", ["-frwpi"], False),
        ("m4", "gcc", ["-ffixed-r9", RESERVED], False),
        ("m0", "gcc", ["-fpic", "-DEDGERNN_RESERVED_REGISTER=0"], True),
    ],
    ids=str,
)
def test_a_build_that_reserves_r9_never_changes_it(core, compiler, flags, writes_r9, tmp_path):
    command = CLANG[ARM.compiler] if compiler == "clang" else [ARM.compiler]
    flags = [*ARM.flags, *find_board(f"qemu-{core}").cpu_flags, *WARNINGS, "-O2", *flags]
    run(*command, *flags, "-c", small_source(tmp_path), cwd=tmp_path)
    code = run(ARM.program("objdump"), "-d", tmp_path / "net.o").decode()
    as_result = r"\t(?!str|cmp)[\w.]+\tr9,|\t(ldm|pop).*\{.*r9"
    assert bool(re.search(as_result, code)) == writes_r9


@pytest.mark.parametrize("target", ["avr -mmcu=atmega2560", "msp430"])
def test_a_core_of_8_or_16_bits_is_refused_by_the_compiler(target, tmp_path):
    flags = [*f"--target={target}".split(), "-ffreestanding", "-fsyntax-only"]
    done = subprocess.run(["clang", *flags, small_source(tmp_path)], capture_output=True, text=True)
    assert done.returncode and "needs a 32-bit core" in done.stderr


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
        ("cortex-m", "qemu-rv32"),
        ("riscv32", "qemu-m4"),
    ],
)
def test_a_narrow_target_still_runs_on_other_cores(target, device, tmp_path):
    build = Builder(0)
    build.cell("gru", 35, 7)
    model = build.model()
    rows = hard_rows(model, 0)
    assert_same_steps(model, rows, Program(model, tmp_path, device, target=target).steps(rows))
