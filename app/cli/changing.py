"""`graphdef-ir edit` and `merge`."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import graphdef_ir
from graphdef_ir.app.cli import losses, options, suffixes, terminal, writing
from graphdef_ir.app.cli.arguments import require_text
from graphdef_ir.app.cli.converting import open_weights, write_model
from graphdef_ir.app.cli.edit_flags import edits_in, edits_of_flags, from_and_to, with_edit_flags
from graphdef_ir.app.cli.guard import Guard
from graphdef_ir.app.cli.reading import Input, read_either, require_one_stream
from graphdef_ir.app.cli.streams import STREAM
from graphdef_ir.app.cli.terminal import working

if TYPE_CHECKING:
    from graphdef_ir import Edited
    from graphdef_ir.converter.api.files import OpenModel


@with_edit_flags
def edit(
    context: typer.Context,
    source: options.Source,
    output: options.Output = STREAM,
    tags: options.Tags = None,
    kind: options.WriteKind = None,
    encoding: options.WriteEncoding = None,
    float16: options.Float16 = False,
    force: options.ForceEdits = False,
    weights: options.WeightsFrom = None,
    as_json: options.AsJson = False,
    verbose: options.Verbose = False,
) -> None:
    """Change a model or a document. The edits run in the order of this list.

    The result is a document if the output ends in .json, a model if it ends in .pb or .pbtxt,
    and otherwise what the input was.
    """
    edits = context.params["edits"]
    require_one_stream(source, edits, weights)
    guard = Guard(context.obj, output)
    listed = [*edits_in(edits, guard), *edits_of_flags(context.params)]
    if not listed and edits is None:
        raise typer.BadParameter("Give at least one edit, such as --strip-devices.")
    if force:
        listed = [e | {"force": True} if _is_edit(e, "set_shape") else e for e in listed]
    read = _read(source, guard, tags)
    held = open_weights(weights, guard)
    with working(f"Editing {source}"):
        edited = graphdef_ir.edit_document(
            read.document, listed, weights=held, verbose=verbose, limits=context.obj
        )
        if (
            read.model
            and held
            and not (held.saved_model and _takes_variables(edited, context.params))
        ):
            from graphdef_ir.converter.targets.tensorflow.companions import require_same_model

            require_same_model(read.model, held)
    strips = any(_is_edit(one, "strip_debug_info") for one in listed)
    deliver(context, guard, edited, read, held, strips_debug_info=strips)


def merge(
    context: typer.Context,
    parts: Annotated[
        list[str],
        typer.Argument(
            metavar="[PREFIX=]FILE...",
            help="Models or documents. A prefix defaults to the file's name.",
        ),
    ],
    output: options.Output = STREAM,
    connect: Annotated[
        list[str] | None,
        typer.Option(metavar="FROM=TO", help="Feed an output into an input. May be repeated."),
    ] = None,
    kind: options.WriteKind = None,
    encoding: options.WriteEncoding = None,
    float16: options.Float16 = False,
    force: options.Force = False,
    weights: options.WeightsFrom = None,
    as_json: options.AsJson = False,
    verbose: options.Verbose = False,
) -> None:
    """Make one graph of several. The result is written as that of `edit` is."""
    named = [_prefix_and_file(part) for part in parts]
    require_one_stream(*(file for _, file in named), weights)
    connections = [from_and_to("--connect", text) for text in connect or ()]
    for prefix, _ in named:
        require_text(prefix, "a prefix (give one as PREFIX=FILE)")
    guard = Guard(context.obj, output)
    read = [(prefix, _read(file, guard, None)) for prefix, file in named]
    with working("Merging"):
        given = [{"prefix": prefix, "document": held.document} for prefix, held in read]
        merged = graphdef_ir.merge_documents(given, connections, limits=context.obj)
    deliver(context, guard, merged, read[0][1]._replace(model=None), open_weights(weights, guard))


def deliver(
    context: typer.Context,
    guard: Guard,
    edited: "Edited",
    like: Input,
    weights: "OpenModel | None",
    *,
    strips_debug_info: bool = False,
) -> None:
    from graphdef_ir.converter.api.text import dump_json
    from graphdef_ir.converter.targets.tensorflow.companions import Companions

    flags = context.params
    output, kind, encoding = flags["output"], flags["kind"], flags["encoding"]
    if flags["as_json"] and guard.is_stdout:
        if kind or encoding:
            raise typer.BadParameter("With --json, a model needs a file: name one with -o.")
        terminal.print_json_text(dump_json(edited))
        return
    by_suffix = suffixes.encoding_of(output)
    wants_model = like.is_model or output.endswith("/") or flags["weights"] is not None
    as_model = wants_model if by_suffix is None else by_suffix != "json"
    if as_model or kind or encoding or flags["float16"]:
        # A kind is a message, which a TensorFlow.js model is not.
        usual = "binary" if kind and like.encoding == "tfjs" else like.encoding
        encoding = encoding or by_suffix or usual
        rest = {"force": flags["force"], "float16": flags["float16"]}
        beside = Companions(weights or like.model, weights is None, strips_debug_info)
        write_model(edited.document, guard, kind, encoding, weights, beside, **rest)
    else:
        with terminal.reporting():
            if flags["weights"] is not None:
                guard.protect(flags["weights"])
            writing.write_file(guard, dump_json(edited.document), "json", "document")
    if flags["as_json"]:
        terminal.print_json({"changes": edited.changes})
    else:
        # The result is written by now, so a closed standard output is no reason to fail.
        err = guard.is_stdout or sys.stdout is None
        terminal.print_changes(edited.changes, verbose=flags["verbose"], err=err)


def _read(source: str, guard: Guard, tags: str | None) -> Input:
    from graphdef_ir.converter.api.sources import require_serving

    read = read_either(source, guard, tags, losses.of_original)
    if tags is None and not isinstance(read.document, bytes):
        with terminal.reporting(invalid=terminal.TROUBLE, source=source):
            require_serving(read.document)
    return read


def _is_edit(edit: object, name: str) -> bool:
    """An entry of `--edits` has not been validated yet."""
    return isinstance(edit, dict) and edit.get("edit") == name


def _takes_variables(edited: "Edited", flags: dict[str, Any]) -> bool:
    """Whether the result is a SavedModel's folder, and has variables."""
    meta, folder = edited.document.meta_graph, writing.saved_model_folder(flags["output"])
    is_saved_model = (flags["kind"] or edited.document.kind) == "saved_model"
    return bool(is_saved_model and folder and meta and meta.saver)


def _prefix_and_file(part: str) -> tuple[str, str]:
    if "=" in part and not os.path.lexists(part):
        prefix, _, file = part.partition("=")
        return prefix, file
    stem = Path(os.path.realpath(part)).stem.removesuffix(".tar")
    return ("stdin" if part == STREAM else stem), part
