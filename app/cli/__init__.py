"""The `graphdef-ir` command. Subcommands import what is heavy only when they run."""

import typer

from graphdef_ir.app.cli.serve import serve

# Plain help, because importing Rich would double the time that `--help` takes.
main = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


@main.callback()
def _describe() -> None:
    """TensorFlow graphs to a JSON IR and back, exactly, without TensorFlow."""


main.command()(serve)
