"""From a command's parameters to the public function of its name, and from a report to text."""

import json
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

import edgernn
from edgernn.formats.record import Record

Report = TypeVar("Report", bound=Record)


def call(name: str, parameters: dict[str, Any], describe: Callable[[Report], str]) -> Report:
    """An option that was not given is left out, so each default stands once, in the function."""
    given = {key: value for key, value in parameters.items() if value is not None}
    as_json = given.pop("as_json")
    try:
        report: Report = getattr(edgernn, name)(**given)
    except edgernn.CheckError as error:
        if error.report is not None:
            _show(error.report, as_json, describe)
        raise
    _show(report, as_json, describe)
    return report


def _show(report: Report, as_json: bool, describe: Callable[[Report], str]) -> None:
    text = json.dumps(report, default=lambda array: array.tolist()) if as_json else describe(report)
    if text:
        print(text)


def table(rows: Iterable[Sequence[object]]) -> str:
    """Aligned columns: those of text to the left, and those of figures to the right."""
    cells = [[_cell(value) for value in row] for row in rows]
    columns = list(zip(*cells, strict=True))
    widths = [max(map(len, column)) for column in columns]
    figures = [all(cell[:1] in "-0123456789" for cell in column[1:]) for column in columns]
    return "\n".join(
        "  ".join(
            cell.rjust(width) if right and index else cell.ljust(width)
            for index, (cell, width, right) in enumerate(zip(row, widths, figures, strict=True))
        ).rstrip()
        for row in cells
    )


def score(metric: str, value: float) -> str:
    return f"{value:.2%}" if metric == "accuracy" else f"{value:.4g}"


def kilobytes(count: int) -> str:
    return f"{count / 1024:.1f} KB"


def _cell(value: object) -> str:
    return "-" if value is None else f"{value:,}" if isinstance(value, int) else str(value)
