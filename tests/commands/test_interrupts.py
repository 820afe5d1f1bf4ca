"""Training that is stopped leaves the best model so far, and an earlier model is never lost."""

import signal
import subprocess
import sys

import numpy as np
import pytest

import edgernn
from edgernn.formats.notes import read_notes
from edgernn.training import loop
from tests.commands.test_train_keywords import clips  # noqa: F401
from tests.tools import long_run


@pytest.fixture
def data(tmp_path):
    x = np.random.default_rng(0).normal(size=(200, 4, 2))
    np.savez(tmp_path / "a.npz", x=x, y=x[:, 0, 0])
    return tmp_path / "a.npz"


@pytest.fixture
def ctrl_c_at(monkeypatch):
    """Presses Ctrl-C twice as an epoch starts, counted from 1 over all the models."""

    def arrange(epoch):
        started = []

        def progress(steps, activity):
            started.append(activity)
            if len(started) == epoch:
                signal.raise_signal(signal.SIGINT)
                signal.raise_signal(signal.SIGINT)
            return steps[:3]

        monkeypatch.setattr(loop, "progress", progress)

    usual = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    yield arrange
    assert signal.signal(signal.SIGINT, usual) is signal.default_int_handler


@long_run
def test_sigterm_keeps_the_model_even_if_nothing_reads_the_messages(data, tmp_path):
    command = [sys.executable, "-m", "edgernn", "train", data, "--units", "4", "--epochs", "9999"]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as process:
        assert any(line.startswith("Epoch 2 of 9999: loss") for line in process.stderr)
        process.stderr.close()
        process.terminate()
        assert process.wait(100) == 128 + signal.SIGTERM
    notes = read_notes(tmp_path / "model.keras")[0]
    assert notes.validation.mae == min(epoch.validation_mae for epoch in notes.history)


def test_ctrl_c_keeps_a_keyword_model_with_its_thresholds(clips, tmp_path, ctrl_c_at, capsys):  # noqa: F811
    ctrl_c_at(2)
    model = tmp_path / "model.keras"
    with pytest.raises(KeyboardInterrupt):
        edgernn.train(clips, keywords="rise", units=8, filters=8, epochs=5, out=model)
    assert f"best model so far is saved as {model}" in capsys.readouterr().err
    notes = read_notes(model)[0]
    assert len(notes.history) == 1 and notes.thresholds[0] not in (None, 0.5)
    edgernn.export(model, out=tmp_path / "export")
    assert edgernn.verify(tmp_path / "export", device="host").passed


def test_ctrl_c_in_the_first_epoch_leaves_no_model(data, tmp_path, ctrl_c_at, capsys):
    ctrl_c_at(1)
    with pytest.raises(KeyboardInterrupt):
        edgernn.train(data, units=4, out=tmp_path / "model.keras")
    assert "too early to keep" in capsys.readouterr().err and not list(tmp_path.glob("*.keras"))


@pytest.mark.parametrize(("epoch", "epochs_kept"), [(2, 1), (3, 2)])
def test_ctrl_c_keeps_the_best_of_a_comparison(
    data, tmp_path, ctrl_c_at, monkeypatch, capsys, epoch, epochs_kept
):
    ctrl_c_at(epoch)  # in the first cell's second epoch, or in the second cell's first
    monkeypatch.chdir(tmp_path)
    (tmp_path / "model.keras").write_text("mine")
    with pytest.raises(KeyboardInterrupt):
        edgernn.compare(data, units=4, epochs=2)
    assert "the rnn, is saved as model_2.keras" in capsys.readouterr().err
    assert len(read_notes(tmp_path / "model_2.keras")[0].history) == epochs_kept
    assert (tmp_path / "model.keras").read_text() == "mine"


def test_another_jobs_model_is_kept_but_a_rerun_leaves_no_copy(data, tmp_path):
    model, options = tmp_path / "model.keras", {"cell": "rnn", "units": 4, "epochs": 1}
    for _ in range(2):
        edgernn.train(data, out=model, **options)
    assert list(tmp_path.glob("*.keras")) == [model]
    first = model.read_bytes()
    edgernn.train(data, out=model, seed=1, **options)
    assert (tmp_path / "model.replaced_1.keras").read_bytes() == first != model.read_bytes()
