"""Derives a subcommand's flags from the declaration of its options."""

import contextlib
import functools
import inspect
import re
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Annotated, Any

import typer

import graphdef_ir
from graphdef_ir.app.cli import terminal
from graphdef_ir.app.cli.arguments import INPUTS
from graphdef_ir.schemas.options import WRITING, Option, Source, declared

if TYPE_CHECKING:
    from graphdef_ir.app.cli.files import Files

Subcommand = Callable[..., None]

File = Annotated[
    str,
    typer.Argument(
        metavar="FILE",
        help="A model (a file, folder or archive), a document, or - for standard input.",
    ),
]
Output = Annotated[
    str,
    typer.Option(
        "--output",
        "-o",
        metavar="PATH",
        help="Where to write; - is standard output. The suffix chooses the format: "
        ".pb, .pbtxt, .json, .onnx or .zip.",
    ),
]
OneFormatOutput = Annotated[
    str,
    typer.Option("--output", "-o", metavar="PATH", help="Where to write; - is standard output."),
]
AsJson = Annotated[
    bool,
    typer.Option("--json", help="Print JSON, as the HTTP route gives it.", rich_help_panel=WRITING),
]
_SHORT = {"verbose": ["-v"]}


def with_flags(options: Any) -> Callable[[Subcommand], Subcommand]:
    """Add a flag for each option. The subcommand gets those that are given as `**given`."""

    def decorate(command: Subcommand) -> Subcommand:
        *own, _ = inspect.signature(command).parameters.values()
        flags = {option.name: option for option in declared(options)}
        for parameter in own:
            flags.pop(parameter.name, None)

        @functools.wraps(command)
        def with_given(**values: Any) -> None:
            given = {name: _parsed(option, values.pop(name)) for name, option in flags.items()}
            command(**values, **{name: value for name, value in given.items() if value is not None})

        parameters = [*own, *map(_parameter, flags.values())]
        with_given.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        with_given.__annotations__ = {one.name: one.annotation for one in parameters}
        return with_given

    return decorate


def files_of(context: typer.Context) -> "Files":
    from graphdef_ir.app.cli.files import Files  # It loads numpy and protobuf.

    given = context.params
    parts = [part.rpartition("=")[2] for part in given.get("parts", ())]
    if [*parts, *map(given.get, INPUTS)].count("-") > 1:
        raise typer.BadParameter("Standard input can be read only once.")
    return Files(context.obj, context.params.get("output") or "-")


@contextlib.contextmanager
def usage_errors() -> Iterator[None]:
    """Report the library's refusal of an option as wrong usage."""
    try:
        yield
    except graphdef_ir.InvalidError as error:
        raise typer.BadParameter(_as_flags(str(error))) from None


def _as_flags(text: str) -> str:
    """Spell each `option_name` in a sentence as --option-name."""
    return re.sub(r"`([a-z_0-9]+)`", lambda found: terminal.flag(found[1]), text)


def _parameter(option: Option) -> inspect.Parameter:
    about, kind, text = option.about, option.type, _as_flags(option.about.help)
    if option.is_repeatable:
        kind, text = list[str], f"{text} May be repeated."
    elif kind == Source or option.default == ():
        kind = str  # The name of a file.
    if default := about.left_out or option.default:
        text += f" [default: {default}]"
    flag = typer.Option(
        *map(terminal.flag, reversed(option.spellings)),
        *_SHORT.get(option.name, ()),
        metavar=about.metavar,
        help=text,
        min=1 if kind is int else None,
        rich_help_panel=about.heading,
    )
    annotation = Annotated[kind | None, flag]  # type: ignore[valid-type]
    return inspect.Parameter(
        option.name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
    )


def _parsed(option: Option, value: Any) -> Any:
    if value and option.is_repeatable and not option.takes_pairs:
        # No legal name holds a comma.
        return [item.strip() for text in value for item in text.split(",")]
    return value
