"""Build a model's C with driver.c, and call it: on this computer, or on an emulated core."""

import struct
import subprocess
from enum import IntEnum
from pathlib import Path

import numpy as np

from edgernn.exporter.known_answer import known_answer
from edgernn.hardware.boards import find_board
from edgernn.hardware.toolchains import ARM, RISCV, flags_for_linking
from edgernn.pipeline.pipeline import Pipeline
from firmware_export import interface
from firmware_export.costs import footprint
from firmware_export.kernels import TARGETS
from firmware_export.lower import make_plan
from firmware_export.render.library import Library, render_library
from tests.tools import gcc_8

WARNINGS = ["-std=c99", "-Wall", "-Wextra", "-Wpedantic", "-Wshadow", "-Wundef", "-Werror"]
SANITIZERS = ["-O1", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
FINGERPRINT = "0123456789abcdef"
DRIVER = Path(__file__).with_name("driver.c")
CLANG = {
    ARM.compiler: ["clang", "--target=arm-none-eabi", "-fshort-enums"],
    RISCV.compiler: ["clang", "--target=riscv32-unknown-elf"],
}

Order = IntEnum(
    "Order",
    "RESET STEP SKIP_HEAD RUN QUANTIZE DEQUANTIZE FEED QUANTIZE_INT32 SELF_TEST FLIP USE_WEIGHTS",
)


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, timeout=300, **options)
    assert done.returncode == 0, f"{command[0]}: {done.returncode}\n{done.stderr.decode()[:3000]}"
    return done.stdout


def write_sources(model, folder, name="net", target="cortex-m", labels=(), **facts):
    """Writes src/ alone, and returns the path of its C file."""
    plan = make_plan(model)
    known = {"name": name, "target": target, "fingerprint": FINGERPRINT, "labels": labels}
    known["known_answer"] = known_answer(model)
    known["parts"] = [part.code for part in Pipeline.of(model).parts]
    sizes = footprint(plan, TARGETS[target], Pipeline.of(model).parts)
    library = Library(model=model, plan=plan, footprint=sizes, **known, **facts)
    for path, content in render_library(library).items():
        if path.startswith("src/"):
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_bytes(content)
    return folder / "src" / f"{name}.c"


class Program:
    """`flags` come after the board's own. `rows` is the most that one call of net_run gets."""

    def __init__(
        self, model, folder, device="host", compiler="gcc", flags=(), rows=1, cpp=False, **options
    ):
        self.model, self.folder, self.rows, self.plan = model, folder, rows, make_plan(model)
        self.board = board = find_board(device)
        toolchain = board.toolchain
        options.setdefault("target", toolchain.target)
        source = write_sources(model, folder, **options)
        common = [f"-I{source.parent}", f"-DROWS={rows}", DRIVER, "-o", folder / "program"]
        if board.native:
            run(compiler, *WARNINGS, *SANITIZERS, *flags, source, *common)
            return
        sets_abi = any(flag.startswith("-mfloat-abi") for flag in flags)
        cpu = [f for f in board.cpu_flags if not (sets_abi and f.startswith("-mfloat-abi"))]
        shared = [*toolchain.flags, *cpu, "-O2", *flags]
        gcc = gcc_8() if compiler == "gcc 8" else toolchain.compiler
        command = CLANG[toolchain.compiler] if compiler == "clang" else [gcc]
        as_cpp = ["-xc++", "-std=c++11", "-fno-exceptions", *WARNINGS[1:]]
        run(*command, *shared, *(as_cpp if cpp else WARNINGS), "-c", source, cwd=folder)
        if compiler == "clang" and "-flto" in flags:  # only its own linker reads such an object
            run(
                "ld.lld", "-r", (folder / "net.o").rename(folder / "net.bc"), "-o", folder / "net.o"
            )
        places = f"--section-start=.vectors={board.flash_origin:#x},-Tdata={board.ram_origin:#x}"
        driver_flags = ["-O0" if "-O0" in flags else "-O1", "-fno-stack-protector"]
        run(
            *(gcc, *flags_for_linking(shared), *driver_flags),
            *(folder / "net.o", *common, *toolchain.library_sources, *toolchain.link_flags),
            f"-Wl,-e,start,{places},-Ttext={board.flash_origin + 64:#x}",
            f"-DSTACK_TOP={board.ram_origin + (64 << 10)}",
        )

    def call(self, orders):
        """Each order is (Order, argument, array). Returns the fields of each one's answer."""
        script = b"".join(
            struct.pack("<III", order, argument, array.nbytes) + array.tobytes()
            for order, argument, array in orders
        )
        if self.board.native:
            data = run(self.folder / "program", input=script)
        else:
            (self.folder / "script").write_bytes(script)
            toolchain = self.board.toolchain
            run(
                *(toolchain.emulator, *toolchain.emulator_options),
                *("-M", self.board.qemu_machine, "-kernel", "program"),
                *("-display", "none", "-serial", "none", "-nic", "none", "-semihosting"),
                *("-global", "nrf51-soc.sram-size=65536") * (self.board.ram_kb < 64),
                cwd=self.folder,
            )
            data = (self.folder / "answers").read_bytes()
        answers, start = [], 0
        for order, _, _ in orders:
            answers.append([])
            for dtype, count in self._answer_fields(order):
                answers[-1].append(np.frombuffer(data, dtype, count, start))
                start += answers[-1][-1].nbytes
        assert start == len(data)
        return answers

    def steps(self, rows, first=()):
        """For each step from a reset, the output and then each state. The self-test must pass too.

        The orders in `first` come before the reset.
        """
        orders = [*first, RESET, *((Order.STEP, 0, row) for row in rows), SELF_TEST]
        *answers, (status,) = self.call(orders)[len(first) + 1 :]
        assert status == 0
        return [[output, *self.states(state)] for output, state in answers]

    def states(self, state):
        offsets = {member.value: member.array.offset for member in self.plan.state}
        named = interface.named_states(state, self.model.graph, offsets, self.plan.ring_widths)
        return list(named.values())

    def _answer_fields(self, order):
        graph, io = self.model.graph, self.model.io
        inputs = interface.row_size(interface.input_slots(graph))
        outputs = interface.row_size(interface.output_slots(graph))
        step = [(io, outputs), ("i2", self.plan.state_size)]
        return {
            Order.RESET: [],
            Order.STEP: step,
            Order.SKIP_HEAD: step,
            Order.RUN: [("i4", 1), (io, outputs * self.rows)],
            Order.QUANTIZE: [("i4", 1), (io, inputs)],
            Order.QUANTIZE_INT32: [("i4", 1), (io, inputs)],
            Order.DEQUANTIZE: [("f4", outputs)],
            Order.FEED: [("i4", 1), ("u4,u2,u2", 1), ("i2", inputs), ("u2", outputs)],
            Order.SELF_TEST: [("i4", 1)],
            Order.FLIP: [],
            Order.USE_WEIGHTS: [("i4", 1), ("u4", 1)],
        }[order]


RESET, SELF_TEST = ((order, 0, np.zeros(0)) for order in (Order.RESET, Order.SELF_TEST))
