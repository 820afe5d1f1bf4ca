"""A table gives the same numbers however it was saved, or a message that names the place."""

import cProfile
import tracemalloc

import numpy as np
import pytest

from edgernn.data.files import Files
from edgernn.data.guessing.goal import LearningGoal
from edgernn.data.guessing.guess import guess
from edgernn.data.options import DataOptions
from edgernn.data.reading.read import read
from edgernn.data.tables.parsing import read_table
from edgernn.errors import InputError

CLEAN = """date,level,flow rate,state
2024-03-01,1.5,10,low
2024-03-02,-2.25,30,high
2024-03-03,1234.5,20,low
2024-03-04,4e-3,70,high
2024-03-05,0.5,50,low
2024-03-06,8,45,high
"""
NUMBERS = np.float32([[1.5, 10], [-2.25, 30], [1234.5, 20], [4e-3, 70], [0.5, 50], [8, 45]])
HEADER, *ROWS = CLEAN.splitlines()

SAVINGS = {
    "clean": CLEAN,
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "title": "River gauge 7\n\n" + CLEAN,
    "title from a spreadsheet": "River gauge,,,\n,,,\n" + CLEAN,
    "separator hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "empty rows": "\n" + CLEAN.replace("high\n", "high\n\n,,,\n"),
    "header case": "\n".join([HEADER.upper(), *ROWS]),
    "spaces": CLEAN.replace(",", " , "),
    "quotes": "\n".join('"' + line.replace(",", '","') + '"' for line in [HEADER, *ROWS]),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "index column": "\n".join(["," + HEADER, *(f"{n},{row}" for n, row in enumerate(ROWS))]),
    "day-first dates": "\n".join([HEADER, *(f"{r[8:10]}.03.2024{r[10:]}" for r in ROWS)]),
    "a line break in a name": CLEAN.replace("flow rate", '"flow\r\nrate"'),
    "line breaks in all names": CLEAN.replace(HEADER, '"date\n","level\n","flow\nrate",state'),
    "newest first": "\n".join([HEADER, *reversed(ROWS)]),
}


def table_of(tmp_path, text):
    (tmp_path / "river.csv").write_bytes(text.encode())
    return read_table(tmp_path / "river.csv")


def guessed(table, **goal):
    return guess(Files(table.path, [table]), DataOptions(), LearningGoal(**goal))


@pytest.mark.parametrize("saving", SAVINGS)
def test_every_saving_gives_the_clean_result(tmp_path, saving):
    table = table_of(tmp_path, SAVINGS[saving])
    recipe = guessed(table)
    assert [name.lower() for name in recipe.columns] == ["level", "flow rate"]
    sequences = read(Files(table.path, [table]), recipe).sequences
    np.testing.assert_array_equal(sequences.values, NUMBERS)
    assert [sequences.labels[index] for index in sequences.targets] == ["low", "high"] * 3


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("1234.5", "", "river.csv, row 4, column 'level' is empty"),
        ("1234.5", "n/a", "river.csv, row 4, column 'level' holds 'n/a'"),
        ("1.5", "oops", "row 2, column 'level' holds 'oops'"),
        ("1234.5", "inf", "row 4, column 'level' holds 'inf'"),
        ("1234.5", '"1,234"', "row 4, column 'level' holds '1,234'"),
        ("1234.5", "1,234.5", "row 4 has more cells"),
        ("date,level", "level,level", "several columns 'level'"),
    ],
)
def test_a_bad_cell_is_named(tmp_path, old, new, message):
    with pytest.raises(InputError, match=message):
        guessed(table_of(tmp_path, CLEAN.replace(old, new)))


def test_a_column_of_grouped_digits_is_not_passed_over(tmp_path):
    table = table_of(tmp_path, "a;b\n" + "1\N{NO-BREAK SPACE}234,5;2\n" * 3)
    with pytest.raises(InputError, match="row 2, column 'a'"):
        guessed(table, is_normal_running=True)


def test_rows_are_numbered_as_an_editor_shows_them(tmp_path):
    text = "Title\n\n" + CLEAN.replace("high\n", "high\n\n").replace("0.5", "?")
    with pytest.raises(
        InputError, match=f"row {text.splitlines().index('2024-03-05,?,50,low') + 1},"
    ):
        table_of(tmp_path, text).numbers(["level"])


def test_a_point_beside_decimal_commas_is_not_guessed_at(tmp_path):
    text = SAVINGS["semicolons and decimal commas"].replace("1234,5", "1.234")
    with pytest.raises(InputError, match=r"holds '1\.234'"):
        table_of(tmp_path, text).numbers(["level"])


@pytest.mark.parametrize("content", [b"", b"\n,,\n", b"a,b\n", b"\xff\xfe\x00\x01", b'a,b\n"1,2\n'])
def test_a_file_that_is_no_table_is_refused_by_name(tmp_path, content):
    (tmp_path / "x.csv").write_bytes(content)
    with pytest.raises(InputError, match=r"x\.csv"):
        read_table(tmp_path / "x.csv")


def test_counters_and_clocks_are_not_features_but_calendar_columns_are(tmp_path):
    rng = np.random.default_rng(0)
    clock = np.cumsum(rng.uniform(9, 11, 50))
    rows = [
        f"{n + 1},{clock[n]:.1f},{n % 24},7,{rng.random():.3f},{rng.random():.3f}"
        for n in range(50)
    ]
    table = table_of(tmp_path, "\n".join(["instant,elapsedMs,hr,Subject,reaction time,ax", *rows]))
    assert guessed(table, is_normal_running=True).columns == ["hr", "reaction time", "ax"]


def test_a_single_column_keeps_its_name(tmp_path):
    table = table_of(tmp_path, "Demand in 2024\n\nload in kW\n1\n2.5\n4\n3\n9\n")
    assert table.numbers(["Load in kW"]).ravel().tolist() == [1, 2.5, 4, 3, 9]


def test_rows_under_a_name_with_a_line_break_keep_their_numbers(tmp_path):
    with pytest.raises(InputError, match="row 5, column 'level'"):
        table_of(tmp_path, SAVINGS["a line break in a name"].replace("1234.5", "")).numbers(
            ["level"]
        )


@pytest.mark.parametrize("header", ["", "a,b,c\n"])
@pytest.mark.parametrize("place", [5, 10_000])
def test_one_very_wide_row_is_named_before_the_table_is_built(tmp_path, header, place):
    lines = ["1,2,3"] * 20_000
    lines[place] = ",".join(["1"] * 20_000)
    tracemalloc.start()
    with pytest.raises(InputError, match=f"row {place + 1 + bool(header)}\\b"):
        table_of(tmp_path, header + "\n".join(lines))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6


@pytest.mark.parametrize("layout", ["lines", "rows"])
def test_the_work_grows_in_step_with_the_width(tmp_path, layout):
    def calls(width):
        values = np.random.default_rng(0).normal(size=(24, width)).round(2)
        values[:, 0] = np.arange(24) % 2
        np.savetxt(tmp_path / "a.csv", values, "%g", ",")
        with cProfile.Profile() as profile:
            files = Files(tmp_path / "a.csv", [read_table(tmp_path / "a.csv")])
            read(files, guess(files, DataOptions(layout=layout), LearningGoal()))
        return sum(entry.callcount for entry in profile.getstats())

    assert calls(600) < 11 * calls(60)


@pytest.mark.parametrize("spelling", ["({})", "{}-"])
def test_nor_is_a_column_of_an_accountants_negatives(tmp_path, spelling):
    table = table_of(tmp_path, "a,b\n" + f"{spelling.format(2.5)},2\n" * 3 + "1.5,3\n")
    with pytest.raises(InputError, match="row 2, column 'a'"):
        guessed(table, is_normal_running=True)
