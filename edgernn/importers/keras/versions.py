"""Where an installed Keras is no judge of a file, because the Keras that saved it was another."""

from edgernn.importers.keras.classes import END_MASKS
from edgernn.importers.keras.config import Layer, Saver
from edgernn.importers.keras.recurrent import RECURRENT_KINDS
from edgernn.importers.keras.terms import MERGES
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


def check_activations_existed(model: Layer) -> None:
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
                "have, so it is a function of your own"
            )


def check_same_masks(model: Layer, installed: Saver) -> None:
    """Raises CannotRun if the model's masks would go otherwise in the installed Keras."""
    leaves = model.leaves()
    if not any(leaf.makes_mask for leaf in leaves):
        return
    # Once a layer has ended a mask, a later one may have been given it by hand.
    may_be_by_hand = any(call.masks for leaf in leaves for call in leaf.calls) and any(
        leaf.kind in (*END_MASKS, "Cropping1D", "ZeroPadding1D") for leaf in leaves
    )
    passes_otherwise = model.saver.passes_named_masks_on != installed.passes_named_masks_on
    if (may_be_by_hand and passes_otherwise) or any(_differs(leaf, installed) for leaf in leaves):
        raise CannotRun(
            f"Keras {model.saver} saved it, and the installed {installed} treats its masks "
            "otherwise. The export follows the Keras that saved it."
        )


def _differs(layer: Layer, installed: Saver) -> bool:
    saver = layer.saver
    if layer.kind in (*MERGES, "Average", "Concatenate"):
        return saver.merges_masks != installed.merges_masks
    gives_sequences = any(part.config.get("return_sequences") for part in (layer, *layer.wrapped))
    # The other way round, the worker has the installed Keras pass masks on.
    if saver.ends_masks_at_cells and not installed.ends_masks_at_cells:
        return gives_sequences or layer.kind == "TimeDistributed"
    if (
        layer.kind == "Bidirectional"
        and gives_sequences
        and not saver.zeroes_masked_in_bidirectional
    ):
        return True
    starts_from_state = layer.is_stateful or any(len(call.tensors) > 1 for call in layer.calls)
    return layer.kind in RECURRENT_KINDS and starts_from_state and saver.gives_state_when_masked
