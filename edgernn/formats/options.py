"""Options as the fields of frozen dataclasses. Flags, help and checks follow from the fields.

    @dataclass(frozen=True, kw_only=True)
    class ForecastSettings(OptionSet):
        horizon: int = option("Rows to forecast.", "Forecasts", 1, limits=(1, 4096))

The command line imports this before it knows which command will run, so it must load quickly.
"""

import csv
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Self

from edgernn.errors import InputError


@dataclass(frozen=True)
class Declaration:
    """All that is known about one option."""

    name: str  # in Python
    kind: Any  # the field's annotation
    default: Any  # None leaves the choice to the data
    help: str
    section: str  # the heading that it has in --help
    metavar: str | None = None  # what --help calls its value
    limits: tuple[float, float] | None = None  # both are allowed
    choices: tuple[str, ...] = ()
    repeats: bool = False  # the flag may be given several times
    opposite: str | None = None  # the flag that makes it False
    needs: str | None = None  # an option without which it would do nothing
    not_with: str | None = None  # an option with which it would do nothing

    def is_given(self, value: object) -> bool:
        """A switch that is off counts as absent, as it is on the command line."""
        return value is not None and not (value is False and self.default is False)

    def flag_for(self, value: object) -> str:
        return self.opposite if self.opposite and value is False else flag_of(self.name)

    def check(self, value: Any) -> None:
        if value is None:
            return
        flag = flag_of(self.name)
        if isinstance(value, str) and not value.strip():  # as from a shell variable that is unset
            raise InputError(f"{flag} is empty.")
        if self.limits:
            low, high = self.limits
            if not low <= value <= high:
                raise InputError(f"{flag} must be from {low} to {high:,}, not {value}.")
        if self.choices and value not in self.choices:
            shown = [choice if choice[0].isalpha() else f'"{choice}"' for choice in self.choices]
            raise InputError(f"{flag} must be {one_of(shown)}, not {value!r}.")


def option(help: str, section: str, default: Any = None, **rules: Any) -> Any:
    """A field that is an option. `rules` are the other fields of Declaration."""
    return field(default=default, metadata={"option": {"help": help, "section": section, **rules}})


def options_of(kind: "type[OptionSet]", without: Collection[str] = ()) -> Any:
    """A field that holds more options. The user gives them beside the others."""
    return field(default_factory=kind, metadata={"holds": kind, "without": without})


@dataclass(frozen=True, kw_only=True)
class OptionSet:
    def __post_init__(self) -> None:
        for name, declaration in self.declarations().items():
            declaration.check(self.value_of(name))

    @classmethod
    def declarations(cls) -> dict[str, Declaration]:
        found = {}
        for member in fields(cls):
            if "option" in member.metadata:
                found[member.name] = Declaration(
                    member.name, member.type, member.default, **member.metadata["option"]
                )
                continue
            for name, declaration in member.metadata["holds"].declarations().items():
                if name not in member.metadata["without"]:
                    found[name] = declaration
        return found

    @classmethod
    def from_given(cls, given: Mapping[str, Any]) -> Self:
        """Takes its options out of `given`, and ignores any others."""
        values = {}
        for member in fields(cls):
            if "holds" in member.metadata:
                values[member.name] = member.metadata["holds"].from_given(given)
            elif member.name in given:
                values[member.name] = given[member.name]
        return cls(**values)

    def value_of(self, name: str) -> Any:
        """None for an option that this class does not have."""
        for member in fields(self):
            if member.name == name:
                return getattr(self, name)
            if "holds" in member.metadata and name in member.metadata["holds"].declarations():
                return getattr(self, member.name).value_of(name)
        return None

    def refuse(self, names: Iterable[str], circumstance: str) -> None:
        """For options that the data turns out to have no use for."""
        declarations = self.declarations()
        for name in names:
            value = self.value_of(name)
            if name in declarations and value != declarations[name].default:
                flag = declarations[name].flag_for(value)
                raise InputError(f"{flag} does not apply {circumstance}.")


def flag_of(name: str) -> str:
    """`false_accepts` is --false-accepts, and `not_` is --not."""
    return "--" + name.strip("_").replace("_", "-")


def one_of(words: Sequence[str]) -> str:
    *others, last = words
    return f"{', '.join(others)} or {last}" if others else last


def texts_in(value: str | Sequence[str] | None) -> list[str]:
    """The values of an option that may be repeated."""
    return [value] if isinstance(value, str) else list(value or [])


def names_in(value: str | Sequence[str] | None) -> list[str]:
    """The names in a list, or in a line of CSV, where a name with a comma is quoted."""
    parts = next(csv.reader([value]), []) if isinstance(value, str) else value or []
    return list(dict.fromkeys(part.strip() for part in parts if part.strip()))
