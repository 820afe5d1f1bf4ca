"""From an integer graph to a plan. Every decision about cost is made in this package."""

from edgernn.graph.model import IntegerModel
from firmware_export.lower.chain import lower_chain
from firmware_export.lower.steps import lower_step, state_members
from firmware_export.lower.symbols import Symbols
from firmware_export.numbers import numbers_of
from firmware_export.plan import Plan


def make_plan(model: IntegerModel) -> Plan:
    graph, symbols = model.graph, Symbols(numbers_of(model) if model.is_updatable else ())
    state = state_members(graph, symbols)
    is_narrow = graph.streams and model.io == "int8"  # stages of a chain pass int16
    steps = tuple(
        lower_step(f"stage{index}", stage, state, symbols, is_narrow)
        for index, stage in enumerate(graph.stages)
    )
    passes, scratch_size = ((), 0) if graph.streams else lower_chain(model, steps, symbols)
    return Plan(
        steps,
        passes,
        state,
        scratch_size,
        symbols.structs,
        symbols.matrices,
        symbols.filters,
        symbols.tables,
        symbols.members,
    )
