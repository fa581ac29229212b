"""`graphdef-ir import`, `export` and `check`."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

import graphdef_ir
from graphdef_ir.app.cli import losses, options, terminal, writing
from graphdef_ir.app.cli.guard import Guard
from graphdef_ir.app.cli.reading import open_input, read_bytes, read_either, require_one_stream
from graphdef_ir.app.cli.streams import STREAM
from graphdef_ir.app.cli.terminal import working
from graphdef_ir.schemas.options import ControlFlow, Encoding, Kind, Weights

if TYPE_CHECKING:
    from graphdef_ir import Document
    from graphdef_ir.converter.api.files import OpenModel
    from graphdef_ir.converter.targets.tensorflow.companions import Companions


def import_(
    context: typer.Context,
    model: Annotated[
        str,
        typer.Argument(
            metavar="MODEL", help="A file, a SavedModel folder, or - for standard input."
        ),
    ],
    output: options.Output = STREAM,
    kind: options.ReadKind = None,
    encoding: options.ReadEncoding = None,
    tags: options.Tags = None,
    weights: Annotated[
        Weights, typer.Option(help="With detach, write a digest in place of each large tensor.")
    ] = "inline",
    control_flow: Annotated[
        ControlFlow,
        typer.Option(help="With regions, nest the bodies of If, Case and While in the node."),
    ] = "functions",
) -> None:
    """Turn a model into a document."""
    guard = Guard(context.obj, output)
    loss = losses.of_original if weights == "inline" else None
    with working(f"Importing {model}", source=model):
        from graphdef_ir.converter.api.conversions import import_shared

        opened = open_input(model, guard, loss)
        document = import_shared(opened, kind, encoding, tags, weights, context.obj, control_flow)
        text = graphdef_ir.dump_document(document)
    terminal.print_diagnostics(document.diagnostics, 0, err=True)
    with terminal.reporting():
        writing.write_file(guard, text, "json", "document")


def export(
    context: typer.Context,
    document: Annotated[
        str, typer.Argument(metavar="DOCUMENT", help="A file, or - for standard input.")
    ],
    output: options.Output = STREAM,
    kind: options.WriteKind = None,
    function: options.Function = None,
    encoding: options.WriteEncoding = None,
    float16: options.Float16 = False,
    names: options.NamesOption = "unique",
    retvals: options.RetvalsOption = "keep",
    force: options.Force = False,
    fail_on_warnings: options.FailOnWarnings = False,
    shapes: options.ShapesOption = "off",
    weights: options.WeightsFrom = None,
) -> None:
    """Check a document, and turn it into a model."""
    require_one_stream(document, weights)
    guard = Guard(context.obj, output)
    with working(f"Reading {document}"):
        data = read_bytes(document, guard)
    rest = {"function": function, "names": names, "retvals": retvals, "force": force}
    rest |= {"shapes": shapes, "float16": float16}
    held = open_weights(weights, guard)
    write_model(data, guard, kind, encoding, held, None, fail_on_warnings=fail_on_warnings, **rest)


def check(
    context: typer.Context,
    source: options.Source,
    kind: options.WriteKind = None,
    function: options.Function = None,
    encoding: options.WriteEncoding = None,
    float16: options.Float16 = False,
    names: options.NamesOption = "unique",
    retvals: options.RetvalsOption = "keep",
    force: options.Force = False,
    fail_on_warnings: options.FailOnWarnings = False,
    shapes: options.ShapesOption = "warn",
    max_diagnostics: options.MaxDiagnostics = 100,
    weights: options.WeightsFrom = None,
    tags: options.Tags = None,
    as_json: options.AsJson = False,
) -> None:
    """Say what export would find and do. The exit status is 1 if it would refuse."""
    require_one_stream(source, weights)
    guard = Guard(context.obj)
    read = read_either(source, guard, tags)
    with working(f"Checking {source}"):
        report = graphdef_ir.check_document(
            read.document,
            kind=kind,
            function=function,
            encoding=encoding or "binary",
            float16=float16,
            names=names,
            retvals=retvals,
            force=force,
            fail_on_warnings=fail_on_warnings,
            shapes=shapes,
            max_diagnostics=max_diagnostics,
            weights=None if weights is None else open_input(weights, guard),
            limits=context.obj,
        )
    if fail_on_warnings and read.warnings:
        report.ok = False
    if as_json:
        terminal.print_json(report)
    else:
        from graphdef_ir.converter.api.text import counted

        terminal.print_diagnostics(report.diagnostics, report.errors + report.warnings, err=False)
        terminal.print_renames(report.renames, err=False)
        counts = {"error": report.errors, "warning": report.warnings, "rename": len(report.renames)}
        terminal.echo(", ".join(counted(count, noun) for noun, count in counts.items()))
    raise typer.Exit(0 if report.ok else terminal.FOUND)


def open_weights(weights: str | None, guard: Guard) -> "OpenModel | None":
    with working(f"Reading {weights}"):
        return None if weights is None else open_input(weights, guard, losses.of_weights)


def write_model(
    document: "Document | bytes",
    guard: Guard,
    kind: Kind | None,
    encoding: Encoding | None,
    weights: "OpenModel | None",
    beside: "Companions | None",
    **rest: Any,
) -> None:
    """A SavedModel's folder gets its other files from `beside`, or else from `weights`."""
    from graphdef_ir.converter.targets.tensorflow.companions import Companions

    kind, encoding = writing.form_of(guard.output, kind, encoding)
    with working("Exporting"):
        done = graphdef_ir.export_model(
            document, kind=kind, encoding=encoding, weights=weights, limits=guard.limits, **rest
        )
    terminal.print_diagnostics(done.diagnostics, done.errors + done.warnings, err=True)
    terminal.print_renames(done.renames, err=True)
    with terminal.reporting():
        writing.write_export(guard, done, encoding, beside or Companions(weights))
