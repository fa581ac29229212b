"""`graphdef-ir run`, and the report of `diff --run` and `freeze --verify`."""

from math import prod
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import graphdef_ir
from graphdef_ir.app.cli import terminal
from graphdef_ir.app.cli.options import AsJson, files_of, with_flags
from graphdef_ir.app.cli.terminal import print_table, working
from graphdef_ir.schemas.options import RunOptions

if TYPE_CHECKING:
    from graphdef_ir.schemas.running import Comparison, Computed, Fed


@with_flags(RunOptions)
def run(
    context: typer.Context,
    source: Annotated[
        str, typer.Argument(metavar="MODEL", help="Any model or document, or an .onnx file.")
    ],
    output: Annotated[
        str | None,
        typer.Option("--output", "-o", metavar="FILE.npz", help="Save the outputs by key."),
    ] = None,
    as_json: AsJson = False,
    **given: Any,
) -> None:
    """Run a model and show its outputs.

    This needs TensorFlow or ONNX Runtime. Inputs that you do not feed get made-up, valid values.
    """
    from graphdef_ir.converter.api.views import npz_of
    from graphdef_ir.converter.output.suffixes import ARRAYS

    files = files_of(context)
    if output and Path(output).suffix.lower() not in ("", ".npz"):
        raise typer.BadParameter("The outputs are saved by key: end the name of -o in .npz.")
    if output and as_json and files.is_stdout:
        raise typer.BadParameter("With --json, the outputs need a file: name one with -o.")
    model, options = files.runnable(source), files.options(given)
    with working(f"Running {source}", invalid=terminal.TROUBLE):
        outputs = graphdef_ir.run_model(model, **options)
        report, written = outputs.report(), npz_of(outputs) if output else None
    if written:
        files.save_bytes(written, ARRAYS)
    if as_json:
        terminal.print_json(report)
        return
    err = bool(output) and files.reports_to_stderr
    terminal.echo(f"Ran on {report.engine}.", err=err)
    _print_inputs(report.inputs, err=err)
    rows = ((key, y.dtype, y.shape, _range(y), _first(y)) for key, y in report.outputs.items())
    print_table(rows, title="Outputs", err=err)


def print_comparison(found: "Comparison", *, err: bool = False) -> None:
    terminal.echo(f"Ran on {' and '.join(dict.fromkeys(found.engines))}.", err=err)
    _print_inputs(found.inputs, err=err)
    rows = ((key, one.verdict, one.message) for key, one in found.outputs.items())
    print_table(rows, title="Compared", err=err)
    if first := found.first_difference:
        names = " / ".join(dict.fromkeys([first.before, first.after]))
        how = "although its inputs agree" if first.inputs_agree else "of those that both have"
        title = f"First tensor that differs {how}"
        print_table([(names, first.op, first.difference.message)], title=title, err=err)
    print_table(((note,) for note in found.notes), title="Notes", err=err)


def _print_inputs(inputs: "dict[str, Fed]", *, err: bool) -> None:
    rows = ((k, x.dtype, x.shape, "made up" if x.made_up else "given") for k, x in inputs.items())
    print_table(rows, title="Fed", err=err)


def _range(output: "Computed") -> str:
    parts = [] if output.min is None else [f"{_spelled(output.min)} to {_spelled(output.max)}"]
    return ", ".join(parts + [f"{output.not_finite:,} not finite"] * bool(output.not_finite))


def _first(output: "Computed") -> str:
    first = [*map(_spelled, output.first.numpy().tolist())]
    return f"[{', '.join(first if len(first) == prod(output.shape) else [*first, '…'])}]"


def _spelled(element: object) -> str:
    if isinstance(element, bytes):
        return f"{element.decode(errors='backslashreplace')!r:.40}"
    return f"{element:.6g}" if isinstance(element, float | complex) else str(element)
