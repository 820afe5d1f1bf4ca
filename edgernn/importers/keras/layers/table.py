"""The table of layers, and the two decorators that enter a function in it.

Every tensor has Keras's axes, and so starts with the batch.
"""

from collections.abc import Callable
from dataclasses import dataclass

from edgernn.importers.keras.config import SavedLayer
from edgernn.importers.keras.mask_rules import MaskRules
from edgernn.importers.keras.masks import Masked
from edgernn.importers.ops import Operand

SimpleReader = Callable[[SavedLayer, Operand], Operand]
Reader = Callable[[SavedLayer, list[Masked]], list[Masked]]

EVERY_LAYER = "name trainable dtype autocast seed batch_input_shape batch_shape input_length"
FOR_TRAINING = ("_initializer", "_regularizer", "_constraint")  # the ends of such settings' names
LORA = "lora_rank lora_alpha"  # an archive holds the weights with LoRA's part added
KERNEL_AND_BIAS = "kernel bias?use_bias"


@dataclass(frozen=True)
class LayerClass:
    """Its lists of names have spaces between them."""

    read: Reader
    # Settings that every Keras saves. A class that lacks one is the user's, under Keras's name.
    always_saved: str
    # The other settings that `read` follows, or that make no difference outside training.
    # One that is in neither list must be switched off.
    optional: str
    # In the order that Keras makes them. One written as name?setting goes with that setting.
    weights: str
    ends_mask: bool  # always. Otherwise it is up to `read`

    @property
    def settings(self) -> list[str]:
        """All that may bear on the layer's result."""
        names = f"{EVERY_LAYER} {self.always_saved} {self.optional}".split()
        return [name for name in names if not name.endswith(FOR_TRAINING)]


LAYERS: dict[str, LayerClass] = {}


def simple_layer(
    *kinds: str,
    always_saved: str = "",
    optional: str = "",
    weights: str = "",
    keeps_mask: bool = False,
) -> Callable[[SimpleReader], SimpleReader]:
    """For layers of one input and one output, whose numbers do not depend on a mask."""

    def enter(function: SimpleReader) -> SimpleReader:
        def read(layer: SavedLayer, inputs: list[Masked]) -> list[Masked]:
            x = inputs[0]
            is_kept = keeps_mask and not MaskRules(layer.saver).drops_mask_at(layer.kind)
            return [Masked(function(layer, x.tensor), x.mask if is_kept else None)]

        entry = LayerClass(read, always_saved, optional, weights, ends_mask=not keeps_mask)
        LAYERS.update(dict.fromkeys(kinds, entry))
        return function

    return enter


def general_layer(
    *kinds: str, always_saved: str = "", optional: str = "", weights: str = ""
) -> Callable[[Reader], Reader]:
    """For layers that have several inputs or outputs, or that make or read masks."""

    def enter(read: Reader) -> Reader:
        entry = LayerClass(read, always_saved, optional, weights, ends_mask=False)
        LAYERS.update(dict.fromkeys(kinds, entry))
        return read

    return enter
