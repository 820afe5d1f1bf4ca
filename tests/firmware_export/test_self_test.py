"""NAME_self_test notices any damaged constant, and one export's files do not mix with another's."""

import subprocess

import numpy as np
import pytest

from edgernn.formats.export_folder import open_export
from edgernn.hardware.firmware import inspect_image, symbols
from firmware_export.interface import Usage
from firmware_export.kernels import TARGETS
from tests.firmware_export.program import SELF_TEST, Order, Program, run, write_sources
from tests.hardware.models import export_model
from tests.updates import random_updates

LABELS = ["yes", "멈춰", "*/"]
SECTIONS = ["-ffunction-sections", "-fdata-sections"]


def model_of(kind, folder):
    if kind == "both_ways":
        return open_export(export_model(folder / "export", both_ways=True)).model
    if kind == "filters":
        build = random_updates.Builder(0, input_size=9)
        build.depthwise(build.history(2, build.vector(9)), 9)
        build.dense(1, 5)
        return build.model()
    if kind == "updatable_alarm":
        return random_updates.updatable(random_updates.alarm())
    return getattr(random_updates, kind)()


def constants_of(program):
    """The name, address and size of each. They must make up all that the object has."""
    listing = inspect_image("size", "-A", image=program.folder / "net.o").splitlines()
    sections = dict(line.split()[:2] for line in listing if line.startswith(".rodata"))
    places = {name: place for name, *place in symbols(program.folder / "program")}
    names = [section.removeprefix(".rodata.") for section in sections]
    return [(name, *places[name]) for name in names]


@pytest.mark.parametrize("kind", ["keyword_spotter", "updatable_alarm", "both_ways", "filters"])
def test_a_flipped_bit_in_any_constant_of_the_image_is_found(kind, tmp_path):
    facts = {"labels": LABELS if kind == "keyword_spotter" else (), "usage": Usage(columns=LABELS)}
    program = Program(model_of(kind, tmp_path), tmp_path, "qemu-m4", flags=SECTIONS, **facts)
    rng, flips = np.random.default_rng(0), []
    for name, address, size in constants_of(program):
        places = range(size) if size <= 40 else [0, size - 1, *rng.integers(0, size, 10).tolist()]
        flips += [(name, address, place, 1 << rng.integers(8)) for place in places]
    assert len(flips) > 50
    orders = [SELF_TEST]
    if program.model.is_updatable:  # with a blob in use, whose stated size is among the damage
        (kernel,), image = TARGETS["cortex-m4"], symbols(tmp_path / "program")
        data = random_updates.blob_of(program.model, kernel).to_bytes()
        (address,) = (address for name, address, _ in image if name.startswith("words"))
        flips += [("blob", address, place, 64) for place in (11, 100, len(data) - 1)]
        orders = [random_updates.using(data)]
    for _, address, place, bit in flips:
        flip = Order.FLIP, address + place, np.array([bit], np.uint8)
        orders += [flip, SELF_TEST, flip]
    first, *damaged, last = (int(a[0][0]) for a in program.call([*orders, SELF_TEST]) if a)
    assert (first, last) == (0, 0)
    assert [flip for flip, status in zip(flips, damaged, strict=True) if status != 1] == []


@pytest.mark.parametrize(
    ("kind", "header", "right", "wrong"),
    [
        ("keyword_spotter", "log_mel_2", "EDGERNN_FLOOR_BITS", "(EDGERNN_FLOOR_BITS + 9)"),
        ("row_classifier", "probabilities", ") >> 16", ") >> 17"),
        ("both_ways", "lstm", "edgernn_add(kept, written)", "edgernn_subtract(kept, written)"),
    ],
)
def test_wrong_code_in_any_part_gives_a_wrong_answer(kind, header, right, wrong, tmp_path):
    source = write_sources(model_of(kind, tmp_path), tmp_path, labels=LABELS)
    path = source.with_name(f"edgernn_{header}.h")
    assert right in path.read_text()
    path.write_text(path.read_text().replace(right, wrong))
    main = tmp_path / "main.c"
    main.write_text(
        '#include "src/net.h"\n'
        "int main(void) { static net_test_memory memory; return net_self_test(&memory); }\n"
    )
    run("gcc", main, source, "-o", tmp_path / "main")
    assert subprocess.run([tmp_path / "main"], check=False).returncode == 2


@pytest.mark.parametrize("file", ["net.h", "net_weights.h", "net.c"])
@pytest.mark.parametrize("difference", ["weights", "labels"])
def test_a_file_from_another_export_does_not_compile(file, difference, tmp_path):
    model = random_updates.row_classifier()
    other = random_updates.with_other_numbers(model, 0) if difference == "weights" else model
    ours = write_sources(model, tmp_path / "ours", labels=LABELS)
    labels = LABELS[::-1] if difference == "labels" else LABELS
    theirs = write_sources(other, tmp_path / "theirs", labels=labels)
    run("gcc", "-fsyntax-only", ours)
    ours.with_name(file).write_bytes(theirs.with_name(file).read_bytes())
    done = subprocess.run(["gcc", "-fsyntax-only", ours], capture_output=True, check=False)
    assert done.returncode
    assert b"come from different exports" in done.stderr
