"""The one look of the benchmarks' tables."""

from rich import box
from rich.table import Column, Table


def table_of(title: str, names: tuple[str, ...], figures: tuple[str, ...]) -> Table:
    columns = (Column(heading, justify="right") for heading in figures)
    return Table(*names, *columns, title=title, title_justify="left", box=box.MARKDOWN)
