"""Check that a new model differs from an export only in what an update can change."""

import math
from collections.abc import Callable, Sequence
from dataclasses import fields, is_dataclass
from itertools import zip_longest
from typing import Any

import numpy as np

from edgernn.data.guessing.ranges import are_apart, in_other_units
from edgernn.errors import InputError
from edgernn.formats.export_folder import Export
from edgernn.formats.notes import Notes
from edgernn.formats.recipe import Recipe
from edgernn.graph.cells.gru import IntegerGru
from edgernn.graph.cells.lstm import IntegerLstm
from edgernn.graph.floating import Affine
from edgernn.graph.integer import Activation
from edgernn.graph.model import FloatGraph, IntegerModel
from edgernn.graph.structure import Node, Port
from edgernn.messages import listed
from edgernn.quantizer.decisions import Misfit
from firmware_export.blob import Blob, read_model, stored_elements
from firmware_export.kernels import PORTABLE
from firmware_export.numbers import numbers_of

RATE_TOLERANCE = 0.02  # a rate is measured from the data's clock, so it is never quite the same
USERS_NAMES = ("layer", "buffer")  # fields that change nothing that is computed


def check_same_task(export: Export, notes: Notes) -> None:
    """The firmware holds the names, and feeds the model as the export was trained."""
    old, new = _task(export.notes), _task(notes)
    for what in (what for what in old if old[what] != new[what]):
        raise _other_shape(f"The export has {what} {old[what]}, and it has {new[what]}")
    if export.notes.table and notes.table:
        _check_same_pace(export.notes.table, notes.table)
    if export.notes.normal:
        _check_same_alarm(export.notes, notes)


def _check_same_alarm(old: Notes, new: Notes) -> None:
    """Training settles these by the data, so the cure is to give it the export's."""
    if (old.sensors is None) != (new.sensors is None):
        raise InputError(
            f"{'The export' if old.sensors is None else 'The new model'} is from before alarms "
            "checked their sensors, so nothing was written. Train with this edgernn, and ship new "
            "firmware from `edgernn export --updatable`."
        )
    ours, theirs = _alarm_options(old), _alarm_options(new)
    if ours != theirs:
        options = " ".join(f"--{name} {ours[name]}" for name in ours if ours[name] != theirs[name])
        raise _other_shape(f"Its data led to another kind of alarm, so it needs `train {options}`")
    is_fed_counts = old.column_spectra and old.column_spectra.takes_counts
    if is_fed_counts and new.column_spectra and not new.column_spectra.takes_counts:
        raise _other_shape("The export takes a sensor's counts, and its data has other numbers")


def _alarm_options(notes: Notes) -> dict[str, Any]:
    assert notes.normal
    watch = "spectra" if notes.column_spectra else "rows"
    return {"watch": watch, "lags": notes.normal.lags, "predictor": notes.normal.predictor}


def _check_same_pace(old: Recipe, new: Recipe) -> None:
    if old.rate and new.rate:
        if not math.isclose(old.rate, new.rate, rel_tol=RATE_TOLERANCE):
            raise _other_shape(f"The export takes {old.rate:g} rows a second, and it {new.rate:g}")
    elif old.rate:
        raise _other_shape(
            f"The export takes {old.rate:g} rows a second, and its rate is not known. If its data "
            f"has that rate, say so with `train --rate {old.rate:g}`"
        )
    elif old.step and new.step and not math.isclose(old.step, new.step, rel_tol=RATE_TOLERANCE):
        raise _other_shape(
            f"The export's clock went on by {old.step:g} in each row, and its by {new.step:g}"
        )


def check_same_units(export: Export, notes: Notes) -> None:
    """Firmware goes on giving the units that the export was trained on."""
    old, new = export.notes.table, notes.table
    if not (old and new and len(old.ranges) == len(new.ranges)):
        return
    apart = [n for n, usual in enumerate(old.ranges) if are_apart(usual, new.ranges[n])]
    changes = [
        f"{old.input_names[n]} has {new.ranges[n]}, and had {old.ranges[n]}"
        for n in sorted({*apart, *in_other_units(old.ranges, new.ranges)})
    ]
    if changes:
        raise InputError(
            "The new model seems to take other units than the firmware gives, so nothing was "
            f"written. In training, {listed(changes, 6, '; ')}. Train it on data in the export's "
            "units. If only the machine differs, give --same-units."
        )


def check_same_layers(export: Export, graph: FloatGraph) -> None:
    old = export.float_graph
    _check_ports("input", old.inputs, graph.inputs)
    for ours, theirs in zip_longest(old.nodes, graph.nodes):
        if _outline(ours, np.shape) != _outline(theirs, np.shape):
            described = _described(ours), _described(theirs)
            wiring = ", but with other inputs or options" if described[0] == described[1] else ""
            cause = f"Where the export has {described[0]}, it has {described[1]}{wiring}"
            if isinstance(theirs, Affine) and not isinstance(ours, Affine):
                cause += ". An export leaves out a scale of 1, as an untrained normalization has"
            raise _other_shape(cause)
    _check_ports("output", old.outputs, graph.outputs)
    stages = [[(s.feeds, s.results) for s in each.stages] for each in (old, graph)]
    if _outline(stages[0], np.shape) != _outline(stages[1], np.shape):
        raise _other_shape("Its layers take or give other time steps")


def check_same_window(export: Export, window: int) -> None:
    """Firmware resets the model where the export said to."""
    if window and window != export.manifest.window:
        old = (
            f"every {export.manifest.window} frames" if export.manifest.window else "at no set time"
        )
        raise _other_shape(f"It needs a reset every {window} frames, and the export {old}")


def check_same_numbers(built_in: IntegerModel, model: IntegerModel) -> None:
    """Whether each number of the new model has a place in the firmware's struct."""
    old, new = (
        {n.key: (n, (n.limits, stored_elements(n, PORTABLE).shape)) for n in numbers_of(each)}
        for each in (built_in, model)
    )
    for key, (number, _) in (old | new).items():
        if key not in old or key not in new or old[key][1] != new[key][1]:
            raise Misfit(number.layer, f"another {number.role.replace('_', ' ')}")


def check_same_code(built_in: IntegerModel, model: IntegerModel, blob: Blob) -> None:
    """The export's code with the blob's numbers must be the new model, in every detail."""
    updated = read_model(blob, built_in)
    for ours, theirs in zip_longest(updated.graph.nodes, model.graph.nodes):
        if _outline(ours, np.ndarray.tolist) != _outline(theirs, np.ndarray.tolist):
            raise Misfit((theirs or ours).layer, "other arithmetic")
    old, new = (
        [
            each.spotter,
            each.row_spotter,
            each.audio,
            [(stage.feeds, stage.results) for stage in each.graph.stages],
            [each.encodings[port.name] for port in each.graph.inputs + each.graph.outputs],
        ]
        for each in (updated, model)
    )
    if _outline(old, np.ndarray.tolist) != _outline(new, np.ndarray.tolist):
        raise _other_shape("Its inputs, outputs or events are timed or stored in another way")


def _task(notes: Notes) -> dict[str, Any]:
    table = notes.table
    return {
        "the labels": list(notes.labels),
        "the front end": notes.audio or notes.front_end,
        "the job": "of an alarm" if notes.normal else "of a plain model",
        "the columns": list(table.columns) if table else [],
        "the estimates": list(table.outputs) if table else [],
        "the horizon": table.horizon if table else 0,
        "the forecast of": table.target if table and table.horizon else None,
        "the cap on remaining life": table.remaining if table else None,
    }


def _check_ports(side: str, old: Sequence[Port], new: Sequence[Port]) -> None:
    """They go by their order, since a framework may number their names anew."""
    old_names, new_names = ([port.name for port in ports] for ports in (old, new))
    if len(old) != len(new) or (old_names != new_names and set(old_names) == set(new_names)):
        raise _other_shape(f"The export has the {side}s {old_names}, and it has {new_names}")
    for ours, theirs in zip(old, new, strict=True):
        for field in (field.name for field in fields(Port) if field.name != "name"):
            if (wanted := getattr(ours, field)) != (found := getattr(theirs, field)):
                what = field.replace("_", " ")
                raise _other_shape(
                    f"Its {side} {theirs.name!r} has the {what} {found}, and the export's {wanted}"
                )


def _outline(item: Any, of_array: Callable[[np.ndarray], Any]) -> Any:
    """What the C of a node depends on, in a form that compares. Real numbers are left out."""
    if isinstance(item, np.ndarray):
        return of_array(item)
    if isinstance(item, Activation):  # its bits count only through the shifts that they make
        slope = item.slope and (item.slope, item.slope_shift)
        return item.function, item.input_shift, item.output_shift, slope
    if is_dataclass(item):
        values = {f.name: getattr(item, f.name) for f in fields(item) if f.name not in USERS_NAMES}
        if isinstance(item, IntegerGru | IntegerLstm):
            values["gate_bits"] = item.gate.output_bits
        if isinstance(item, IntegerLstm):
            values["bits"] = item.write_shift, item.output_shift
        return type(item), _outline(list(values.values()), of_array)
    if isinstance(item, tuple | list):
        return [_outline(part, of_array) for part in item]
    return None if isinstance(item, float) else item


def _described(node: Node | None) -> str:
    """As in: the layer 'memory' (Gru, tanh, 8 values, weights of 3 x 8 x 5)"""
    if node is None:
        return "nothing more"
    facts = [type(node).__name__.removeprefix("Float"), vars(node).get("function")]
    facts.append(f"{node.size} values")
    if (weights := vars(node).get("weights", vars(node).get("table"))) is not None:
        facts.append(f"weights of {' x '.join(map(str, weights.shape))}")
    return f"the layer {node.layer!r} ({', '.join(filter(None, facts))})"


def _other_shape(cause: str) -> InputError:
    return InputError(
        f"The new model has another shape, so nothing was written. {cause}. Train it as the "
        "export's model was trained, or ship new firmware from `edgernn export --updatable`."
    )
