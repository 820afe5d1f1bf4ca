"""The quantizer's decisions that shape the C, which all updates of an export must share.

An ordinary export decides by its data, and keeps no record. An updatable one records each answer.
Its updates are then quantized with those answers, whatever their own data would suggest.

Where the export adds two values with no conversion, or with a fixed shift, an update's formats must
be as far apart as the export's. So it limits the bits of the one that has too many, and is
quantized again.
"""

from collections import Counter
from collections.abc import Iterable, Mapping

from edgernn.errors import InputError
from edgernn.graph.structure import Node

FEWEST_BITS = -40  # fewer than any value needs that calibration accepts


class Misfit(InputError):
    """A retrained model needs something that the firmware's code does not have."""

    def __init__(self, layer: str, need: str) -> None:
        super().__init__(
            f"The new model does not fit the firmware: its layer {layer!r} needs {need}. Check "
            "that the calibration data is in the model's units. If it is, this model needs new "
            "firmware, from `edgernn export --updatable`."
        )


class Decisions:
    """For one translation of a graph."""

    def __init__(
        self,
        is_updatable: bool,
        earlier: Mapping[str, int] | None = None,
        most_bits: Mapping[str, int] | None = None,
    ) -> None:
        """`earlier` has the export's answers, if this is one of its updates."""
        self.is_updatable, self._earlier = is_updatable, earlier
        self.answers: dict[str, int] = {}  # by "node:question:count"; an answer of 0 is left out
        self.fixed_shifts: list[str] = []  # as in IntegerModel
        self._asked = Counter[str]()
        self.most_bits = most_bits or {}  # by value
        # What the next translation needs instead, and the first layer that this one got wrong.
        self._next_most_bits = dict(self.most_bits)
        self._mismatched_layer: str | None = None

    def limit(self, node: Node, values: Iterable[str], bits: int) -> None:
        """The node's conversions are wrong, unless these values have at most these bits."""
        self._mismatched_layer = self._mismatched_layer or node.layer
        for value in values:
            self._next_most_bits[value] = min(bits, self._next_most_bits.get(value, bits))

    def for_another_try(self) -> "Decisions | None":
        """None if the translation that used these is right."""
        if self._mismatched_layer is None:
            return None
        if (
            self._next_most_bits == self.most_bits
            or min(self._next_most_bits.values()) < FEWEST_BITS
        ):
            raise Misfit(self._mismatched_layer, "a conversion")
        return Decisions(self.is_updatable, self._earlier, self._next_most_bits)

    def settled(self, node: Node, question: str, preferred: int) -> int:
        """For a question to which any answer will do, at some loss of accuracy."""
        if not self.is_updatable:
            return preferred
        topic = f"{node.name}:{question}"
        self._asked[topic] += 1
        key = f"{topic}:{self._asked[topic]}"
        answer = int(preferred) if self._earlier is None else self._earlier.get(key, 0)
        if answer:
            self.answers[key] = answer
        return answer

    def has(self, node: Node, part: str, is_needed: bool, may_be_needed: bool = False) -> bool:
        """Whether the node gets a part that does no harm where it is not needed.

        An updatable export also gets each part that an update may need.
        """
        if not self.is_updatable:
            return is_needed
        is_there = bool(self.settled(node, part, is_needed or may_be_needed))
        if is_needed and not is_there:
            raise Misfit(node.layer, part)
        return is_there
