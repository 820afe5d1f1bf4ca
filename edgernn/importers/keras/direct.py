"""Lower the steps of a model straight to nodes, which only its commonest layers allow.

This way follows masks, and takes sequences of any length. traced.py takes all the rest.
"""

from collections.abc import Hashable

from edgernn.importers.keras.classes import LAYERS, ONLY_IN_TRAINING
from edgernn.importers.keras.config import Layer
from edgernn.importers.keras.direct_operations import is_direct_operation, lower_operation
from edgernn.importers.keras.recurrent import MASKS_END_AT_CELLS
from edgernn.importers.keras.steps import Step
from edgernn.importers.lowering.builder import GraphBuilder, Tensor, Unsupported
from edgernn.importers.lowering.masks import with_mask_of

Made = dict[Step | None, list[Tensor]]  # None has the model's inputs


def is_direct(step: Step) -> bool:
    if step.layer.origin == "operation":
        return is_direct_operation(step.layer, step.call)
    return step.is_entrance or (not step.call.has_constant and _has_direct_form(step.layer))


def _has_direct_form(layer: Layer) -> bool:
    if layer.kind == "TimeDistributed":
        return not layer.wraps_model and LAYERS[layer.wrapped[0].kind].is_by_frame
    is_plain = layer.config.get("groups", 1) == 1 and not layer.is_channels_first
    return is_plain and LAYERS[layer.kind].lower is not None


def lower_steps(build: GraphBuilder, steps: list[Step], inputs: list[Tensor]) -> Made:
    made: Made = {None: inputs}
    carriers: dict[Hashable, Tensor] = {}  # for each mask that a call names, a tensor that has it
    for step in steps:
        build.layer, given = step.layer.name, [made[maker][place] for maker, place in step.inputs]
        if step.mask and (masked := [tensor for tensor in given if tensor.mask]):
            carriers[step.mask] = masked[0]
        elif step.mask in carriers:
            given[0] = with_mask_of(build, given[0], carriers[step.mask])
        elif step.mask:
            raise Unsupported("is given a mask by hand. Use Masking or mask_zero instead")
        if step.layer.version < (3, 0) and step.call.options.get("mask", True) is None:  # by hand
            given = [x.unmasked() for x in given]
        made[step] = given if step.is_entrance else _lowered(build, step, given)
    return made


def _lowered(build: GraphBuilder, step: Step, inputs: list[Tensor]) -> list[Tensor]:
    layer = step.layer
    if any(tensor.softmax for tensor in inputs) and layer.kind not in ONLY_IN_TRAINING:
        raise Unsupported("follows a softmax")
    if layer.origin == "operation":
        return [lower_operation(build, layer, step.call, inputs)]
    lower = LAYERS[layer.kind].lower
    assert lower
    outputs = lower(build, layer, step.call, inputs)
    return [y.unmasked() for y in outputs] if _loses_mask(layer) else outputs


def _loses_mask(layer: Layer) -> bool:
    """Whether a layer that could pass its input's mask on does not, in the Keras that saved it."""
    if layer.version < (3, 0):
        return layer.kind in ("Normalization", "Rescaling", "Identity")
    return layer.version >= MASKS_END_AT_CELLS and layer.kind == "TimeDistributed"
