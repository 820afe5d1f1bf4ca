"""What a front end or a back end adds to a network's C."""

from dataclasses import dataclass, field
from typing import Protocol

from firmware_export.kernels.kernel import Kernel


@dataclass(frozen=True)
class Work:
    """What a part does for one step, or in one call."""

    instructions: float = 0  # beside the network's
    network_steps: float = 0
    outputs: float = 0  # how many of those steps also compute the output


@dataclass(frozen=True, kw_only=True)
class PartCost:
    """On the cores of one kernel."""

    code_bytes: int = 0
    state_bytes: int = 0  # that it adds to NAME_spotter
    more_states: int = 0  # of the network, beyond the first
    stack_bytes: int = 0  # that it holds while the network runs
    network_stack_bytes: int = 0  # that it holds on top of that, and only then
    passing_stack_bytes: int = 0  # that it takes on top of that, but gives back first
    mean_step: Work = Work()
    worst_call: Work = Work()


@dataclass(frozen=True)
class PartCode:
    """Runtime headers are named without `edgernn_` and `.h`."""

    template: str  # with the macros that templates/spotter.*.jinja call
    headers: tuple[str, ...] = ()  # that NAME.c includes
    inner_headers: tuple[str, ...] = ()  # that those include
    generated: dict[str, str] = field(default_factory=dict)  # further files' templates, by path
    tables: tuple[str, ...] = ()  # that the self-test checks, as EDGERNN_table_IS_INTACT
    values: dict[str, object] = field(default_factory=dict)  # further variables of the templates


class Part(Protocol):
    @property
    def code(self) -> PartCode: ...

    def cost(self, kernel: Kernel) -> PartCost: ...
