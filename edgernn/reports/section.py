"""A task's own part of the report page."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Section:
    title: str
    template: str  # its path within edgernn. It sees `scores`, and the macros of the page
    charts: dict[str, Figure] = field(default_factory=dict)
