"""Ordinary tables that are easily read as other data. Each is read rightly, or named."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import edgernn
from edgernn.data.data_sets import read_later_inputs
from edgernn.data.reading.labels import numbered
from edgernn.errors import InputError
from edgernn.formats.notes import Notes
from edgernn.formats.recipe import Recipe
from tests.data.reading import csv, read

ROWS = 96
SALES = np.random.default_rng(0).integers(100, 900, ROWS)
MONTHS, COUNT = pd.date_range("2012-01-01", periods=ROWS, freq="MS"), np.arange(ROWS)


def forecast(path, **options):
    """The input columns, and the values of the last in the order that they are learnt."""
    data = read(path, **{"forecast": "sales", "window": 4} | options)
    return data.recipe.columns, data.training.values[:, -1].tolist()


TIMES = [
    ("Year", 1920 + COUNT),
    ("Year", 2012 + COUNT // 12),
    ("epoch", 1_700_000_000 + 60 * COUNT),
    ("millis", 20 * COUNT + COUNT % 3),
    ("Time (s)", COUNT / 50),
    ("t", COUNT),
    ("sampleTimeMs", 7 * COUNT),
    ("period", MONTHS.strftime("%Y%m")),
    ("when", MONTHS.strftime("%Y%m%d")),
    *(
        ("Month", MONTHS.strftime(spelling))
        for spelling in ("%b-%y", "%B %Y", "%Y-%m", "%m/%Y", "%b")
    ),
    ("Quarter", [f"{2000 + n // 4} Q{n % 4 + 1}" for n in COUNT]),
    ("Quarter", [f"Q{n % 4 + 1} {2000 + n // 4}" for n in COUNT]),
    ("week", [f"{2000 + n // 52}-W{n % 52 + 1:02}" for n in COUNT]),
    ("Datum", pd.date_range("2023-12-01", periods=ROWS).strftime("%d.%m.%Y")),
    ("day", pd.date_range("2023-12-01", periods=ROWS).strftime("%m/%d/%y")),
    *(
        ("valid_to", pd.date_range("2023-12-30", periods=ROWS, freq="h").strftime(spelling))
        for spelling in ("%Y-%m-%d_%H-%M-%S", "%Y%m%d%H%M%S", "%d.%m.%Y %I:%M %p CET")
    ),
    ("Monat", MONTHS.strftime("%m.%Y")),
    ("when", [f"Week {n}" for n in COUNT]),
    ("days", COUNT),
    ("clock", pd.date_range("2023-12-01 23:30", periods=ROWS, freq="min").strftime("%H:%M:%S")),
]


@pytest.mark.parametrize(("name", "times"), TIMES, ids=lambda x: x if type(x) is str else str(x[1]))
def test_newest_first_gives_what_oldest_first_gives(tmp_path, name, times):
    columns = {name: times, "sales": SALES}
    clean = forecast(csv(tmp_path / "a.csv", columns))
    assert clean[1] == SALES.tolist()
    assert forecast(csv(tmp_path / "a.csv", columns, newest_first=True)) == clean


@pytest.mark.parametrize(
    "name", ["T", "T [K]", "t_amb", "T_in", "t1", "time_to_failure", "RUL", "battery"]
)
@pytest.mark.parametrize("values", [300 * 0.98**COUNT, 99.5 - COUNT / 2])
def test_a_measurement_that_falls_is_no_clock(tmp_path, name, values):
    assert forecast(csv(tmp_path / "a.csv", {name: values, "sales": SALES}))[1] == SALES.tolist()


@pytest.mark.parametrize(
    "columns",
    [
        {"cycle": ROWS - COUNT},
        {"dwell time": 300 * 0.98**COUNT},
        {"date": MONTHS[::-1][COUNT // 24], "hour": COUNT % 24},
    ],
)
def test_an_order_that_is_in_doubt_is_asked_for(tmp_path, columns):
    path = csv(tmp_path / "a.csv", columns | {"sales": SALES})
    with pytest.raises(InputError, match="--order oldest-first or --order newest-first"):
        forecast(path)
    assert forecast(path, order="oldest-first")[1] == SALES.tolist()
    assert forecast(path, order="newest-first")[1] == SALES[::-1].tolist()


def test_a_heart_rate_that_falls_is_not_the_hour(tmp_path):
    columns = {"HR": (60 + 120 * 0.97**COUNT).astype(int), "sales": SALES}
    assert forecast(csv(tmp_path / "a.csv", columns))[1] == SALES.tolist()


def test_an_order_given_in_training_yields_to_a_later_files_own_dates(tmp_path):
    recipe = Recipe(
        layout="rows",
        columns=["sales"],
        target="sales",
        window=4,
        horizon=1,
        order="newest-first",
    )
    path = csv(tmp_path / "a.csv", {"date": MONTHS, "sales": SALES})
    recordings = read_later_inputs(path, "test", Notes(table=recipe))
    assert recordings.sequences.values.ravel().tolist() == SALES.tolist()


def test_ordinary_text_is_no_reason_to_stop(tmp_path):
    columns = {
        "level": np.resize(["level1", "max"], ROWS),
        "born": np.random.default_rng(0).permutation(MONTHS),
        "firmware": [f"v1.{n}" for n in COUNT],
        "note": [*[""] * (ROWS - 1), "max load"],
        "rain": [*[0] * (ROWS - 4), 1, 1, 1, 3],
    }
    assert forecast(csv(tmp_path / "a.csv", columns | {"sales": SALES}))[0] == ["rain", "sales"]


@pytest.mark.parametrize("delimiter", [" ", ",", "\t"])
@pytest.mark.parametrize("above", ["", "Logged today\n"])
def test_a_header_as_numpy_writes_it(tmp_path, delimiter, above):
    header = f"{above}ax{delimiter}sales"
    np.savetxt(tmp_path / "a.txt", np.c_[SALES % 7, SALES], delimiter=delimiter, header=header)
    assert forecast(tmp_path / "a.txt", forecast="ax", columns="ax") == (["ax"], list(SALES % 7))


def test_a_header_with_more_names_than_there_are_cells(tmp_path):
    np.savetxt(tmp_path / "a.txt", np.c_[SALES % 7, SALES], header="flow rate sales", comments="")
    with pytest.raises(InputError, match="3 names in its header"):
        forecast(tmp_path / "a.txt")


@pytest.mark.parametrize(("mark", "decimal"), [(".", ","), (",", ".")])
def test_thousands_are_not_taken_for_decimals(tmp_path, mark, decimal):
    written = [f"{2 * n:,}".replace(",", mark) for n in SALES]
    path = csv(tmp_path / "a.csv", {"date": MONTHS, "sales": written}, sep=";")
    with pytest.raises(InputError, match=r"row \d+, column 'sales' holds 1.\d\d\d, .*--decimal"):
        forecast(path)
    assert forecast(path, decimal=decimal)[1] == (2 * SALES).tolist()


def test_a_wide_table_is_not_parsed_again_for_each_column(tmp_path, monkeypatch):
    columns = {f"c{n}": 20 + SALES / 1e3 for n in range(40)}
    written = [f"{2 * n:,}".replace(",", ".") for n in SALES]
    path = csv(tmp_path / "a.csv", columns | {"sales": written}, float_format="%.3f")
    parses, parse = [], pd.read_csv
    monkeypatch.setattr(pd, "read_csv", lambda *a, **k: parses.append(1) or parse(*a, **k))
    with pytest.raises(InputError, match="column 'sales' holds"):
        forecast(path)
    assert len(parses) == 2


def test_three_decimals_need_no_option_where_the_file_shows_them(tmp_path):
    path = csv(
        tmp_path / "a.csv", {"ax": SALES / 1e3, "sales": SALES / 1e2}, sep=";", float_format="%.3f"
    )
    np.testing.assert_allclose(forecast(path)[1], SALES / 100, rtol=1e-6)


@pytest.mark.parametrize("first", ["Total", "Gesamt", ""])
@pytest.mark.parametrize("keys", [MONTHS, COUNT, ["Mon", "Tue"] * (ROWS // 2)])
def test_a_row_of_totals_is_named(tmp_path, first, keys):
    path = csv(tmp_path / "a.csv", {"day": keys, "sales": SALES})
    path.write_text(f"{path.read_text()}{first},{SALES.sum()}\n,{SALES.mean()}\n")
    with pytest.raises(InputError, match=f"row {ROWS + 2} .* summary"):
        forecast(path)


@pytest.mark.parametrize("names", [None, ["Mittelwert", "Abweichung"], ["mean", "std"]])
@pytest.mark.parametrize("figures", [["mean", "std"], ["mean"], ["std", "mean"]])
@pytest.mark.parametrize("decimals", [3, 12])
def test_rows_of_means_and_deviations_are_named(tmp_path, names, figures, decimals):
    table = pd.DataFrame(np.random.default_rng(0).normal(5, 2, (ROWS, 3)).round(2))
    table.columns, below = ["ax", "ay", "sales"], table.agg(figures).round(decimals)
    table = pd.concat([table, below.set_axis(table.columns, axis=1)])
    if names:
        table["note"] = [""] * ROWS + names[: len(figures)]
    with pytest.raises(InputError, match=f"row {ROWS + 2} .* summary"):
        forecast(csv(tmp_path / "a.csv", table))


@pytest.mark.parametrize("figures", [["count", "mean", "std", "min", "max"], ["min", "max"]])
def test_other_rows_of_statistics_are_named(tmp_path, figures):
    values = np.random.default_rng(0).normal(5, 2, (ROWS, 3)).round(2)
    table = pd.DataFrame(values, columns=["ax", "ay", "sales"])
    with pytest.raises(InputError, match=f"row {ROWS + 2} .* summary"):
        forecast(csv(tmp_path / "a.csv", pd.concat([table, table.agg(figures)])))


def test_a_last_row_that_happens_to_be_near_the_mean_is_data(tmp_path):
    rng = np.random.default_rng(0)
    at_rest = {name: [*rng.integers(-1, 2, ROWS), 0, 1] for name in ("ax", "ay", "az", "sales")}
    assert len(forecast(csv(tmp_path / "a.csv", at_rest))[1]) == ROWS + 2


def test_an_empty_row_in_a_single_column_is_named(tmp_path):
    lines = ["sales", *map(str, SALES)]
    (tmp_path / "a.csv").write_text("\n\n".join(lines))
    assert forecast(tmp_path / "a.csv")[1] == SALES.tolist()
    lines[40] = ""
    (tmp_path / "a.csv").write_text("\n".join(lines))
    with pytest.raises(InputError, match="row 41 is empty"):
        forecast(tmp_path / "a.csv")


def numbered_columns(path, stem, labels, **options):
    values = np.random.default_rng(0).normal(size=(8, len(labels)))
    return csv(
        path, {"label": labels} | {f"{stem}{n}": v for n, v in enumerate(values, 1)}, **options
    )


def test_numbered_columns_are_channels_or_steps_by_their_names(tmp_path):
    runs, path = np.repeat([0, 1] * 5, 40), tmp_path / "a.csv"
    assert read(numbered_columns(path, "ch", runs)).training.values.shape == (400, 8)
    assert read(numbered_columns(path, "t", runs)).training.values.shape == (3200, 1)
    assert read(numbered_columns(path, "x", [0, 1] * 200)).training.values.shape == (3200, 1)
    for options in ({}, {"header": False}):
        with pytest.raises(InputError, match="--layout rows"):
            read(numbered_columns(path, "x", runs, **options))
        assert read(path, layout="rows").training.values.shape == (400, 8)
        assert read(path, layout="lines").training.values.shape == (3200, 1)


@pytest.mark.parametrize("prefix", ["10:00:{:06.3f} -> ", "[10:00:{:06.3f}] ", "10:00:{:06.3f} > "])
@pytest.mark.parametrize("header", [[], ["ax,ay,az"]])
def test_a_serial_monitors_times_cost_no_channel(tmp_path, prefix, header):
    values = np.random.default_rng(0).normal(size=(ROWS, 3)).round(2)
    lines = [*header, *(",".join(map(str, row)) for row in values)]
    (tmp_path / "a.txt").write_text(
        "\n".join(prefix.format(n / 9) + x for n, x in enumerate(lines))
    )
    data = read(tmp_path / "a.txt", forecast="az" if header else "3", window=4)
    np.testing.assert_allclose(data.training.values, values, atol=1e-6)


@pytest.mark.parametrize("spelling", ["ax:{}", "{} mV"])
def test_numbers_mixed_with_text_are_not_passed_over(tmp_path, spelling):
    path = csv(tmp_path / "a.csv", {"ax": map(spelling.format, SALES / 10), "sales": SALES})
    with pytest.raises(InputError, match=r"column 'ax' holds .* mixed with text"):
        forecast(path)


def recordings(root, labels=("sit", "walk"), rows=100, suffix=".csv"):
    rng = np.random.default_rng(0)
    for label in labels:
        for person in range(6):
            csv(root / label / f"p{person}{suffix}", {"ax": rng.normal(size=rows)})
    return root


def test_every_file_is_read_or_named(tmp_path, capsys):
    root = recordings(recordings(tmp_path / "data"), ["run"], suffix=".txt")
    (root / "jump").symlink_to(recordings(tmp_path / "elsewhere", ["jump"]) / "jump")
    (root / "sit" / "loop").symlink_to(root)
    (root / "sit" / "notes.txt").write_text("The strap slipped.")
    (root / "swim").mkdir()
    (root / "swim" / "p0.xlsx").write_bytes(b"PK")
    assert read(root).training.labels == ["jump", "run", "sit", "walk"]
    said = capsys.readouterr().err
    assert "2,400 rows" in said and "in 24 files" in said
    assert "sit/notes.txt, swim/p0.xlsx" in said and "left out: swim" in said


def test_labels_are_text(tmp_path):
    for labels in (["1.1", "1.10", "007"], ["7", "007", "1.0", "1.5"]):
        path = csv(tmp_path / "a.csv", {"ax": SALES, "label": np.resize(labels, ROWS)})
        assert set(read(path, window=4).training.labels) == set(labels)
    assert numbered(["007", "1.50"], ["1.5", "7"], "")[1].tolist() == [1, 0]  # as once saved


@pytest.mark.parametrize("values", [SALES, SALES / 7])
def test_measurements_are_not_labels(tmp_path, values):
    with pytest.raises(InputError, match="measurements, not labels"):
        read(csv(tmp_path / "a.csv", {"ax": SALES % 5, "load": values}), label="load", window=4)


@pytest.mark.parametrize(("rows", "window"), [(300, 64), (300, None), (100, None)])
def test_one_short_recording_is_named_and_changes_nothing_else(tmp_path, capsys, rows, window):
    clean = read(recordings(tmp_path, rows=rows), window=window)
    csv(tmp_path / "sit" / "cut.csv", {"ax": SALES[:40]})
    data = read(tmp_path, window=window)
    assert replace(data.recipe, ranges=clean.recipe.ranges) == clean.recipe
    assert len(data.training) == len(clean.training)
    assert "sit/cut.csv (40)" in capsys.readouterr().err


def test_train_tells_how_it_read_the_data(tmp_path, capsys):
    path = csv(tmp_path / "a.csv", {"date": MONTHS, "shop": "A", "sales": SALES}, newest_first=True)
    path.write_text("Sales\n" + path.read_text().replace("\n2015-01", "\n\n2015-01"))
    forecast(path)
    assert capsys.readouterr().err.splitlines()[:9] == [
        f"Read 96 rows from {path}.",
        "  column  role             usual range  why",
        "  date    clock                         dates",
        "  shop    left out                      the same in every row",
        "  sales   input, forecast  104 to 885   as --forecast says",
        "  Recordings: 1 of 96 rows.",
        "  Order: newest row first, by 'date'.",
        "  Rate: a row every 30.4 days.",
        "  Also left out: lines above the data (1), empty rows (1).",
    ]


def test_a_network_past_exports_limit_is_refused_before_the_data_is_read(tmp_path):
    with pytest.raises(InputError, match=r"would have .* weights"):
        edgernn.train(tmp_path, cell="lstm", units=1024, layers=4)
