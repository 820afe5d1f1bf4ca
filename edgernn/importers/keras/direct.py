"""Lower the steps of a model straight to nodes, which only its commonest layers allow.

This way follows masks, and takes sequences of any length. traced.py takes all the rest.
"""

from edgernn.importers.keras.classes import LAYERS, ONLY_IN_TRAINING
from edgernn.importers.keras.config import NO_MASK, Call, Layer, Mask
from edgernn.importers.keras.direct_operations import is_direct_operation, lower_operation
from edgernn.importers.keras.steps import Step
from edgernn.importers.lowering.builder import GraphBuilder, Tensor, Unsupported
from edgernn.importers.lowering.masks import with_mask_of, with_masks_of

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
    carriers: dict[Call, Tensor] = {}  # the output of each call that makes a mask
    for step in steps:
        build.layer, given = step.layer.name, [made[maker][place] for maker, place in step.inputs]
        first = given[0]
        given = _with_named_masks(build, given, step.call, carriers)
        if step.layer.version < (3, 0) and step.call.options.get("mask", True) is None:  # by hand
            given = [x.unmasked() for x in given]
        made[step] = given if step.is_entrance else _lowered(build, step, given)
        is_by_hand = bool(step.call.masks) and not first.mask and not step.is_entrance
        if is_by_hand and len(step.call.masks) == 1 and not step.layer.saver.passes_named_masks_on:
            made[step] = [y.unmasked() for y in made[step]]
        if step.layer.makes_mask:
            carriers[step.call] = made[step][0]
    return made


def _with_named_masks(
    build: GraphBuilder, given: list[Tensor], call: Call, carriers: dict[Call, Tensor]
) -> list[Tensor]:
    given = list(given)
    firsts: dict[Mask, Tensor] = {}  # tensors that are given one mask must share its nodes
    for place, mask in enumerate(call.masks[: len(given)]):
        if mask in firsts and firsts[mask].mask:
            given[place] = with_mask_of(build, given[place], firsts[mask])
        elif mask:
            given[place] = firsts[mask] = _masked(build, given[place], mask, carriers)
    return given


def _masked(build: GraphBuilder, x: Tensor, mask: Mask, carriers: dict[Call, Tensor]) -> Tensor:
    """x with the mask that a call names, in place of any that it has."""
    if isinstance(mask, Call):
        if mask not in carriers:
            raise Unsupported("is given the mask of a layer that does not come before it")
        return with_mask_of(build, x, carriers[mask])
    if mask == NO_MASK:
        return x.unmasked()
    parts = build.align([_masked(build, x, part, carriers) for part in mask.masks])
    return with_masks_of(build, parts[0], parts, mask.needs_all)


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
    return layer.saver.ends_masks_at_cells and layer.kind == "TimeDistributed"
