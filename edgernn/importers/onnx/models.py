"""Open an ONNX model: work out which axis is which, and whether it carries state between calls."""

from functools import partial
from itertools import islice, product

from edgernn.data.arrays import Shape
from edgernn.errors import InputError
from edgernn.importers.lowering.builder import GraphBuilder, Tensor, build_graph
from edgernn.importers.onnx.files import OnnxModel
from edgernn.importers.onnx.runtime import OnnxRuntime
from edgernn.importers.onnx.walk import Walk
from edgernn.importers.source import Source
from edgernn.messages import note

# What an input's axes may be, by their number and whether it holds integers: Batch, Time, Features.
# Token ids count as features until an embedding reads them.
LAYOUTS = {
    (3, False): ("BTF", "TBF", "BFT"),
    (2, False): ("BF", "BT", "TF"),
    (2, True): ("BF", "FB"),
    (1, True): ("F",),
}
AXES = {"B": "sequences", "T": "steps", "F": "features"}
MOST_TRIALS = 81
TRIAL_SIZE = 240  # of an axis that the file leaves open


def onnx_source(model: OnnxModel) -> Source:
    walk = _best_walk(model, stateful=False)
    if walk.pairs:
        walk = _best_walk(model, stateful=True)
    carried = {pair.state_input: pair.outputs[0] for pair in walk.pairs}
    for name in model.state_inputs:
        kind = (
            f"state, and {carried[name]!r} its next value" if name in carried else "a first state"
        )
        note(f"The input {name!r} is {kind}. The export keeps it inside, and it is 0 at a reset.")
    for name, layout in walk.layouts.items():
        if len(layout) == 3 and layout != "BTF":
            axes = ", ".join(AXES[axis] for axis in layout)
            note(f"The input {name!r} is ({axes}). Give edgernn (sequences, steps, features).")
    zero_inputs = tuple(name for name in model.state_inputs if name not in carried)
    return Source(
        _shapes(walk), walk.lower, bool(carried), 1, zero_inputs, OnnxRuntime(walk), is_traced=True
    )


def _best_walk(model: OnnxModel, stateful: bool) -> Walk:
    """ONNX does not say which axis is which. The reading that takes fewest stages is the one."""
    choices = {}
    for name, given in model.inputs.items():
        if name not in model.state_inputs:
            choices[name] = LAYOUTS.get((len(given.shape), given.is_integer), ())
            if not choices[name]:
                raise InputError(
                    f"The input {name!r} has the shape {given.shape}, but edgernn runs only "
                    "sequences of features, token ids and vectors."
                )
    readings, failures = [], []
    for choice in islice(product(*choices.values()), MOST_TRIALS):
        walk = Walk(model, dict(zip(choices, choice, strict=True)))
        try:
            stages = len(build_graph(partial(_trial, walk), stateful).stages)
        except InputError as error:
            failures.append((walk.nodes_done, error))
            continue
        # A batch of open size is tried with one sequence, in which any reading passes for right.
        sizes = [
            dict(zip(axes, model.inputs[n].shape, strict=True)) for n, axes in walk.layouts.items()
        ]
        is_hollow = any(size.get("B", 1) is None and size.get("T") == 1 for size in sizes)
        if stages == 1 and not is_hollow:
            return walk
        readings.append(((is_hollow, stages), walk))
    if not readings:
        raise max(failures, key=lambda failure: failure[0])[1]
    return min(readings, key=lambda reading: reading[0])[1]


def _trial(walk: Walk, build: GraphBuilder) -> dict[str, Tensor]:
    inputs = [
        build.input(name, tuple(size or TRIAL_SIZE for size in shape or ()), declared=False)
        for name, shape in _shapes(walk).items()
    ]
    return walk.lower(build, inputs)


def _shapes(walk: Walk) -> dict[str, Shape | None]:
    shapes: dict[str, Shape | None] = {}
    for name, layout in walk.layouts.items():
        sizes = dict(zip(layout, walk.model.inputs[name].shape, strict=True))
        shapes[name] = (sizes["T"], sizes.get("F", 1)) if "T" in sizes else (sizes["F"],)
    return shapes
