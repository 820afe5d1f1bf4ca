"""Every way in which the versions of Keras differ over masks."""

from dataclasses import dataclass

from edgernn.importers.keras.saver import Saver


@dataclass(frozen=True)
class MaskRules:
    """Those of one version of Keras."""

    saver: Saver

    def _is_keras_3_before(self, *version: int) -> bool:
        return (3, 0) <= self.saver.version < version

    # Which mask a layer gets

    @property
    def heeds_mask_of_none(self) -> bool:
        """A call with `mask=None` gets no mask. Otherwise it gets that of its input."""
        return self.saver.is_keras_2

    @property
    def hides_mask_beside_states(self) -> bool:
        """A recurrent layer that is given initial states gets only a mask that its call names."""
        return not self.saver.is_keras_2

    # Which mask its output has

    @property
    def passes_named_masks_on(self) -> bool:
        """Otherwise an output has the mask of the input, whatever mask the call was given."""
        return not self._is_keras_3_before(3, 11)

    @property
    def ends_masks_at_cells(self) -> bool:
        """The output of a recurrent layer or a TimeDistributed has no mask."""
        return self.saver.version >= (3, 16)

    def drops_mask_at(self, kind: str) -> bool:
        """For a class of layer that keeps its input's mask in other versions."""
        if self.saver.is_keras_2:
            return kind in ("Identity", "Normalization", "Rescaling")
        return self.ends_masks_at_cells and kind == "TimeDistributed"

    # Merging

    @property
    def merges_masks(self) -> bool:
        """Otherwise the output of a layer such as Add has no mask."""
        return not self._is_keras_3_before(3, 4)

    @property
    def merged_step_needs_all(self) -> bool:
        """A merged step is data only where it is in every input. Otherwise one input is enough."""
        return self.saver.is_keras_2

    @property
    def merges_only_data(self) -> bool:
        """Multiply, Maximum and Minimum leave out an input at the steps where it is masked."""
        return self.saver.version >= (3, 4)

    # What a layer gives at a masked step

    @property
    def zeroes_masked_in_bidirectional(self) -> bool:
        """Otherwise each side repeats its last output."""
        return not self.saver.is_standalone and self.saver.version >= (2, 2, 4)

    @property
    def gives_state_when_masked(self) -> bool:
        """A masked step gives the cell's first state, so the initial h until there is data."""
        mended_in = (2, 2, 5) if self.saver.is_standalone else (2, 2, 4)
        return self.saver.version < mended_in and self.saver.hdf5_backend != "theano"

    @property
    def misplaces_attention_mask(self) -> bool:
        """Attention may lay the masks of a whole batch over the scores of each sequence."""
        return self._is_keras_3_before(3, 12)

    @property
    def attends_only_to_data(self) -> bool:
        """Where every step is masked, Attention gives zeros. Otherwise it gives their mean."""
        return self.saver.version >= (3, 16)

    @property
    def misplaces_group_normalization_mask(self) -> bool:
        """GroupNormalization may lay the mask of the steps over the features."""
        return self.saver.is_keras_2
