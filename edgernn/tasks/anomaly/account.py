"""Tell the user what an alarm has learnt, and so what it can and cannot find."""

import numpy as np

from edgernn.formats.alarm_notes import Sensor, SpectraNote
from edgernn.formats.recipe import Recipe
from edgernn.messages import listed, note
from edgernn.tasks.anomaly.fitting import MOST_RELATED_COLUMNS, LinearFit

MOST_LINES = 12


def tell(
    recipe: Recipe, fit: LinearFit, sensors: list[Sensor], spectra: SpectraNote | None
) -> None:
    names, lags = recipe.input_names, fit.predictor.lags
    if spectra:
        reach = ""
        if recipe.rate:
            reach = f" from {recipe.rate * spectra.edges[0] / spectra.points:.3g} Hz"
            reach += f" to {recipe.rate / 2:,.0f} Hz"
        note(
            f"This is a fast signal, so the alarm watches each column's spectrum: "
            f"{spectra.spectra.band_count} bands{reach}, in frames of {spectra.points} rows, one "
            f"every {spectra.hop}. Each band is predicted from its last {lags} frames."
        )
        if not spectra.is_audio:
            note("To watch the rows themselves, give --watch rows.")
    else:
        note(f"Each column is predicted from its last {lags} rows.")
        _tell_relations(names, fit)
        drifts = np.flatnonzero(fit.of_each_column(fit.predictor.drifts))
        if len(drifts):
            limits = [f"{names[n]} ({sensors[n].low:g} to {sensors[n].high:g})" for n in drifts]
            note(f"These may drift, within limits: {listed(limits, MOST_LINES)}.")
    resting = [name for name, sensor in zip(names, sensors, strict=True) if not sensor.frozen_rows]
    if resting:
        note(f"These may rest at one value, and never count as frozen: {listed(resting)}.")
    pairs = zip(names, sensors, strict=True)
    if rests := [f"{name} at {sensor.rest:g}" for name, sensor in pairs if sensor.rest is not None]:
        note(f"These may stay for any time, and are not frozen then: {listed(rests)}.")


def _tell_relations(names: list[str], fit: LinearFit) -> None:
    if len(names) > MOST_RELATED_COLUMNS:
        note(f"Relations are watched among at most {MOST_RELATED_COLUMNS} columns; see --columns.")
    if fit.kernel is None:
        return
    reads = fit.kernel[..., 1::2].any(axis=0).T & ~np.eye(len(names), dtype=bool)
    relations = [
        f"{name} with {' and '.join(names[n] for n in np.flatnonzero(partners))}"
        for name, partners in zip(names, reads, strict=True)
        if partners.any()
    ]
    if relations:
        note(f"These must go on agreeing: {listed(relations, MOST_LINES, '; ')}.")
