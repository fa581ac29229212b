"""`graphdef-ir import`, `export` and `check`."""

from typing import Any

import typer

import graphdef_ir
from graphdef_ir.app.cli import terminal
from graphdef_ir.app.cli.options import AsJson, File, OneFormatOutput, Output, files_of, with_flags
from graphdef_ir.app.cli.terminal import working
from graphdef_ir.schemas.options import CheckOptions, ExportOptions, ImportOptions


@with_flags(ImportOptions)
def import_(
    context: typer.Context, source: File, output: OneFormatOutput = "-", **given: Any
) -> None:
    """Turn a model into a JSON document."""
    from graphdef_ir.converter.api.conversions import import_shared
    from graphdef_ir.converter.output import losses

    files, options = files_of(context), ImportOptions(**given, limits=context.obj)
    model = files.open(source, losses.of_original if options.weights == "inline" else None)
    with working(f"Importing {source}", source=source):
        document = import_shared(model, options)
        text = graphdef_ir.dump_document(document)
    terminal.print_diagnostics(document.diagnostics, 0, err=True)
    files.save_bytes(text, "document")


@with_flags(ExportOptions)
def export(context: typer.Context, source: File, output: Output = "-", **given: Any) -> None:
    """Turn a document into a model, or convert a model's format."""
    files = files_of(context)
    model = files.read(source, given.pop("tags", None))
    options = files.options(given) | files.form(given)
    with working("Exporting"):
        done = graphdef_ir.export_model(model, **options)
    files.save(done)


@with_flags(CheckOptions)
def check(context: typer.Context, source: File, as_json: AsJson = False, **given: Any) -> None:
    """List a graph's errors and warnings.

    This takes the options of export and writes nothing. It also lists the names that export would
    change. The exit status is 1 if export would refuse the graph.
    """
    from graphdef_ir.converter.api.text import counted

    files = files_of(context)
    model, options = files.read(source, given.pop("tags", None)), files.options(given)
    with working(f"Checking {source}"):
        report = graphdef_ir.check_document(model, **options)
    if as_json:
        terminal.print_json(report)
    else:
        terminal.print_findings(report, report.renames, err=False)
        terminal.print_quantized(report.quantized)
        counts = {"error": report.errors, "warning": report.warnings, "rename": len(report.renames)}
        terminal.echo(", ".join(counted(count, noun) for noun, count in counts.items()))
    raise typer.Exit(0 if report.ok else terminal.FOUND)
