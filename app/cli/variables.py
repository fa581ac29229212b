"""`graphdef-ir variables`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import graphdef_ir
from graphdef_ir.app.cli import terminal
from graphdef_ir.app.cli.looking import size_in_words, totals_in_words
from graphdef_ir.app.cli.options import AsJson, files_of
from graphdef_ir.app.cli.terminal import print_table, working

if TYPE_CHECKING:
    from graphdef_ir.schemas.variables import Variable


def variables(
    context: typer.Context,
    source: Annotated[
        str,
        typer.Argument(
            metavar="MODEL",
            help="A model, a checkpoint's prefix, file or folder, or an archive of either.",
        ),
    ],
    names: Annotated[
        list[str] | None,
        typer.Argument(metavar="[NAME]...", help="The keys or names of variables to read."),
    ] = None,
    output: Annotated[
        str | None,
        typer.Option(
            "--output", "-o", metavar="FILE", help="Write the values as .npz, or one as .npy."
        ),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """List, show or save a model's variables or weights.

    Name variables to see their values, or save the values as a numpy file with -o.
    """
    from graphdef_ir.converter.output.suffixes import ARRAYS

    if output is not None and as_json:
        raise typer.BadParameter("Give --json or -o, not both.")
    files = files_of(context)
    model = files.path_or_bytes(source)
    with working(f"Reading {source}", source=source):
        if output is not None:
            written = _numpy_file(model, names or None, output, context.obj)
        else:
            found = graphdef_ir.list_variables(model, names or None, limits=context.obj)
    if output is not None:
        files.save_bytes(written, ARRAYS)
    elif as_json:
        terminal.print_json({"variables": found})
    elif names:
        _print_values(found)
    else:
        _print_list(found)


def _numpy_file(
    model: str | bytes, names: list[str] | None, output: str, limits: graphdef_ir.Limits
) -> bytes:
    from graphdef_ir.converter.api.views import npy_of, npz_of

    path = Path(output)
    suffix, is_device = path.suffix.lower(), path.exists() and not path.is_file()
    if suffix not in ("", ".npy", ".npz") and not is_device:
        raise terminal.Trouble(
            f"{output} would be no {path.suffix} file: write a .npz or a .npy, or use --json"
        )
    is_single = suffix == ".npy"
    if is_single and len(names or ()) != 1:
        raise terminal.Trouble("a .npy file holds one array: name one variable, or write a .npz")
    arrays = graphdef_ir.read_variables(model, names, limits=limits)
    return npy_of(*arrays.popitem()) if is_single else npz_of(arrays)


def _print_list(found: "list[Variable]") -> None:
    from math import prod

    print_table((v.key, v.name or "", v.dtype, v.shape, size_in_words(v.bytes)) for v in found)
    elements, size = sum(prod(v.shape) for v in found), sum(v.bytes for v in found)
    terminal.echo(f"variables: {totals_in_words(len(found), elements, size) or 'none'}")


def _print_values(found: "list[Variable]") -> None:
    for variable in found:
        assert variable.value is not None
        print_table([(variable.key, variable.name or "", variable.dtype, variable.shape)])
        terminal.echo(str(variable.value.numpy()))
