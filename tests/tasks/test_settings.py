"""Each task takes its own options, and refuses any that would do nothing."""

import re
import subprocess
import sys

import numpy as np
import pytest
import soundfile

import edgernn
from edgernn import InputError
from edgernn.tasks.choice import settings_for
from edgernn.tasks.settings import TRAIN_OPTIONS


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("data"), np.random.default_rng(0)
    np.savetxt(folder / "table.csv", rng.normal(size=(400, 2)), "%.3f", ",", header="a,b")
    x = rng.normal(size=(40, 6, 2))
    np.savez(folder / "values.npz", x=x, y=x[:, 0, 0])
    np.savez(folder / "steps.npz", x=x, y=(x[..., 0] > 0).astype(int))
    np.savez(folder / "ragged.npz", x=x, y=np.arange(40) % 2, lengths=rng.integers(2, 7, 40))
    np.savez(folder / "tokens.npz", x=rng.integers(1, 5, (40, 6)), y=np.arange(40) % 2)
    for name in [f"clips/go/{speaker}_0.wav" for speaker in "abcdefgh"] + ["hum/noise/fan.wav"]:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(folder / name, rng.normal(0, 0.1, 16_000), 16_000)
    return folder


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("table.csv", {"anomaly": True, "epochs": 3}, "--epochs does not apply to .*--anomaly"),
        ("table.csv", {"anomaly": True, "seed": 0}, "--seed does not apply"),
        ("table.csv", {"anomaly": True, "cell": "gru"}, "--cell does not apply"),
        ("table.csv", {"anomaly": True, "classes": "a,b"}, "--classes does not apply"),
        ("table.csv", {"anomaly": True, "predict": "a"}, "--predict does not apply"),
        ("table.csv", {"predict": "a", "filters": 0}, "--filters does not apply to estimating"),
        ("table.csv", {"predict": "a", "average": False}, "--last does not apply"),
        ("table.csv", {"predict": "a", "label": "b"}, "--label does not apply"),
        ("table.csv", {"predict": ","}, "--predict needs the names"),
        ("table.csv", {"predict": "a", "remaining": 9}, "--remaining does not apply with"),
        ("table.csv", {"columns": ""}, "--columns is empty"),
        ("table.csv", {"forecast": "a", "vigour": 0}, "It is for classifying tables or arrays.$"),
        ("table.csv", {"horizon": 1}, "--horizon does not apply without --forecast"),
        ("table.csv", {"carry_state": True, "rotate": "none"}, "not apply with --carry-state"),
        ("table.csv", {"size": "medium"}, "It is for spotting keywords"),
        ("table.csv", {"unit": 3}, "There is no option 'unit'"),
        ("table.csv", {"layers": 0}, "--layers must be from 1 to 8, not 0"),
        ("table.csv", {"decimal": ";"}, '--decimal must be "." or ","'),
        ("table.csv", {"units": 1024, "layers": 8}, "could not be exported"),
        ("values.npz", {"vigour": 0.3}, "--vigour does not apply to forecasting"),
        ("values.npz", {"decoder": True, "average": True}, "not apply with --decoder"),
        ("steps.npz", {"average": False}, "--last does not apply where each step"),
        ("ragged.npz", {"filters": 8}, "not apply to sequences of different lengths"),
        ("tokens.npz", {"augment": 1}, "--augment does not apply to tokens"),
        ("tokens.npz", {"vigour": 1}, "--vigour does not apply to tokens"),
        ("clips", {"augment": 0}, "--augment does not apply to spotting keywords"),
        ("clips", {"false_accepts": 1}, "--false-accepts does not apply without --background"),
    ],
)
def test_an_option_that_would_do_nothing_is_refused(data, tmp_path, name, options, message):
    with pytest.raises(InputError, match=message):
        edgernn.train(data / name, out=tmp_path / "model.keras", **options)


def test_false_accepts_cannot_be_counted_in_noise(data, tmp_path):
    with pytest.raises(InputError, match="--false-accepts does not apply without speech"):
        edgernn.train(
            data / "clips", out=tmp_path / "a.keras", background=data / "hum", false_accepts=1
        )


@pytest.mark.parametrize("options", [{"cell": "gru"}, {"anomaly": True}, {"lags": 8}])
def test_compare_chooses_the_cell_itself(data, options):
    with pytest.raises(InputError, match="does not apply to a comparison"):
        edgernn.compare(data / "table.csv", **options)


def test_the_help_of_compare_lists_only_what_it_takes(cli):
    flags = set(re.findall(r"^  (--[\w-]+)", cli("compare", "--help").stdout, re.M))
    assert {"--units", "--forecast", "--background"} <= flags
    assert not flags & {"--cell", "--anomaly", "--lags", "--watch", "--predictor", "--denoise"}


@pytest.mark.parametrize("limit", [0, float("nan")])
def test_a_budget_is_above_zero(data, limit):
    with pytest.raises(InputError, match="--max-ram must be a number above 0"):
        edgernn.compare(data / "table.csv", max_ram=limit)


@pytest.mark.parametrize("flag", ["--predict", "--background"])
def test_a_second_list_or_folder_does_not_silently_replace_the_first(data, cli, flag):
    done = cli("train", data / "table.csv", flag, "a", f"{flag}=b", status=2)
    assert f"{flag} is given 2 times" in done.stderr


def test_none_and_a_switch_that_is_off_are_no_options(data):
    options = {"predict": "a", "columns": "b", "anomaly": False, "filters": None, "not_": []}
    settings = settings_for(data / "table.csv", options)
    assert (settings.predict, settings.data.columns, settings.cell) == ("a", "b", "gru")


def test_the_command_tells_a_default_that_is_given_from_none(data, cli):
    done = cli("train", data / "table.csv", "--anomaly", "--seed", 0, status=2)
    assert "--seed does not apply" in done.stderr


def test_help_lists_every_option_once_under_its_job(cli):
    sections = dict(re.findall(r"^(\S.*):\n((?:  .*\n)+)", cli("train", "--help").stdout, re.M))
    flags = {name: re.findall(r"^  (--[\w-]+)", text, re.M) for name, text in sections.items()}
    assert flags["Forecasting"] == ["--forecast", "--horizon", "--decoder"]
    assert flags["A wake word from typed text"] == ["--say", "--not", "--voices", "--listen"]
    assert sum(map(len, flags.values())) == len(TRAIN_OPTIONS) + len(flags["Options"])


def test_the_command_line_loads_without_numpy():
    """Memory is checked before numpy loads, which would otherwise end the process unexplained."""
    script = "import sys, edgernn.cli.main; sys.exit('numpy' in sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)
