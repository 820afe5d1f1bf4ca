"""edgernn report"""

from dataclasses import replace
from pathlib import Path

from edgernn.commands.bench import bench
from edgernn.data.arrays import input_buffers, inputs_of
from edgernn.errors import InputError, ToolError
from edgernn.formats.export_folder import Export, open_export
from edgernn.formats.files import AnyPath, check_writable, replacing
from edgernn.formats.record import Record
from edgernn.messages import warn
from edgernn.quantizer.trials import TRACED_RUNS, part_to_trace
from edgernn.reports.charts import require_matplotlib
from edgernn.reports.page import Facts, render_page
from edgernn.tasks.choice import task_of
from edgernn.tasks.denoise.section import has_pairs, with_spectrograms
from edgernn.tasks.evaluation import distance_on, evaluation_on
from edgernn.tasks.front_ends.inputs import is_audio
from edgernn.tasks.inputs import inputs_to_look_at


class Page(Record):
    out: str


def report(
    export: AnyPath,
    data: AnyPath | None = None,
    *,
    targets: AnyPath | None = None,
    device: AnyPath | None = None,
    out: AnyPath = "report.html",
) -> Page:
    """Write one self-contained page. Without `data`, it shows what the export itself holds."""
    if targets is not None and data is None:
        raise InputError("--targets does not apply without the data that they answer.")
    opened = open_export(export)
    check_writable(Path(out), own_mark=b": edgernn report</title>")
    require_matplotlib()
    inputs, scores = opened.samples, opened.notes.shareable().validation
    distance = opened.manifest.distance_from_float
    if data is not None:
        arrays = inputs_to_look_at(opened, data, TRACED_RUNS)
        given = inputs_of(opened.model.graph, arrays)
        inputs = input_buffers(opened.model.graph, given.read())
        if targets is not None or _has_answers(opened, Path(data)):
            scores = evaluation_on(opened, Path(data), Path(targets) if targets else None)
            distance = scores.distance_from_float or 0
        else:
            scores, distance = None, distance_on(opened, given)
    cost: Record = opened.manifest
    cost_note = ""
    try:
        cost = bench(export, device=device)
    except ToolError as error:
        if device is not None:
            raise
        cost_note = f"Instructions were not counted: {error}"
        warn(cost_note)
    name = None if data is None else Path(data).resolve().name
    section = None
    if scores is not None:
        section = task_of(replace(opened.notes, labels=scores.labels or [])).section(scores)
    if opened.model.audio and opened.model.audio.synthesis and is_audio(data):
        section = with_spectrograms(opened, Path(str(data)))
    facts = Facts(
        data=name, distance=distance, scores=scores, section=section, cost=cost, cost_note=cost_note
    )
    page = render_page(opened, part_to_trace(opened.float_graph, inputs), facts)
    with replacing(Path(out)) as new:
        new.write_text(page, encoding="utf-8")
    return Page(out=str(out))


def _has_answers(export: Export, data: Path) -> bool:
    if not (export.model.audio and is_audio(data)):
        return data.suffix.lower() != ".npy"
    if export.model.audio.synthesis:
        return has_pairs(data)
    return bool(export.notes.labels) and data.is_dir() and any(p.is_dir() for p in data.iterdir())
