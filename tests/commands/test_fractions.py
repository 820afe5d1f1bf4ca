"""A model of counts rounds its input, and so refuses fractions where that would show."""

from functools import partial

import numpy as np
import pytest

import edgernn
from edgernn.formats.recipe import Recipe, UsualRange
from tests.hardware.models import STEPS, export_model


@pytest.mark.parametrize(("command", "shape"), [("run", (1, STEPS, 2)), ("spot", (STEPS, 2))])
def test_fractions_are_refused_only_in_a_narrow_column(command, shape, tmp_path, monkeypatch):
    ranges = [UsualRange(low=0, high=high, is_whole=True) for high in (4000, 5)]
    monkeypatch.setattr("tests.hardware.models.Recipe", partial(Recipe, ranges=ranges))
    export = export_model(
        tmp_path / "net", labels=["a", "b"], rows="carried", counts=["speed", "gear"]
    )
    call = partial(getattr(edgernn, command), export)
    call(np.full(shape, [100.4, 2]))
    with pytest.raises(edgernn.InputError, match="gear has fractions"):
        call(np.full(shape, [100, 2.4]))
