"""Where an installed Keras is no judge of a file, because the Keras that saved it was another."""

from edgernn.importers.keras.config import SavedLayer
from edgernn.importers.keras.layers import LAYERS
from edgernn.importers.keras.layers.merging import BY_ELEMENT
from edgernn.importers.keras.layers.recurrent import RECURRENT_KINDS
from edgernn.importers.keras.mask_rules import MaskRules
from edgernn.importers.keras.saver import Saver
from edgernn.importers.source import CannotRun, Rejected

# A file names a function of the user's just as it names one of Keras's or of tf.nn. These came
# with the given version of Keras.
LATE_ACTIVATIONS = {
    "gelu": (2, 4),
    "swish": (2, 3),
    "mish": (2, 12),
    "hard_silu": (3, 0),
    "hard_swish": (3, 0),
}


def check_activations_existed(model: SavedLayer) -> None:
    """Raises Rejected, so that only expected outputs can vouch for the model."""
    for layer in (core for leaf in model.leaves() for core in leaf.cores()):
        name, saver = layer.entry["config"].get("activation"), layer.saver
        if not isinstance(name, str):
            continue
        is_late = name in LATE_ACTIVATIONS and (
            saver.version < LATE_ACTIVATIONS[name] or saver.is_standalone
        )
        if is_late or name == "gelu_tanh":
            raise Rejected(
                f"layer {layer.name!r} has the activation {name!r}, which Keras {saver} did not "
                "have, so it is a custom function"
            )


def check_same_masks(model: SavedLayer, installed: Saver) -> None:
    """Raises CannotRun if the model's masks would go otherwise in the installed Keras."""
    leaves = model.leaves()
    if not any(leaf.makes_mask for leaf in leaves):
        return
    saved_rules, installed_rules = MaskRules(model.saver), MaskRules(installed)
    # Once a layer has ended a mask, a later one may have been given it by hand.
    names_masks = any(call.masks for leaf in leaves for call in leaf.calls)
    may_be_by_hand = names_masks and any(map(_may_end_mask, leaves))
    passes_otherwise = saved_rules.passes_named_masks_on != installed_rules.passes_named_masks_on
    differs = any(_differs(leaf, saved_rules, installed_rules) for leaf in leaves)
    if differs or (may_be_by_hand and passes_otherwise):
        raise CannotRun(
            f"Keras {model.saver} saved it, and the installed {installed} treats its masks "
            "otherwise. The export follows the Keras that saved it."
        )


def _may_end_mask(layer: SavedLayer) -> bool:
    if layer.origin != "layer" or layer.kind == "RepeatVector":  # a vector has no mask to end
        return False
    return LAYERS[layer.kind].ends_mask or layer.kind == "Dot"


def _differs(layer: SavedLayer, saved: MaskRules, installed: MaskRules) -> bool:
    if layer.kind.endswith("Attention") and any(call.masks for call in layer.calls):
        is_other = saved.attends_only_to_data != installed.attends_only_to_data
        return is_other or installed.misplaces_attention_mask
    if layer.kind in (*BY_ELEMENT, "Concatenate"):
        return saved.merges_masks != installed.merges_masks
    gives_sequences = any(part.config.get("return_sequences") for part in (layer, *layer.wrapped))
    # The other way round, the worker has the installed Keras pass masks on.
    if saved.ends_masks_at_cells and not installed.ends_masks_at_cells:
        return gives_sequences or layer.kind == "TimeDistributed"
    is_both_ways = layer.kind == "Bidirectional" and gives_sequences
    if is_both_ways and not saved.zeroes_masked_in_bidirectional:
        return True
    starts_from_state = layer.is_stateful or any(len(call.tensors) > 1 for call in layer.calls)
    return layer.kind in RECURRENT_KINDS and starts_from_state and saved.gives_state_when_masked
