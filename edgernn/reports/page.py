"""What the report page shows, worked out and filled in."""

import base64
from dataclasses import dataclass

import jinja2
import numpy as np

from edgernn.engines.encoding import encode_inputs
from edgernn.engines.reference import Reference
from edgernn.formats.export_folder import Export
from edgernn.formats.record import Record
from edgernn.formats.scores import Scores
from edgernn.graph.buffers import Arrays, input_length
from edgernn.quantizer import distance
from edgernn.reports import charts
from edgernn.reports.section import Section

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("edgernn", ""),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
)


@dataclass(frozen=True, kw_only=True)
class Facts:
    """What the command found out. Each field is a variable of the page."""

    data: str | None  # the name of what was scored
    distance: float  # from float on all of that, or else as `export` measured it
    scores: Scores | None
    section: Section | None
    cost: Record  # as `bench` measured it, or else as the manifest states it,
    cost_note: str  # and why


def render_page(export: Export, inputs: Arrays, facts: Facts) -> str:
    model, graph, history = export.model, export.float_graph, export.notes.history
    int8, original = (
        distance.reference_outputs(model, inputs),
        distance.float_outputs(graph, inputs),
    )
    values, first = distance.layer_values(graph, model, inputs), graph.outputs[0].name
    figures = {
        "outputs": charts.int8_against_float(int8[first], original[first]),
        "time": charts.error_over_time({name: _by_step(*pair) for name, pair in values.items()}),
    }
    if facts.section:
        figures |= facts.section.charts
    if history:
        for place, key in zip(("loss", "validation"), history[0], strict=True):
            figures[place] = charts.training_curve(history, key)

    encoded, clipped = encode_inputs(model, inputs)
    integers = distance.traces(model.graph, Reference, encoded)
    layers = [
        {"name": name, "distance": distance.distance(*pair), **_saturation(export, integers, name)}
        for name, pair in values.items()
    ]
    return _TEMPLATES.get_template("reports/page.html.jinja").render(
        manifest=export.manifest,
        sequences=len(int8[first]),
        steps=input_length(graph, inputs),
        clipped=clipped,
        layers=layers,
        charts={place: _embedded(charts.svg(figure)) for place, figure in figures.items()},
        zip=zip,
        **vars(facts),
    )


def _by_step(actual: np.ndarray, expected: np.ndarray) -> np.ndarray:
    return np.sqrt(np.mean((actual - expected) ** 2, axis=(0, 2))) / max(expected.std(), 1e-30)


def _saturation(export: Export, integers: Arrays, layer: str) -> dict[str, float]:
    """Over the layer's outputs and states."""
    matrices = [n for n in export.float_graph.nodes if n.layer == layer]
    sizes = np.abs(
        np.concatenate([integers[v].ravel() for n in matrices for v in n.values if v in integers])
    )
    return {"range_used": sizes.max() / 32768, "saturated": float(np.mean(sizes >= 32767))}


def _embedded(svg: str) -> str:
    """As an image, so that charts cannot clash in their ids and nothing in one can run."""
    return f"data:image/svg+xml;base64,{base64.b64encode(svg.encode()).decode()}"
