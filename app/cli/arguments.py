"""What holds for every subcommand: how `--help` is printed, and which arguments are refused."""

from collections import Counter, defaultdict
from typing import Any

import typer
from typer.core import TyperCommand, TyperGroup

from graphdef_ir.app.cli import terminal

INPUTS = ("source", "before", "after", "weights", "edits", "checkpoint", "set_weights", "feeds")
# A file's name is bytes, and need not be text. Every other argument ends up in a graph.
_PATHS = (*INPUTS, "parts", "output")
_FITS_A_SCREEN = 20
_FIRST = ("Arguments", "Options", "Reading", "Writing")


def _print_help(context: Any, _: object, wanted: bool) -> None:
    if wanted:
        terminal.echo(context.get_help())
        raise typer.Exit


def _reporting(option: Any) -> Any:
    """Typer's own `--help` ends in a traceback on a full disk."""
    option.callback = _print_help
    return option


def _refuse_repeats(command: Any, context: Any, args: list[str]) -> None:
    """Typer would keep the last value of an option that takes only one."""
    _, _, given = command.make_parser(context).parse_args(args=list(args))
    for option, count in Counter(given).items():
        if count > 1 and not (option.multiple or option.is_flag):
            raise typer.BadParameter("It takes one value, and is given twice.", context, option)


class Command(TyperGroup):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _refuse_repeats(self, ctx, args)
        return super().parse_args(ctx, args)

    def get_help_option(self, ctx: Any) -> Any:
        return _reporting(super().get_help_option(ctx))


class Subcommand(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _refuse_repeats(self, ctx, args)
        return super().parse_args(ctx, args)

    def get_help_option(self, ctx: Any) -> Any:
        return _reporting(super().get_help_option(ctx))

    def format_options(self, ctx: Any, formatter: Any) -> None:
        """List a long set of options under headings, with the most used ones first."""
        parameters = self.get_params(ctx)
        if len(parameters) <= _FITS_A_SCREEN:
            super().format_options(ctx, formatter)
            return
        sections = defaultdict[str, list[Any]](list, {heading: [] for heading in _FIRST})
        for parameter in parameters:
            usual = "Help" if parameter.name == "help" else f"{parameter.param_type_name.title()}s"
            heading = getattr(parameter, "rich_help_panel", None) or usual
            sections[heading].append(parameter.get_help_record(ctx))
        for heading, rows in sections.items():
            with formatter.section(heading):
                formatter.write_dl(rows)

    def invoke(self, ctx: Any) -> Any:
        for parameter in self.params:
            if parameter.name not in _PATHS:
                given = ctx.params.get(parameter.name)
                for value in given if isinstance(given, list | tuple) else [given]:
                    require_text(str(value), parameter.opts[0])
        return super().invoke(ctx)


def require_text(argument: str, hint: str) -> None:
    """Python gives each byte that it cannot decode as a lone surrogate."""
    try:
        argument.encode()
    except UnicodeEncodeError:
        shown = repr(argument.encode(errors="surrogateescape")).removeprefix("b")
        raise typer.BadParameter(f"{shown} is not UTF-8.", param_hint=hint) from None
