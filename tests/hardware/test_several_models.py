"""One firmware has several models, and verify reaches each by its fingerprint."""

import zipfile
from pathlib import Path

import pytest

import edgernn
from edgernn import InputError, ToolError
from edgernn.formats.export_folder import open_export
from edgernn.hardware.boards import find_board
from edgernn.hardware.firmware import build_firmware
from edgernn.hardware.frames import FrameReader
from edgernn.hardware.link import REPLY, Command
from tests.firmware_export.program import WARNINGS, run
from tests.hardware.cable import cable_to_image
from tests.hardware.models import export_model, random_inputs

LONG = 120  # seconds; a timeout that a busy machine does not reach
MAIN = """
#include <stdio.h>
#include "first/extras/several_models/first_runner.h"
#include "second/extras/several_models/second_runner.h"

static void write_byte(uint8_t byte) { putchar(byte), fflush(stdout); }

int main(void)
{
    static const edgernn_port port = {getchar, write_byte, NULL, NULL};
    static edgernn_model_runner *const runners[] = {first_runner_poll, second_runner_poll};
    edgernn_runner_poll_several(&port, runners, 2);
}
"""


@pytest.fixture(scope="module")
def exports(tmp_path_factory):
    folder = tmp_path_factory.mktemp("several")
    first = export_model(folder / "first", name="first", both_ways=True)
    return first, export_model(folder / "second", name="second", updatable=True)


def passes(export, port):
    return edgernn.verify(export, port=port, timeout=LONG, inputs=random_inputs(1)).passed


def test_the_users_firmware_serves_each_model_though_replies_are_lost(exports, tmp_path):
    folder, lost = exports[0].parent, []
    (folder / "main.c").write_text(MAIN)
    sources = [*folder.glob("*/src/*.c"), *folder.glob("*/extras/several_models/*.c")]
    includes = [f"-I{export / 'src'}" for export in exports]
    run("gcc", *WARNINGS, *includes, folder / "main.c", *sources, "-o", folder / "program")

    def lose_first_change(frame, to_device):
        if FrameReader().read(frame)[0][2] == Command.NEXT_MODEL | REPLY and not lost:
            lost.append(frame)
            return b""
        return frame

    with cable_to_image(folder / "program", "host", lose_first_change) as port:
        assert all(passes(export, port) for export in exports[::-1])
        assert lost
        fingerprints = "', '".join(open_export(export).manifest.fingerprint for export in exports)
        with pytest.raises(ToolError, match=f"its models have the fingerprints '{fingerprints}',"):
            passes(export_model(tmp_path / "third", seed=2), port)


def test_a_test_image_takes_folders_of_the_first_release_too(exports, tmp_path):
    with zipfile.ZipFile(Path(__file__).parents[1] / "formats" / "version_1_pooling.zip") as saved:
        saved.extractall(tmp_path)
    board, new, old = (
        find_board("qemu-m4"),
        open_export(exports[1]),
        open_export(tmp_path / "export"),
    )
    with cable_to_image(build_firmware(new, board, tmp_path, [old]), "qemu-m4") as port:
        assert edgernn.verify(old.folder, port=port, timeout=LONG).passed
        assert passes(new.folder, port)
    with pytest.raises(InputError, match="different names"):
        build_firmware(new, board, tmp_path, [new])
