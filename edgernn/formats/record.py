"""Typed records that are also their own JSON objects: commands' results, manifests and notes."""

from dataclasses import Field, dataclass, field, fields
from types import UnionType
from typing import Any, ClassVar, Self, dataclass_transform, get_args, get_origin, get_type_hints


def optional(kept_with: str = "") -> Any:
    """A field whose key is left out where it is None, unless the field `kept_with` is set.

    Any other None is a null.
    """
    return field(default=None, metadata={"kept_with": kept_with})


@dataclass_transform(kw_only_default=True, frozen_default=True, field_specifiers=(field,))
class Record(dict[str, Any]):
    """Each subclass is a frozen dataclass, and edgernn itself reads only its attributes.

    It is a dict as well, because users' programs index results and pass them to json.dumps.
    A field whose key is the name of one of dict's methods states it as the metadata "key".
    """

    __dataclass_fields__: ClassVar[dict[str, Field[Any]]]

    def __init_subclass__(cls) -> None:
        dataclass(frozen=True, kw_only=True, eq=False, repr=False)(cls)

    def __post_init__(self) -> None:
        for member in fields(self):
            value, partner = getattr(self, member.name), member.metadata.get("kept_with")
            if value is not None or partner is None or getattr(self, partner, None) is not None:
                self[_key(member)] = value

    @classmethod
    def of(cls, saved: dict[str, Any]) -> Self:
        """From JSON, whose keys it keeps just as they are. Raises TypeError if one is lacking."""
        hints, present = (
            get_type_hints(cls),
            [member for member in fields(cls) if _key(member) in saved],
        )
        record = cls(
            **{member.name: _typed(hints[member.name], saved[_key(member)]) for member in present}
        )
        record.clear()
        record.update(saved)
        return record


def _key(member: Field[Any]) -> str:
    return member.metadata.get("key", member.name)


def _typed(hint: Any, saved: Any) -> Any:
    if saved is None:
        return None
    if isinstance(hint, UnionType):
        return _typed(get_args(hint)[0], saved)
    if get_origin(hint) is list:
        return [_typed(get_args(hint)[0], item) for item in saved]
    return hint.of(saved) if isinstance(hint, type) and issubclass(hint, Record) else saved
