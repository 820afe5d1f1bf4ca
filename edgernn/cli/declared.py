"""From declared options to a command's parameters, and to --help in sections."""

import inspect
from collections import Counter
from collections.abc import Callable, Iterable
from typing import Annotated, Any, TypeVar, get_args

from typer import Option
from typer.core import TyperCommand

from edgernn.errors import InputError
from edgernn.formats.options import Declaration, flag_of

Command = TypeVar("Command", bound=Callable[..., None])
METAVARS = {int: "N", float: "NUMBER", str: "TEXT"}
GIVEN_ONCE = {
    "A,B,C": "Give it once, with commas between the names.",
    "FOLDER": "Give one folder. It may hold links to others.",
}


def with_options(declarations: Iterable[Declaration]) -> Callable[[Command], Command]:
    """Typer reads a command's signature, so this puts the options there in place of `**options`."""

    def decorate(command: Command) -> Command:
        signature = inspect.signature(command)
        named = [p for p in signature.parameters.values() if p.kind is not p.VAR_KEYWORD]
        parameters = [*named, *map(_parameter, declarations)]
        command.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
        return command

    return decorate


def _parameter(declaration: Declaration) -> inspect.Parameter:
    """Its default is None, so that a value given at the default can be told from no value."""
    kind: Any = (get_args(declaration.kind) or [declaration.kind])[0]  # of `int | None`, int
    flags, help = flag_of(declaration.name), declaration.help
    if declaration.opposite:
        flags += f"/{declaration.opposite}"
    if declaration.default is not None and kind is not bool:
        help += f"  [default: {declaration.default}]"
    metavar = declaration.metavar or "|".join(declaration.choices) or METAVARS.get(kind)
    details = Option(flags, help=help, metavar=metavar, rich_help_panel=declaration.section)
    if declaration.repeats:
        kind = list[kind]
    return inspect.Parameter(
        declaration.name,
        inspect.Parameter.KEYWORD_ONLY,
        default=None,
        annotation=Annotated[kind | None, details],
    )


class EdgernnCommand(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Of a repeated option only the last counts. With names or folders, all were meant."""
        _, _, occurrences = self.make_parser(ctx).parse_args(list(args))
        for parameter, count in Counter(occurrences).items():
            if count > 1 and parameter.metavar in GIVEN_ONCE:
                raise InputError(
                    f"{parameter.opts[0]} is given {count} times. {GIVEN_ONCE[parameter.metavar]}"
                )
        return super().parse_args(ctx, args)

    def format_options(self, ctx: Any, formatter: Any) -> None:
        """Lists each option under its `rich_help_panel`, which typer ignores in plain help."""
        sections: dict[str, list[tuple[str, str]]] = {}
        for parameter in self.get_params(ctx):
            usual = "Arguments" if parameter.param_type_name == "argument" else "Options"
            heading = getattr(parameter, "rich_help_panel", None) or usual
            if record := parameter.get_help_record(ctx):
                sections.setdefault(heading, []).append(record)
        for heading, records in sections.items():
            with formatter.section(heading):
                formatter.write_dl(records)
