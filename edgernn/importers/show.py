"""Print a model at each step of its import: python -m edgernn.importers.show MODEL CALIBRATION"""

import sys
from pathlib import Path

from edgernn.graph.model import FloatGraph
from edgernn.importers.models import float_graph, open_model, settled_shapes
from edgernn.importers.tensors.printing import graph_text
from edgernn.importers.wiring.given_data import GivenData
from edgernn.importers.wiring.program import Wiring


def steps_text(model: Path, calibration: Path) -> str:
    data = GivenData(calibration)
    source = open_model(model)(Wiring(data))
    shapes = settled_shapes(source, data.shapes_for(list(source.input_shapes)) or {})
    sections = {
        "As read": graph_text(source.graph_as_read(shapes)),
        "After the rules": graph_text(source.graph_for(shapes)),
        "Scheduled": _stages_text(float_graph(source, shapes)),
    }
    return "\n\n".join(f"{title}:\n{text}" for title, text in sections.items())


def _stages_text(graph: FloatGraph) -> str:
    lines = []
    for number, stage in enumerate(graph.stages, 1):
        lines.append(f"stage {number}, from {', '.join(feed.buffer for feed in stage.feeds)}")
        for node in stage.nodes:
            read = dict.fromkeys(span.value for vector in node.inputs for span in vector)
            call = f"{type(node).__name__}({', '.join(read)})"
            lines.append(f"  {node.name}: {node.size} = {call}  # {node.layer}")
    return "\n".join(lines)


if __name__ == "__main__":
    print(steps_text(*map(Path, sys.argv[1:])))
