"""The limits that a build must stay within."""

import math
from dataclasses import dataclass, fields
from numbers import Real

from edgernn.errors import InputError


@dataclass(frozen=True)
class Budget:
    """A limit of None is no limit."""

    flash: float | None = None  # KB of 1,024 bytes
    ram: float | None = None
    instructions: float | None = None  # for the mean step, and for the worst call

    def __post_init__(self) -> None:
        for name in (limit.name for limit in fields(self)):
            limit = getattr(self, name)
            if limit is not None and not (isinstance(limit, Real) and 0 < float(limit) < math.inf):
                raise InputError(f"--max-{name} must be a number above 0, not {limit!r}.")

    def memory_excesses(self, flash_bytes: int, ram_bytes: int) -> list[str]:
        """A sentence for each limit that is exceeded."""
        uses = [("flash", flash_bytes, self.flash), ("RAM", ram_bytes, self.ram)]
        return [
            f"It takes {used:,} bytes of {memory}, and --max-{memory.lower()} {limit:g} allows "
            f"{math.floor(1024 * limit):,}."
            for memory, used, limit in uses
            if limit is not None and used > 1024 * limit
        ]

    def instruction_excesses(self, mean_step: int, worst_call: int, core: str) -> list[str]:
        most = max(mean_step, worst_call)
        if self.instructions is None or most <= self.instructions:
            return []
        what = "its worst call" if worst_call > mean_step else "a step"
        return [
            f"On {core}, {what} takes {most:,} instructions, and --max-instructions is "
            f"{math.floor(self.instructions):,}."
        ]
