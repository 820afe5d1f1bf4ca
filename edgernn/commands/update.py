"""edgernn update"""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from edgernn.commands.export import read_checked, read_model_notes
from edgernn.data.arrays import ArrayData
from edgernn.errors import InputError
from edgernn.exporter.known_answer import known_answer
from edgernn.exporter.options import Options, held_options
from edgernn.formats.export_folder import Export
from edgernn.formats.files import AnyPath, check_writable, replacing
from edgernn.formats.front_end import DENOISER
from edgernn.formats.manifest import Findings
from edgernn.importers.models import open_model
from edgernn.messages import warn
from edgernn.tasks.compiling import compile_model
from edgernn.tasks.front_ends.masks import find_mask
from edgernn.updates import shape
from edgernn.updates.files import open_updatable
from firmware_export.blob import MAGIC, make_blob
from firmware_export.kernels import PORTABLE, TARGETS
from firmware_export.kernels.kernel import Kernel


class Updated(Findings):
    out: str
    size_bytes: int
    weights_id: str  # as NAME_weights_id gives it, in hexadecimal
    bytes_by_target: dict[str, int]  # each target that the file serves, and its size for that alone


def update(
    export: AnyPath,
    model: AnyPath | Any,
    *,
    out: AnyPath = "new.weights",
    calibration: ArrayData | None = None,
    expected: ArrayData | None = None,
    target: str | None = None,
    tolerance: float | None = None,
    same_units: bool = False,
) -> Updated:
    """Write a retrained model's numbers as a blob for the firmware of an updatable export.

    `calibration`, `expected` and `tolerance` are as for `export`, whose tolerance is the default.
    `target` leaves out the layouts of all other cores. The export itself is not changed.
    `same_units` says that inputs whose ranges are far from the export's are still in its units.
    """
    opened, file = open_updatable(export), Path(out)
    kernels = _kernels(opened, target)
    check_writable(file, own_mark=MAGIC)
    given: dict[str, Any] = {} if tolerance is None else {"tolerance": tolerance}
    options = Options(**held_options(opened.manifest, given), **given)

    model = Path(model) if isinstance(model, str | os.PathLike) else model
    wired = open_model(model)
    notes, stored = read_model_notes(model)
    if not notes.has_own_input and opened.notes.audio not in (None, DENOISER):
        notes = replace(notes, audio=opened.notes.audio, labels=opened.notes.labels)
    shape.check_same_task(opened, notes)
    if not same_units:
        shape.check_same_units(opened, notes)
    had_calibration = opened.manifest.options and opened.manifest.options.calibration
    if calibration is None and stored and had_calibration:
        warn("The export had --calibration. This update is calibrated on what the model carries.")
    checked, notes = read_checked(model, wired, notes, options, calibration, stored, expected)
    mask = find_mask(checked.graph, notes.audio, options.io)
    shape.check_same_layers(opened, mask.as_output(checked.graph) if mask else checked.graph)

    compiled, _ = compile_model(checked, notes, options, calibration is None, opened.model)
    new = compiled.model
    shape.check_same_window(opened, compiled.usage.window)
    shape.check_same_numbers(opened.model, new)
    # The self-test's trial depends on the length, which firmware has from the export.
    new = replace(new, graph=replace(new.graph, length=opened.model.graph.length))
    blob = make_blob(new, opened.manifest.fingerprint, kernels, known_answer(new))
    shape.check_same_code(opened.model, new, blob)

    # An earlier blob may be the only copy of what devices in the field have.
    with replacing(file, supersedes=lambda new, old: False) as staged:
        size = staged.write_bytes(blob.to_bytes())
    return Updated(
        **compiled.findings,
        out=str(file),
        size_bytes=size,
        weights_id=f"{blob.id:08x}",
        bytes_by_target={k.target: len(blob.only(k.name).to_bytes()) for k in kernels},
    )


def _kernels(export: Export, target: str | None) -> list[Kernel]:
    """An export for all Cortex-M cores is also what others build, with its portable C."""
    tuned = TARGETS[export.manifest.target]
    if target is None:
        return [*tuned, PORTABLE] if len(tuned) > 1 else [*tuned]
    choices = [name for name, kernels in TARGETS.items() if {*kernels} <= {*tuned, PORTABLE}]
    if target not in choices:
        raise InputError(
            f"The export has no code for the target {target!r}. Choose from {', '.join(choices)}."
        )
    return [*TARGETS[target]]
