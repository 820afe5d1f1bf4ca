"""Read a Keras model's calls in turn into the tensor graph, each tensor with its mask."""

from dataclasses import replace

import numpy as np

from edgernn.importers.keras.arguments import bound_arguments, decoded, function_name, operation_of
from edgernn.importers.keras.config import JoinedMasks, NamedMask, SavedCall
from edgernn.importers.keras.flat import FlatCall, Wire
from edgernn.importers.keras.layers import LAYERS
from edgernn.importers.keras.layers.recurrent import RECURRENT_KINDS
from edgernn.importers.keras.mask_rules import MaskRules
from edgernn.importers.keras.masks import Mask, Masked, UnknownMask, joined
from edgernn.importers.keras.operations import plain_name
from edgernn.importers.ops import Operand
from edgernn.importers.refusals import Unsupported

MAY_GIVE_INPUT_BACK = ("cast", "converttotensor")  # the very same tensor, and so with its mask


class KerasWalk:
    def __init__(self, inputs: list[Operand]) -> None:
        self._results: dict[FlatCall | None, list[Masked]] = {None: list(map(Masked, inputs))}
        # Those that layers have made, and their joins. Tensors with one mask share one object.
        self._named_masks: dict[NamedMask, Mask | None] = {}

    def value_on(self, wire: Wire) -> Masked:
        maker, place = wire
        return self._results[maker][place]

    def read(self, flat: FlatCall) -> None:
        inputs = list(map(self.value_on, flat.inputs))
        if flat.layer.origin == "operation":
            outputs = _operation_results(flat, inputs)
        elif flat.enters_model:
            outputs = self._as_given(flat, inputs)
        else:
            outputs = self._layer_results(flat, inputs)
        self._results[flat] = outputs
        if flat.layer.makes_mask:  # a nested model's earlier call may have left its joins
            known = self._named_masks.items()
            self._named_masks = {name: mask for name, mask in known if isinstance(name, SavedCall)}
            self._named_masks[flat.call] = outputs[0].mask

    def _layer_results(self, flat: FlatCall, inputs: list[Masked]) -> list[Masked]:
        layer, call = flat.layer, flat.call
        given = self._as_given(flat, inputs)
        if call.has_constant:
            given = _with_constants(call, given)
        outputs = LAYERS[layer.kind].read(layer, given)
        if len(call.masks) == 1 and not MaskRules(layer.saver).passes_named_masks_on:
            return [replace(y, mask=inputs[0].mask) if y.mask else y for y in outputs]
        return outputs

    def _as_given(self, flat: FlatCall, inputs: list[Masked]) -> list[Masked]:
        """The inputs with the masks that the layer gets, which its call may name."""
        call, rules = flat.call, MaskRules(flat.layer.saver)
        is_switched_off = "mask" in call.options and call.options["mask"] is None
        if is_switched_off and rules.heeds_mask_of_none:
            return [Masked(x.tensor) for x in inputs]
        given = list(inputs)
        has_states = flat.layer.kind in RECURRENT_KINDS and len(inputs) > 1
        if has_states and not call.masks and rules.hides_mask_beside_states:
            given[0] = replace(inputs[0], is_hidden=True)
        for place, name in enumerate(call.masks[: len(inputs)]):
            if name is not None:
                given[place] = replace(inputs[place], mask=self._mask_named(name))
        return given

    def _mask_named(self, name: NamedMask) -> Mask | None:
        if name in self._named_masks:
            return self._named_masks[name]
        if not isinstance(name, JoinedMasks):
            raise Unsupported("is given the mask of a layer that does not come before it")
        parts = [mask for mask in map(self._mask_named, name.masks) if mask]
        return self._named_masks.setdefault(name, joined(parts, name.needs_all) if parts else None)


def _with_constants(call: SavedCall, tensors: list[Masked]) -> list[Masked]:
    """The list that a merging layer is called with."""
    by_reference = dict(zip(call.tensors, tensors, strict=True))
    parts = decoded(call.arguments[0], by_reference.__getitem__)
    return [x if isinstance(x, Masked) else Masked(np.asarray(x)) for x in parts]


def _operation_results(flat: FlatCall, inputs: list[Masked]) -> list[Masked]:
    layer, read = flat.layer, operation_of(flat.layer)
    assert read
    by_reference = dict(zip(flat.call.tensors, (x.tensor for x in inputs), strict=False))
    arguments = bound_arguments(layer, flat.call, by_reference.__getitem__)
    made = read(*arguments.args, **arguments.kwargs)
    if isinstance(made, list):
        return list(map(Masked, made))
    if plain_name(function_name(layer)) in MAY_GIVE_INPUT_BACK and inputs[0].mask:
        cause = f"Keras may or may not keep through the cast {layer.name!r}"
        return [Masked(made, UnknownMask(cause, "Remove that cast."))]
    return [Masked(made)]
