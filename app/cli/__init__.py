"""The `graphdef-ir` command. Subcommands import what is heavy only when they run."""

import atexit
import gc
import os
from typing import Annotated

import typer

from graphdef_ir.app.cli import changing, converting, looking, running, terminal, variables
from graphdef_ir.app.cli.arguments import Command, Subcommand
from graphdef_ir.app.cli.serve import serve
from graphdef_ir.schemas.options import DEFAULT_LIMITS, Limits

# Plain help, because importing Rich would double the time that `--help` takes.
main = typer.Typer(
    cls=Command,
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        terminal.echo(f"graphdef-ir {version('graphdef-ir')}")
        raise typer.Exit


@main.callback()
def _describe(
    context: typer.Context,
    max_nodes: Annotated[
        int,
        typer.Option(
            envvar="GRAPHDEF_IR_MAX_NODES",
            metavar="N",
            min=1,
            help="Refuse a graph with more nodes.",
        ),
    ] = DEFAULT_LIMITS.max_nodes,
    max_nesting: Annotated[
        int,
        typer.Option(
            envvar="GRAPHDEF_IR_MAX_NESTING",
            metavar="N",
            min=1,
            help="Refuse values that nest deeper.",
        ),
    ] = DEFAULT_LIMITS.max_nesting,
    max_unpacked: Annotated[
        int,
        typer.Option(
            envvar="GRAPHDEF_IR_MAX_UNPACKED",
            metavar="BYTES",
            min=1,
            help="Refuse an archive that unpacks to more.",
        ),
    ] = DEFAULT_LIMITS.max_unpacked,
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Print the version."
        ),
    ] = False,
) -> None:
    """Convert TensorFlow graphs to a JSON IR and back, here or as an HTTP service, and saved
    models to ONNX, TensorFlow.js or a frozen graph, without TensorFlow.

    A model is a GraphDef, a SavedModel, a .meta file or a TensorFlow.js model. A document is a
    model in the JSON IR.

    \b
      graphdef-ir inspect saved_model/
      graphdef-ir freeze saved_model/ -o model.onnx
      graphdef-ir freeze saved_model/ --simplify -o frozen.pb
      graphdef-ir import frozen.pb -o document.json

    The exit status is 0 for success, 1 for errors in a graph or for differences, and 2 for wrong
    usage or a file that cannot be read or written.
    """
    # Users set this for old generated code. Protobuf's Python classes are slow, and change the
    # bits of a NaN. Nothing has imported protobuf yet.
    os.environ.pop("PROTOCOL_BUFFERS_PYTHON_IMPLEMENTATION", None)
    # As numpy loads, OpenBLAS starts a thread for each core. This has each spin for 2^16 cycles
    # before it sleeps, where it would spin for longer than a small command works.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "16")
    if context.invoked_subcommand != "serve":
        # The work makes millions of objects and next to no cycles: collecting would only cost.
        # At its exit, Python collects all that is not frozen.
        gc.disable()
        atexit.register(gc.freeze)
    context.obj = Limits(max_nodes=max_nodes, max_nesting=max_nesting, max_unpacked=max_unpacked)


main.command("import", cls=Subcommand)(converting.import_)
for _command in (
    converting.export,
    converting.check,
    looking.inspect,
    looking.shapes,
    variables.variables,
    changing.edit,
    changing.freeze,
    changing.merge,
    running.run,
    looking.diff,
    looking.draw,
    serve,
):
    main.command(cls=Subcommand)(_command)
