"""Write small data sets, and read them as `train` and `evaluate` do, without training."""

import shlex

import pandas as pd
import pytest

from edgernn.data.data_sets import read_later_data, read_later_inputs
from edgernn.errors import InputError
from edgernn.formats.notes import Notes
from edgernn.tasks.choice import settings_for
from edgernn.tasks.sequences.examples import read_sequence_data


def csv(path, columns, newest_first=False, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    pd.DataFrame(columns).iloc[:: -1 if newest_first else 1].to_csv(path, index=False, **options)
    return path


def read(path, **options):
    return read_sequence_data(path, settings_for(path, options))


def notes_of(data):
    return Notes(table=data.recipe, labels=data.training.labels)


def later(path, data):
    """The recordings that `evaluate` reads for a model that was trained on `data`."""
    return read_later_data(path, notes_of(data)).sequences


def later_inputs(path, data):
    return read_later_inputs(path, "test", notes_of(data)).sequences


def offered_by(error):
    """Each reading that a message offers, as keyword arguments of `train`."""
    readings = []
    for line in str(error).splitlines()[1:]:
        words, options = shlex.split(line.strip().split("   ")[0]), {}
        for flag, value in zip(words[::2], [*words[1::2], True], strict=False):
            kind = {"--rate": float, "--remaining": int}.get(flag, lambda value: value)
            options[flag.removeprefix("--")] = kind(value)
        readings.append(options)
    return readings


def offered(path, match, **options):
    """The readings that `train` offers as it stops."""
    with pytest.raises(InputError, match=match) as error:
        read(path, **options)
    return offered_by(error.value)


def windows(sequences):
    """The inputs and the answers of them all."""
    return sequences.batch(slice(None), sequences.steps)[:2]
