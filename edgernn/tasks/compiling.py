"""From a checked float graph to the integer model, with what its task adds on the device."""

from dataclasses import replace

import numpy as np

from edgernn.errors import CheckError, InputError
from edgernn.exporter.contents import Compiled
from edgernn.exporter.options import Options
from edgernn.formats.front_end import DENOISER
from edgernn.formats.notes import Notes
from edgernn.graph import speech_bands
from edgernn.graph.front_ends import FEATURE_BITS
from edgernn.graph.model import FloatGraph, IntegerModel
from edgernn.graph.row_spotter import AVERAGE_LAYER
from edgernn.graph.spotter import Gate
from edgernn.importers.checks.checked import CheckedModel
from edgernn.importers.source import Source
from edgernn.messages import note
from edgernn.quantizer import counts
from edgernn.quantizer.accuracy import Demands, assess, warn_of_idle_outputs
from edgernn.quantizer.calibration_data import CalibrationData
from edgernn.quantizer.equalize import equalized
from edgernn.quantizer.samples import exported_samples
from edgernn.quantizer.search import quantize
from edgernn.signal.detector import make_spotter
from edgernn.signal.row_events import make_row_spotter
from edgernn.tasks.anomaly.compiling import with_alarm, with_room_for_faults
from edgernn.tasks.front_ends.binding import audio_for
from edgernn.tasks.front_ends.calibration import fixed_features
from edgernn.tasks.front_ends.masks import find_mask
from firmware_export.interface import Conversion, Usage, input_slots

UPDATABLE_LIMIT = "--updatable leaves out what would suit only these weights, so try without it."
UPDATES_LIMIT = "An update has only the precisions of its export, so a new export may come closer."


def compile_model(
    checked: CheckedModel,
    notes: Notes,
    options: Options,
    is_self_calibrated: bool,
    built_in: IntegerModel | None = None,
) -> tuple[Compiled, list[str]]:
    """The integer model with all that is known of it, and the layers that were refined.

    `built_in` is an updatable export's model, if this one is to be an update of it.
    """
    source, graph, data = checked.source, checked.graph, checked.data
    if is_self_calibrated and notes.output_range:
        data = replace(data, output_ranges={graph.outputs[0].name: np.array(notes.output_range)})
    if notes.averaged_rows:
        data = replace(data, restarted_layer=AVERAGE_LAYER)
    if notes.audio == DENOISER:  # no sound may be beyond its input
        data = replace(data, extremes={graph.inputs[0].name: speech_bands.EXTREMES})
    if notes.audio and notes.audio.gives:
        data = replace(data, is_heard=True)
    data = with_room_for_faults(data, notes, options.io)
    is_spotter = notes.front_end is not None
    graph = equalized(graph) if is_spotter else graph
    input_grid = 2.0**-FEATURE_BITS if is_spotter else 0
    if options.io == "int16" and not (is_spotter or notes.audio):
        if is_self_calibrated and notes.takes_counts:
            data = counts.as_counts(data)
        if _takes_counts(graph, data, notes, built_in):
            input_grid = counts.COUNTS
    earlier = built_in.decisions if built_in else None
    quantized = quantize(
        graph, data, options.io, input_grid, is_spotter, options.updatable, earlier
    )
    if not is_self_calibrated:  # stand-ins hold no keyword and no fault, and are not meant to
        warn_of_idle_outputs(graph, quantized.typical)

    usage, is_endless = _usage(source, graph, notes), _is_endless(source, graph, notes)
    fixed = fixed_features(notes.audio) if notes.audio else []
    demands = Demands(options.tolerance / 100, usage.runs_on, is_endless, usage.columns, fixed)
    try:
        quantized, findings = assess(quantized, demands)
    except CheckError as error:
        if not options.updatable:
            raise
        raise CheckError(f"{error} {UPDATES_LIMIT if built_in else UPDATABLE_LIMIT}") from error
    findings = replace(findings, checked_against=checked.checked_against)
    if (findings.distance_on_stream or 0) > demands.tolerance:
        usage = replace(usage, window=graph.length, runs_on=False)  # so its C says when to reset

    model = quantized.model
    if notes.front_end:
        gate = Gate() if options.gate else None
        model = replace(model, spotter=make_spotter(model, notes.front_end, notes.thresholds, gate))
    model = replace(model, row_spotter=make_row_spotter(model, notes))
    if mask := find_mask(graph, notes.audio, options.io):
        note("The model's spectrum is its input times a mask, so the network ends at that mask.")
        graph, model = mask.as_output(graph), mask.as_integer_output(model)
    if notes.audio:
        model = replace(model, audio=audio_for(model, notes.audio, mask.kind if mask else None))
    if notes.normal:
        model = with_alarm(model, notes, built_in)
    carries_state = source.is_never_reset
    samples = exported_samples(graph, data, notes.thresholds)
    entry = options.entry(has_calibration=not is_self_calibrated)
    compiled = Compiled(model, graph, samples, notes, usage, findings, entry, carries_state)
    return compiled, quantized.refined_layers


def _takes_counts(
    graph: FloatGraph, data: CalibrationData, notes: Notes, built_in: IntegerModel | None
) -> bool:
    """An update does as its export does, since firmware may feed it counts with no conversion."""
    if built_in is None:
        return counts.calibrates_counts(graph, data, bool(notes.takes_counts))
    slots = input_slots(built_in.graph)
    if not all(Conversion(slot, built_in.encodings[slot.port.name]).is_identity for slot in slots):
        return False
    if not counts.calibrates_counts(graph, data, was_trained_so=True):
        raise InputError(
            "The export takes a sensor's counts as they are, but the new model's data is not whole "
            "numbers that fit int16. Train and calibrate it on such counts."
        )
    return True


def _is_endless(source: Source, graph: FloatGraph, notes: Notes) -> bool:
    """Whether firmware will run the model with no reset."""
    takes_calls = source.is_never_reset or (graph.stateful and graph.length == 1)
    was_trained_so = bool(notes.table and notes.table.carry_state)
    if notes.audio:
        return not notes.audio.samples and (takes_calls or graph.answers_every_step)
    return takes_calls or was_trained_so or bool(notes.front_end or notes.normal)


def _usage(source: Source, graph: FloatGraph, notes: Notes) -> Usage:
    table, shapes = notes.table, source.input_shapes.values()
    is_endless = _is_endless(source, graph, notes)
    has_length = bool(table) or graph.fixed_length or any(shape and shape[0] for shape in shapes)
    return Usage(
        window=graph.length if has_length and not is_endless else 0,
        runs_on=graph.streams and (is_endless or (graph.answers_every_step and not has_length)),
        streams=source.batch_size if graph.stateful else 1,
        columns=(table.input_names if notes.normal else table.columns) if table else (),
        estimates=table.outputs if table else (),
        rate=table.rate if table else None,
        ranges=list(map(str, table.ranges)) if table else (),
        peaks=[None if r.is_whole else max(-r.low, r.high) for r in table.ranges] if table else (),
    )
