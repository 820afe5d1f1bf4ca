"""edgernn run"""

from pathlib import Path

import numpy as np

from edgernn.arrays import ArrayData, load_inputs, write_arrays
from edgernn.commands import Report
from edgernn.engines.chain import Arrays, Engine, run_chain
from edgernn.engines.encoding import decode_outputs, encode_inputs, finish, keras_shape, stored
from edgernn.engines.interpreters import LiteRt, TfliteMicro
from edgernn.engines.reference import Reference
from edgernn.errors import InputError
from edgernn.examples import unlabelled_inputs
from edgernn.export_folder import Export, open_export
from edgernn.files import AnyPath, check_writable, replacing
from edgernn.hardware.connect import BAUD, connect
from edgernn.hardware.device import Device
from edgernn.hardware.link import PATIENCE
from edgernn.messages import warn
from edgernn.quantizer.distance import float_outputs

ENGINES = ("reference", "float", "litert", "tflm")


def run(
    export: AnyPath,
    inputs: ArrayData,
    *,
    engine: str | None = None,
    device: AnyPath | None = None,
    port: str | None = None,
    baud: int = BAUD,
    timeout: float = PATIENCE,
    raw: bool = False,
    out: AnyPath | None = None,
) -> Report:
    """Run each sequence from a reset. `outputs` is an array, or several by name.

    They are in the model's own units and Keras's shapes, or with `raw` the integers themselves.
    """
    opened, on_device = open_export(export), device is not None or port is not None
    if engine not in (None, *ENGINES):
        raise InputError(f"There is no engine {engine!r}. Choose from {', '.join(ENGINES)}.")
    if engine and on_device:
        raise InputError("Give either --engine, or --device or --port.")
    if raw and engine == "float":
        raise InputError("The float engine has no integers, so --raw does not apply to it.")
    if out is not None:
        check_writable(Path(out))
    buffers = load_inputs(opened.model.graph, unlabelled_inputs(inputs, opened.notes))
    if on_device:
        with connect(opened, device, port, baud, timeout) as connected:
            outputs, clipped = run_buffers(opened, buffers, connected, raw)
    else:
        outputs, clipped = run_buffers(opened, buffers, engine or "reference", raw)
    if out is not None:
        with replacing(Path(out)) as new:
            write_arrays(new, outputs)
    return {"outputs": one_or_all(outputs), "clipped": clipped}


def one_or_all(outputs: Arrays) -> np.ndarray | Arrays:
    return next(iter(outputs.values())) if len(outputs) == 1 else outputs


def run_buffers(
    export: Export, buffers: Arrays, engine: str | Device, raw: bool = False
) -> tuple[Arrays, int]:
    """The outputs by name, and how many input values were clipped."""
    if engine == "float":
        return float_outputs(export.float_graph, buffers), 0
    model = export.model
    encoded, clipped = encode_inputs(model, buffers)
    if clipped:
        warn(f"{clipped} input values lay outside the calibrated range and were clipped.")
    if isinstance(engine, Device):
        integers = engine.run(encoded)
    else:
        integers = run_chain(model.graph, _engines(export, engine), encoded)
    if raw:
        return {
            p.name: keras_shape(p, stored(model, integers[p.name])) for p in model.graph.outputs
        }, clipped
    values = decode_outputs(model, integers)
    return {port.name: finish(port, values[port.name]) for port in model.graph.outputs}, clipped


def _engines(export: Export, engine: str) -> list[Engine]:
    if engine == "reference":
        return [Reference(stage) for stage in export.model.graph.stages]
    try:
        return [
            LiteRt(export.read(stage["tflite"]))
            if engine == "litert"
            else TfliteMicro(export.read(stage["tflite"]), len(stage["states"]))
            for stage in export.manifest["stages"]
        ]
    except (ValueError, RuntimeError) as error:
        raise InputError(
            f"A .tflite in {export.folder} is damaged ({error}). Export again."
        ) from error
