"""What a model adds to a firmware, measured by linking it alone."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

from edgernn.formats.export_folder import Export
from edgernn.hardware.boards import Board
from edgernn.hardware.firmware import cross_compile, link, model_sources, section_sizes, symbols
from edgernn.pipeline.pipeline import Pipeline


@dataclass(frozen=True)
class ImageSizes:
    """In bytes."""

    code: int  # with tables and library functions, but not the optional float conversions
    weights: int
    state: int


def measure_image(export: Export, board: Board) -> ImageSizes:
    name, pipeline = export.name, Pipeline.of(export.model)
    calls, kept = pipeline.entry_points, pipeline.memory_types
    with tempfile.TemporaryDirectory(prefix="edgernn-") as path:
        folder, image = Path(path), Path(path, "model.elf")
        owner = folder / "edgernn_owner.c"
        owner.write_text(
            f'#include "{name}.h"\n' + "".join(f"{name}_{kind} own_{kind};\n" for kind in kept)
        )
        include = f"-I{export.folder.resolve() / 'src'}"
        cross_compile(board, include, "-c", owner, *model_sources(export), folder=folder)
        roots = [f"{name}_{call}" for call in calls] + [f"own_{kind}" for kind in kept]
        options = [f"-Wl,-e,{roots[0]}", *(f"-Wl,-u,{root}" for root in roots)]
        link(board, sorted(folder.glob("*.o")), image, *options)
        flash, state = section_sizes(image)
        not_weights = ("edgernn_", f"{name}_use_weights")
        weights = sum(
            size
            for symbol, _, size in symbols(image)
            if symbol.endswith(("_weights", "_table")) and not symbol.startswith(not_weights)
        )
    return ImageSizes(flash - weights, weights, state)
