"""A result may overwrite an input only where the routine has done with it."""

import pytest

from firmware_export.allocate import JointUse, allocate
from firmware_export.plan import Array, Index, Slice

X, Y = Array("x", "work"), Array("y", "work")


@pytest.mark.parametrize(
    ("x_size", "sweeps", "is_shared"),
    [(8, True, True), (8, False, False), (1, True, False)],
    ids=["element by element", "in any order", "one element read for all"],
)
def test_only_a_call_that_sweeps_its_input_works_in_place(x_size, sweeps, is_shared):
    moments = [
        JointUse([Slice(X, Index(0), x_size, is_written=True)]),
        JointUse([Slice(X, Index(0), x_size), Slice(Y, Index(0), 8, is_written=True)], sweeps),
        JointUse([Slice(Y, Index(0), 8)]),
    ]
    offsets, _ = allocate(moments, "work")
    assert (offsets[X] < offsets[Y] + 8 and offsets[Y] < offsets[X] + x_size) == is_shared
