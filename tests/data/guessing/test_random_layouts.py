"""One known data set, saved in random ways, is read rightly or gets an option that works."""

import os
import re

import numpy as np
import pandas as pd
import pytest

from edgernn.errors import InputError
from tests.data.reading import offered_by, read, windows

SEEDS = 48 * int(os.environ.get("EDGERNN_TEST_SEEDS", "1"))
LABELS, PEOPLE, ROWS, WINDOW = ("run", "sit", "walk"), ("ann", "bo", "cy", "di", "ed"), 40, 8
SHAPE = (len(PEOPLE), len(LABELS), ROWS, 3)
VALUES = np.random.default_rng(0).normal(size=SHAPE).round(4)
# Where each row is from, by its values.
ORIGINS = {tuple(np.float32(VALUES[place])): place for place in np.ndindex(SHAPE[:3])}

CLOCK_NAMES = ("time", "millis", "Zeit", "timestamp", "uptime", "t", "czas", "aika_ms", "xq")
DATE_SPELLINGS = ("%Y-%m-%d %H:%M:%S", "%d.%m.%Y %H:%M:%S", "%m/%d/%y %I:%M:%S %p", "%H:%M:%S")
SENSOR_NAMES = (("ax", "ay", "az"), ("Id", "Iq", "T"), ("Acc X\n(g)", "Acc Y\n(g)", "Acc Z\n(g)"))
PATHS = {
    "folders": "{label}/{person}",
    "names": "{label}_{number:02}",
    "names with people": "{person}-{label}",
    "folders of people": "subject{number}/{label}/take",
    "a file for each person": "{person}",
    "one file": "all",
    "one file, in turn": "all",
}


class Layout:
    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)
        self.kind = self.pick(list(PATHS))
        self.has_label_column = "{label}" not in PATHS[self.kind]
        self.has_header = self.has_label_column or self.rng.random() < 0.7
        self.clock = self.pick([None, "ticks", "ticks", "seconds", "unix", "dates"])
        self.clock_name, self.dates = self.pick(CLOCK_NAMES), self.pick(DATE_SPELLINGS)
        self.clock_is_first = self.clock == "seconds" or self.rng.random() < 0.7
        self.sensors = self.pick(SENSOR_NAMES)
        self.person_name = self.pick(["subject", "User ID", "Proband"])
        self.label_name = self.pick(["label", "Activity", "czynność"])
        self.separator, self.decimal = self.pick([",.", ";,", ";.", "\t.", "\t,", " .", "|."])
        self.is_newest_first = self.clock is not None and self.rng.random() < 0.25
        self.has_index = self.has_header and self.separator != " " and self.rng.random() < 0.2
        self.title = self.pick(["", "", "Logger\n", "Logger\n\n"])
        self.line_end, self.start = self.pick(["\n", "\r\n"]), self.pick(["", "\ufeff"])

    def pick(self, choices):
        return choices[self.rng.integers(len(choices))]

    def times(self, rows):
        ticks = self.rng.integers(9, 12, rows).cumsum() + self.rng.integers(10**6)
        dates = pd.date_range("2024-02-28 23:59:40", periods=rows, freq="s").strftime(self.dates)
        kinds = {
            "ticks": ticks,
            "seconds": ticks / 1e4,
            "unix": ticks + 17 * 10**11,
            "dates": dates,
        }
        return kinds[self.clock]

    def table(self, person, labels):
        table = pd.DataFrame(VALUES[person, labels].reshape(-1, 3), columns=self.sensors)
        if self.has_label_column:
            table[self.label_name] = np.repeat(np.array(LABELS)[labels], ROWS)
        if self.kind.startswith("one file"):
            table.insert(0, self.person_name, PEOPLE[person])
        if self.clock:
            place = 0 if self.clock_is_first else table.shape[1]
            table.insert(place, self.clock_name, self.times(len(table)))
        return table

    def write(self, root):
        files = {}
        every_label = list(range(len(LABELS)))
        for person, name in enumerate(PEOPLE):
            for labels in [every_label] if self.has_label_column else [[n] for n in every_label]:
                path = PATHS[self.kind].format(label=LABELS[labels[0]], person=name, number=person)
                files.setdefault(root / f"{path}.csv", []).append(self.table(person, labels))
        for path, tables in files.items():
            table = pd.concat(tables)
            if self.kind == "one file, in turn":
                table = table.sort_index(kind="stable")
            table = table.iloc[:: -1 if self.is_newest_first else 1].reset_index(drop=True)
            options = {"sep": self.separator, "decimal": self.decimal, "header": self.has_header}
            text = self.start + self.title + table.to_csv(index=self.has_index, **options)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(text.replace("\n", self.line_end).encode())
        return path if len(files) == 1 else root


def is_right(data):
    """Each window is consecutive rows of one person, with its labels; and no person is in both."""
    if data.training.labels != list(LABELS) or data.training.values.shape != (len(ORIGINS), 3):
        return False
    people = []
    for part in (data.training, data.validation):
        inputs, answers = windows(part)
        person, label, row = np.array([[ORIGINS[tuple(x)] for x in w] for w in inputs]).T
        is_in_order = (np.diff(label * ROWS + row, axis=0) == 1).all()
        if np.ptp(person, axis=0).any() or not is_in_order or (label != answers.T).any():
            return False
        people.append(set(person[0]))
    return not people[0] & people[1]


def outcomes(path, options, questions_left=2):
    """What each way of answering the questions gives."""
    try:
        return [is_right(read(path, window=WINDOW, **options))]
    except InputError as error:
        orders = [{"order": order} for order in re.findall(r"--order ([a-z-]+)", str(error))]
        readings = orders or offered_by(error)
        assert readings and questions_left, error
        return [x for r in readings for x in outcomes(path, options | r, questions_left - 1)]


@pytest.mark.parametrize("seed", range(SEEDS))
def test_any_layout_gives_the_known_data(tmp_path, seed):
    layout = Layout(seed)
    found = outcomes(layout.write(tmp_path), {})
    assert any(found), vars(layout)
    is_ordinary = layout.kind != "names with people" and not layout.is_newest_first
    assert len(found) == 1 or not is_ordinary, vars(layout)
