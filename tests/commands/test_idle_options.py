"""An option that would do nothing is an error. tests/tasks/test_settings.py has those of train."""

from pathlib import Path

import pytest

import edgernn
from edgernn import InputError
from tests.hardware.models import export_model, random_inputs

KEYWORD_MODEL = Path(__file__).parents[2] / "examples" / "keywords" / "model.keras"


@pytest.fixture(scope="module")
def export(tmp_path_factory):
    return export_model(tmp_path_factory.mktemp("models") / "export")


@pytest.mark.parametrize("command", ["verify", "bench"])
def test_baud_needs_a_port_even_at_its_default(export, command):
    with pytest.raises(InputError, match="--baud does not apply without --port"):
        getattr(edgernn, command)(export, device="qemu-m0", baud=115200)


def test_piped_audio_has_no_baud(tmp_path):
    with pytest.raises(InputError, match="--baud is for a board's port"):
        edgernn.record(port="-", label="go", out=tmp_path, baud=9600)


def test_a_rate_needs_a_clock(export):
    with pytest.raises(InputError, match="--rate does not apply without --clock"):
        edgernn.bench(export, rate=100)


def test_a_keyword_model_has_its_own_rate(tmp_path):
    edgernn.export(KEYWORD_MODEL, out=tmp_path / "kws")
    with pytest.raises(InputError, match="takes 25 steps a second"):
        edgernn.bench(tmp_path / "kws", clock=64, rate=100)


@pytest.mark.parametrize("command", ["run", "spot"])
def test_so_it_does_for_data(export, command):
    with pytest.raises(InputError, match="--baud does not apply without --port"):
        getattr(edgernn, command)(export, random_inputs(), baud=115200)


@pytest.mark.parametrize("name", ["x.h", "outputs"])
def test_run_writes_only_files_whose_suffix_it_can_honour(export, tmp_path, name):
    with pytest.raises(InputError, match=r"must end in \.csv"):
        edgernn.run(export, random_inputs(), out=tmp_path / name)
    assert not list(tmp_path.iterdir())


def test_targets_need_data(export, tmp_path):
    with pytest.raises(InputError, match="--targets does not apply"):
        edgernn.report(export, targets=tmp_path / "y.npy", out=tmp_path / "report.html")
