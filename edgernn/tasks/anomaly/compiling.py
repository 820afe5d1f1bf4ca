"""What `export` adds for an alarm: room for faults in the calibration, and the device's numbers."""

from dataclasses import replace

import numpy as np

from edgernn.engines.encoding import encode, encode_readings, missing_mark, row_encoding
from edgernn.errors import InputError
from edgernn.formats.notes import Notes
from edgernn.graph.alarm import DEVIATION_ONE, HIGHEST_SCORE, RELATION_LAYER, Alarm
from edgernn.graph.model import IntegerModel
from edgernn.quantizer.calibration_data import CalibrationData
from edgernn.quantizer.formats import HEADROOM, INT16_MAX

UINT16_MAX = 65535
# Of the way to a sensor's limits, that calibration goes. The quantizer's headroom covers the rest.
CALIBRATED_SHARE = 1.2 / HEADROOM


def with_room_for_faults(data: CalibrationData, notes: Notes, io: str) -> CalibrationData:
    """The input must reach each sensor's limits, whatever --calibration holds.

    A remainder is a small difference of large values, so its weights get every precision.
    """
    if notes.sensors is None:
        return data
    if io != "int16":
        raise InputError(
            "An alarm must hold both a column's noise and its limits, which --io int8 cannot. "
            "Export it with --io int16. Its weights are int8 either way."
        )
    data = replace(data, finest_layer=RELATION_LAYER)
    if notes.column_spectra:
        return data
    ((name, extremes),) = data.extremes.items()
    limits = np.array([[sensor.low, sensor.high] for sensor in notes.sensors], np.float32).T
    limits += (1 - CALIBRATED_SHARE) * (limits.mean(axis=0) - limits)
    if notes.takes_counts:
        limits = np.rint(limits).clip(-INT16_MAX, INT16_MAX)
    return replace(data, extremes={name: np.vstack([extremes, limits])})


def with_alarm(model: IntegerModel, notes: Notes, built_in: IntegerModel | None) -> IntegerModel:
    """`built_in` is an updatable export's model, if this one is to be an update of it."""
    normal, graph = notes.normal, model.graph
    assert normal
    scale = model.encodings[graph.outputs[0].name].scale.astype(float)
    gains = DEVIATION_ONE * scale / [normal.level_deviations, normal.size_deviations]
    shift = int(np.clip(np.log2(UINT16_MAX / gains.max()), 0, 31))
    levels, sizes = np.rint(gains * 2**shift).clip(1, UINT16_MAX).astype(np.int64)
    usual, wanders = (
        np.rint(values / scale).clip(0, INT16_MAX).astype(np.int64)
        for values in (normal.usual_sizes, normal.wanders or [0])
    )
    threshold = np.array([min(round(normal.threshold * DEVIATION_ONE), HIGHEST_SCORE)])
    alarm = Alarm(levels, sizes, usual, shift, threshold, graph.stages[0].results[0].skip)
    if built_in and isinstance(old := built_in.row_spotter, Alarm) and not old.checks_sensors:
        return replace(model, row_spotter=alarm)

    alarm = replace(alarm, wanders=wanders)
    if note := notes.column_spectra:
        offsets, halves = np.array([note.offsets, 2 / np.array(note.scales)], np.float32)
        alarm = replace(
            alarm, spectra=note.spectra, row_offsets=offsets, row_halves_per_unit=halves
        )
    port = graph.inputs[0].name
    encoding = model.encodings[port]
    encoding = replace(encoding, low=max(encoding.low, missing_mark(model) + 1))
    model = replace(model, encodings=model.encodings | {port: encoding}, row_spotter=alarm)
    return replace(model, row_spotter=_with_sensors(alarm, model, notes))


def _with_sensors(alarm: Alarm, model: IntegerModel, notes: Notes) -> Alarm:
    """A model from before sensors were checked gets no limits, so that its answers stay."""
    encoding = row_encoding(model)
    if notes.sensors is None:
        lows, highs, never = np.outer([encoding.low, encoding.high, 0], [1] * len(encoding.scale))
        return replace(alarm, lows=lows, highs=highs, frozen_rows=never, rests=never)
    limits = np.array([[sensor.low, sensor.high] for sensor in notes.sensors]).T
    # A reading that NAME_quantize clips is then past a limit.
    lows, highs = encode(encoding, limits)[0].clip(encoding.low + 1, encoding.high - 1)
    if notes.column_spectra and notes.column_spectra.is_audio:  # normal sound may clip too
        lows, highs = np.array([[encoding.low], [encoding.high]])
    frozen_rows = np.array([sensor.frozen_rows for sensor in notes.sensors])
    rests, _ = encode_readings(model, np.array([sensor.rest for sensor in notes.sensors], float))
    alarm = replace(alarm, holds=holds_for(len(alarm.level_gains)))
    return replace(alarm, lows=lows, highs=highs, frozen_rows=frozen_rows, rests=rests)


def holds_for(signals: int) -> int:
    """As `Alarm.holds`. The highest of many normal scores must not hold an event open."""
    return 4 if signals <= 128 else 5 if signals <= 1024 else 6
