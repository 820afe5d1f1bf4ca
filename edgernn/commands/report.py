"""edgernn report"""

from dataclasses import replace
from pathlib import Path

from edgernn.commands.bench import bench
from edgernn.data.arrays import input_buffers, inputs_of
from edgernn.errors import InputError, ToolError
from edgernn.formats.export_folder import open_export
from edgernn.formats.files import AnyPath, check_writable, replacing
from edgernn.formats.record import Record
from edgernn.messages import warn
from edgernn.quantizer.trials import TRACED_RUNS, part_to_trace
from edgernn.reports.charts import require_matplotlib
from edgernn.reports.page import Facts, render_page
from edgernn.tasks.choice import task_of
from edgernn.tasks.evaluation import distance_on, evaluation_on
from edgernn.tasks.inputs import unlabelled_inputs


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
        arrays = unlabelled_inputs(data, opened.notes, opened.input_width, most=TRACED_RUNS)
        given = inputs_of(opened.model.graph, arrays)
        inputs = input_buffers(opened.model.graph, given.read())
        if targets is not None or Path(data).suffix.lower() != ".npy":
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
    facts = Facts(
        data=name, distance=distance, scores=scores, section=section, cost=cost, cost_note=cost_note
    )
    page = render_page(opened, part_to_trace(opened.float_graph, inputs), facts)
    with replacing(Path(out)) as new:
        new.write_text(page, encoding="utf-8")
    return Page(out=str(out))
