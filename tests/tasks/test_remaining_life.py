"""From logs that end in a failure to an estimate of the rows that are left."""

from dataclasses import replace

import numpy as np
import pytest

import edgernn
from edgernn.data.answers import Answers
from edgernn.tasks.choice import open_trainer, settings_for
from examples.remaining_life.measure import last_estimates, rmse

CAP = 30
OPTIONS = {"group": "1", "remaining": CAP}


def write_fleet(path, lives, rows_left, rng):
    """As C-MAPSS is laid out: the machine, its age, and sensors that drift as the end nears."""
    logs = []
    for machine, (life, left) in enumerate(zip(lives, rows_left, strict=True), 1):
        age = np.arange(1, life - left + 1)
        wear = np.exp((age - life) / 20)
        sensors = np.outer(wear, [8, -2]) + rng.normal([500, 14], [0.3, 0.1], (len(age), 2))
        logs.append(np.column_stack([np.full(len(age), machine), age, sensors]))
    np.savetxt(path, np.concatenate(logs), "%d %d %.3f %.3f")
    return path


def failures(folder, machines):
    rng = np.random.default_rng(0)
    return write_fleet(folder / "failed.txt", rng.integers(50, 110, machines), [0] * machines, rng)


def trainer_for(path, **options):
    settings = settings_for(path, OPTIONS | options)
    return open_trainer(path, settings), settings


def test_machines_that_still_run_get_their_remaining_life(tmp_path):
    model, export = tmp_path / "model.keras", tmp_path / "life"
    edgernn.train(failures(tmp_path, 20), out=model, units=8, epochs=3, **OPTIONS)
    edgernn.export(model, out=export)
    rng, left = np.random.default_rng(1), np.arange(2, 42, 2)
    running = write_fleet(tmp_path / "running.txt", rng.integers(60, 110, 20), left, rng)
    truth = np.minimum(left, CAP)
    assert rmse(last_estimates(export, running), truth) < 0.4 * truth.std()


def test_one_large_error_weighs_more_than_two_small_ones(tmp_path):
    trainer, settings = trainer_for(failures(tmp_path, 8))
    truth, small, large = np.float32([[[0], [0]], [[5], [5]], [[0], [9]]])
    loss = trainer.loss(settings)
    assert np.mean(loss(truth, large)) > np.mean(loss(truth, small))
    merits = [trainer.judge(Answers(outputs, truth, []))[1] for outputs in (large, small)]
    assert merits[0] < merits[1]


def test_machines_are_varied_unless_augment_is_zero(tmp_path):
    trainer, settings = trainer_for(failures(tmp_path, 8))
    usual, plain = trainer.variation(settings), trainer.variation(replace(settings, augment=0))
    assert (usual.augment, usual.sensor_noise, plain.augment, plain.sensor_noise) == (1, 1, 0, 0)


@pytest.mark.parametrize(("machines", "epochs"), [(8, 10), (1000, 30)])
def test_a_small_fleet_trains_for_fewer_epochs(tmp_path, machines, epochs):
    assert trainer_for(failures(tmp_path, machines))[0].usual_epochs() == epochs
