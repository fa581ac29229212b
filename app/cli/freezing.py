"""`graphdef-ir freeze`."""

import sys
from typing import TYPE_CHECKING, Annotated, Any

import typer

import graphdef_ir
from graphdef_ir.app.cli import options, suffixes, terminal, writing
from graphdef_ir.app.cli.edit_flags import edits_in, edits_of_flags, items, with_edit_flags
from graphdef_ir.app.cli.guard import Guard
from graphdef_ir.app.cli.layout import MODEL_NAMES
from graphdef_ir.app.cli.reading import open_input, read_piped, require_one_stream
from graphdef_ir.app.cli.streams import STREAM
from graphdef_ir.app.cli.terminal import working
from graphdef_ir.schemas.options import Encoding, Kind

if TYPE_CHECKING:
    from graphdef_ir import Frozen

_CHOOSING = {"extract": None, "input": None, "signature": None, "lift": False}


@with_edit_flags
def freeze(
    context: typer.Context,
    source: Annotated[
        str,
        typer.Argument(
            metavar="MODEL",
            help="A SavedModel, a .meta file, a graph, an archive of one, or - for standard input.",
        ),
    ],
    output: options.Output = STREAM,
    checkpoint: Annotated[
        str | None,
        typer.Option(
            metavar="PATH",
            help="A checkpoint's prefix, file, folder or archive. [default: the model's own]",
        ),
    ] = None,
    drop_writes: Annotated[
        bool,
        typer.Option("--drop-writes", help="Drop writes to variables if nothing reads the result."),
    ] = False,
    tags: Annotated[
        str | None,
        typer.Option(
            metavar="A,B",
            help="The tags of the meta graph. [default: a set with serve, or the empty one]",
        ),
    ] = None,
    kind: Annotated[Kind | None, typer.Option(help="What to write. [default: graph_def]")] = None,
    encoding: options.WriteEncoding = None,
    float16: options.Float16 = False,
    force: options.ForceEdits = False,
    weights: options.WeightsFrom = None,
    as_json: options.AsJson = False,
    verbose: options.Verbose = False,
) -> None:
    """Make one flat graph of a model and its variables, which runs by itself.

    It keeps the signature serving_default, or the only one, unless --signature or --extract says
    otherwise. --set-value and --replace-uses run first, and the other edits on the frozen graph.
    """
    flags = context.params
    require_one_stream(source, checkpoint, flags["edits"], weights)
    guard = Guard(context.obj, output)
    edits = [*edits_in(flags["edits"], guard), *edits_of_flags(flags | _CHOOSING), *_choice(flags)]
    by_suffix = suffixes.encoding_of(output)
    prints_all = as_json and guard.is_stdout
    if prints_all and (kind or encoding):
        raise typer.BadParameter("With --json, a model needs a file: name one with -o.")
    as_document = prints_all or (by_suffix == "json" and not (kind or encoding))
    encoding = "binary" if as_document else encoding or by_suffix or "binary"
    with working(f"Reading {source}", invalid=terminal.TROUBLE, source=source):
        model = open_input(source, guard)
        held = None if weights is None else open_input(weights, guard)
    with working(f"Freezing {source}"):
        frozen = graphdef_ir.freeze_model(
            model,
            checkpoint=None if checkpoint is None else _checkpoint(checkpoint, guard),
            tags=tags,
            edits=edits,
            drop_writes=drop_writes,
            kind=kind or suffixes.kind_of(output) or "graph_def",
            encoding=encoding,
            float16=float16,
            force=force,
            weights=held,
            verbose=verbose,
            limits=guard.limits,
        )
    terminal.print_diagnostics(frozen.diagnostics, frozen.errors + frozen.warnings, err=True)
    terminal.print_renames(frozen.renames, err=True)

    from graphdef_ir.converter.api.freezing import document_of, report_of
    from graphdef_ir.converter.api.text import dump_json

    with terminal.reporting():
        for path in frozen.asset_paths:
            guard.protect_file(path)
        if prints_all:
            terminal.print_json_text(
                dump_json(report_of(frozen, document_of(frozen, guard.limits)))
            )
            return
        if as_document:
            writing.write_file(
                guard, dump_json(document_of(frozen, guard.limits)), "json", "document"
            )
        else:
            _write(guard, frozen, encoding)
    if as_json:
        terminal.print_json(report_of(frozen))
    else:
        _print(frozen, verbose=verbose, err=guard.is_stdout or sys.stdout is None)


def _choice(flags: dict[str, Any]) -> list[dict[str, Any]]:
    """Unlike `edit`, this has outputs by default, so each of these flags may stand alone."""
    ends = {"outputs": items(flags["extract"]), "inputs": items(flags["input"])}
    edit = {"edit": "extract", **ends, "signature": flags["signature"], "lift": flags["lift"]}
    return [edit] if any(flags[name] for name in _CHOOSING) else []


def _checkpoint(argument: str, guard: Guard) -> str | bytes:
    piped = read_piped(argument, guard)
    guard.protect(argument, data=piped)
    return argument if piped is None else piped


def _write(guard: Guard, frozen: "Frozen", encoding: Encoding) -> None:
    folder = writing.saved_model_folder(guard.output) if frozen.kind == "saved_model" else None
    if folder is None:
        writing.write_file(guard, frozen.model, encoding, frozen.kind)
    elif encoding in MODEL_NAMES:
        writing.write_folder(guard, folder, MODEL_NAMES[encoding], frozen.model)
    else:
        raise terminal.Trouble("TensorFlow loads a SavedModel folder only in binary or text")


def _print(frozen: "Frozen", *, verbose: bool, err: bool) -> None:
    terminal.print_changes(frozen.changes, verbose=verbose, err=err)
    taken = frozen.taken
    facts = [
        ("version", taken.version),
        ("tags", None if taken.tags is None else ",".join(taken.tags) or "(none)"),
        ("signature", taken.signature),
        ("checkpoint", taken.checkpoint),
        *(("asset", path) for path in taken.assets),
    ]
    terminal.print_table((row for row in facts if row[1] is not None), title="Taken", err=err)
    for title, infos in (
        ("Inputs", frozen.signature.inputs),
        ("Outputs", frozen.signature.outputs),
    ):
        rows = ((key, info.value, info.dtype or "", info.shape) for key, info in infos.items())
        terminal.print_table(rows, title=title, err=err)
