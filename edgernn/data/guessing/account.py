"""Tell the user how the data is read."""

from collections import Counter
from itertools import groupby

from edgernn.data.files import Files
from edgernn.data.reading import rates
from edgernn.data.reading.recordings import Recordings
from edgernn.data.reading.tracks import AS_WRITTEN, TURNED_ROUND, tracks_of
from edgernn.formats.recipe import NEWEST_FIRST, Recipe
from edgernn.messages import listed, note

MOST_LINES = 30  # of the table; with more columns, neighbours of one role share a line


def tell_recipe(files: Files, recipe: Recipe, recordings: Recordings) -> None:
    """All that was guessed about the training data."""
    note(_headline(files))
    lines = [("column", "role", "usual range", "why"), *_column_lines(recipe)]
    widths = [max(len(line[place]) for line in lines) for place in range(3)]
    for *cells, why in lines:
        note("  " + "  ".join([*map(str.ljust, cells, widths), why]))
    facts = {
        "Split": _split(recipe),
        "Labels": "from the names of the files or folders" if recipe.classes else "",
        "Recordings": _recordings(files, recipe, recordings),
        "Order": _order(files, recipe),
        "Rate": _rate(recipe),
        "Also left out": _left_out(files),
    }
    for subject, fact in facts.items():
        if fact:
            note(f"  {subject}: {fact}.")


def tell_later_files(files: Files, recipe: Recipe) -> None:
    """Only what is particular to these files."""
    if not files.tables:
        return
    note(_headline(files))
    order = _order(files, recipe)
    if order and not order.startswith(AS_WRITTEN):
        note(f"  Order: {order}.")
    if left_out := _left_out(files):
        note(f"  Left out: {left_out}.")


def _headline(files: Files) -> str:
    if not files.tables:
        return f"Read {len(files.arrays['x']):,} sequences from {files.path}."
    rows, count = sum(map(len, files.tables)), len(files.tables)
    return f"Read {rows:,} rows from {files.path}" + (
        f", in {count:,} files." if count > 1 else "."
    )


def _column_lines(recipe: Recipe) -> list[tuple[str, str, str, str]]:
    ranges = listed([str(usual) for usual in recipe.ranges], 3)
    if recipe.layout == "arrays":
        return [
            ("x", "input", ranges, recipe.reasons["x"]),
            ("y", "answer", "", recipe.reasons["y"]),
        ]
    by_name = dict(zip(recipe.columns, map(str, recipe.ranges), strict=False))
    lines = [
        (name, _role(name, recipe, is_input=name in by_name), by_name.get(name, ""), why)
        for name, why in recipe.reasons.items()
    ]
    if recipe.layout == "lines":
        why = "each line is one sequence"
        why += f", of {recipe.channels} channels in turn" if recipe.channels > 1 else ""
        if recipe.has_line_numbers:
            place = "2" if recipe.target and not recipe.label_is_last else "1"
            lines.append((place, "left out", "", "numbers the lines"))
        return [*lines, ("the rest" if lines else "all", "input", ranges, why)]
    if len(lines) <= MOST_LINES:
        return lines
    merged: list[tuple[str, str, str, str]] = []
    for (role, why), group in groupby(lines, key=lambda line: (line[1], line[3])):
        run = list(group)
        merged += run if len(run) < 4 else [(f"{run[0][0]} to {run[-1][0]}", role, "", why)]
    return merged


def _role(name: str, recipe: Recipe, is_input: bool) -> str:
    roles = {
        "input": is_input,
        "forecast": name == recipe.target and recipe.horizon > 0,
        "label": name == recipe.target and not recipe.horizon,
        "estimate": name in recipe.outputs and not recipe.remaining,
        "group": name in recipe.key_columns,
        "clock": name in recipe.clock,
    }
    return ", ".join(role for role, has in roles.items() if has) or "left out"


def _split(recipe: Recipe) -> str:
    uses = {
        "validation": "the data has a validation part of its own",
        "test": "the test part is left for `evaluate`",
    }
    return ", and ".join(use for part, use in uses.items() if part in recipe.split)


def _recordings(files: Files, recipe: Recipe, recordings: Recordings) -> str:
    lengths = recordings.sequences.lengths + recipe.horizon
    shortest, longest = int(lengths.min()), int(lengths.max())
    size = f"{longest:,}" if shortest == longest else f"{shortest:,} to {longest:,}"
    text = f"{len(lengths):,} of {size} {'rows' if recipe.columns else 'steps'}"
    if recipe.group:
        text += f", in {len(set(recordings.groups)):,} groups"
    if recipe.recording_rows or "empty lines" in recipe.cuts:
        return f"{text}, end to end"
    tracks = max(len(files.tables), len(set(recordings.series)))
    if recipe.cuts and not recipe.trials and len(lengths) > tracks:
        return f"{text}, cut where the clock jumps"
    return text


def _order(files: Files, recipe: Recipe) -> str:
    if recipe.layout in ("lines", "arrays"):
        return ""
    if recipe.order:
        return f"{TURNED_ROUND if recipe.order == NEWEST_FIRST else AS_WRITTEN}, as --order says"
    if not recipe.clock:
        return f"{AS_WRITTEN}, as no column tells the time (if not, give --order {NEWEST_FIRST})"
    counts = Counter(track.arrangement for t in files.tables for track in tracks_of(t, recipe))
    by = f"by {' and '.join(map(repr, recipe.clock))}"
    if len(counts) == 1:
        return f"{next(iter(counts))}, {by}"
    kinds = sorted(counts, key=lambda kind: kind == AS_WRITTEN)
    return f"{', '.join(f'{kind} in {counts[kind]:,}' for kind in kinds)}, {by}"


def _rate(recipe: Recipe) -> str:
    if recipe.rate:
        return rates.described(recipe.rate)
    if recipe.step:
        return f"a row every {recipe.step:g} of {recipe.clock[0]!r}; --rate states it in Hz"
    return "" if recipe.tokens else "not known; --rate states it"


def _left_out(files: Files) -> str:
    counts = Counter[str]()
    for table in files.tables:
        counts.update(table.left_out)
    return ", ".join(f"{what} ({count:,})" for what, count in counts.items() if count)
