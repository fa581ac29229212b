"""`graphdef-ir edit`, `merge` and `freeze`."""

import contextlib
import os
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any

import typer

import graphdef_ir
from graphdef_ir.app.cli import terminal
from graphdef_ir.app.cli.arguments import require_text
from graphdef_ir.app.cli.options import AsJson, File, Output, files_of, usage_errors, with_flags
from graphdef_ir.app.cli.running import print_comparison
from graphdef_ir.app.cli.terminal import working
from graphdef_ir.schemas.edit_options import EditOptions, FreezeOptions, MergeOptions
from graphdef_ir.schemas.options import FORM_OPTIONS

if TYPE_CHECKING:
    from graphdef_ir import Edited, Frozen
    from graphdef_ir.app.cli.files import Files

# A place in the request that the command makes of its flags.
_REQUEST_POINTER = re.compile(r"/(edits|connect|inputs|outputs)/(\d+)|/parts/\d+/prefix")

Parts = Annotated[
    list[str],
    typer.Argument(
        metavar="[PREFIX=]FILE...",
        help="Models or documents. A prefix defaults to the file's name.",
    ),
]


@with_flags(EditOptions)
def edit(
    context: typer.Context,
    source: File,
    output: Output = "-",
    as_json: AsJson = False,
    **given: Any,
) -> None:
    """Rename, rewire, cut or simplify a graph.

    An output that ends in .json is a document, and one that ends in .pb or .pbtxt is a model. With
    no suffix, a model stays a model and a document stays a document. The edits run in a fixed
    order. To choose the order, use --edits.
    """
    from graphdef_ir.converter.api.editing import edit_shared, edits_of_options

    with usage_errors():
        if not (
            edits_of_options(EditOptions(**given))
            or given.keys() & {"edits", "set_weights", *FORM_OPTIONS}
        ):
            raise typer.BadParameter("Give at least one edit, such as --strip-devices.")
    files = files_of(context)
    model, options = (
        files.read(source, given.pop("tags", None), to_change=True),
        files.options(given),
    )
    with working(f"Editing {source}"), _without_pointers_to_flags(options):
        edited = edit_shared(model, EditOptions(**options))
    _deliver(files, edited, given, as_json=as_json)


@with_flags(MergeOptions)
def merge(
    context: typer.Context,
    parts: Parts,
    output: Output = "-",
    as_json: AsJson = False,
    **given: Any,
) -> None:
    """Join several graphs into one.

    Each graph's names get a prefix. Use --connect to feed one graph's output into another's input.
    """
    from graphdef_ir.converter.api.editing import merge_shared

    files, tags = files_of(context), given.pop("tags", None)
    named = [*map(_prefix_and_file, parts)]
    models = [{"prefix": p, "document": files.read(f, tags, to_change=True)} for p, f in named]
    options = files.options(given)
    with working("Merging"), _without_pointers_to_flags(options):
        merged = merge_shared(models, MergeOptions(**options))
    _deliver(files, merged, given, as_json=as_json)


@with_flags(FreezeOptions)
def freeze(
    context: typer.Context,
    source: File,
    output: Output = "-",
    as_json: AsJson = False,
    **given: Any,
) -> None:
    """Convert a model to a frozen graph, ONNX or TensorFlow.js.

    Freezing turns the variables into constants, so that the graph runs by itself. It keeps the
    signature serving_default, or the only signature, unless you pass --signature or --extract.
    --set-value, --replace-uses and --inference run before freezing, and the other edits after it.

    \b
      graphdef-ir freeze saved_model/ --simplify -o frozen.pb
      graphdef-ir freeze saved_model/ -o model.onnx --verify
      graphdef-ir freeze saved_model/ --encoding tfjs -o web/
      graphdef-ir freeze model.ckpt.meta --extract logits -o frozen.pb
    """
    from graphdef_ir.converter.api.editing import edits_of_options
    from graphdef_ir.converter.api.text import dump_json

    with usage_errors():
        edits_of_options(FreezeOptions(**given))
    files = files_of(context)
    prints_all = _prints_all(files, given, as_json=as_json)
    as_document = prints_all or files.wants_document(given)
    model, options = files.open(source), files.options(given)
    with working(f"Freezing {source}"), _without_pointers_to_flags(options):
        frozen = graphdef_ir.freeze_model(
            model, **options | ({} if as_document else files.form(given))
        )
        document = frozen.as_model().document if as_document else None
    if document is None:
        files.save(frozen)
    else:
        terminal.print_findings(frozen, frozen.renames)
        with terminal.reporting():
            for path in frozen.asset_paths:
                files.guard.protect_file(path)
        if prints_all:
            terminal.print_json_text(dump_json(frozen.report(document)))
            return
        files.save_bytes(dump_json(document), "document")
    if as_json:
        terminal.print_json(frozen.report())
    else:
        _print_frozen(frozen, verbose="verbose" in given, err=files.reports_to_stderr)
        if frozen.verified:
            terminal.echo("", err=files.reports_to_stderr)
            print_comparison(frozen.verified, err=files.reports_to_stderr)


@contextlib.contextmanager
def _without_pointers_to_flags(options: dict[str, Any]) -> Iterator[None]:
    """Drop a refusal's pointers into JSON that the user never wrote. Those into --edits stay."""
    try:
        yield
    except graphdef_ir.GraphDefError as error:
        for found in error.diagnostics:
            place = _REQUEST_POINTER.match(found.pointer or "")
            if place and not (
                place[1] == "edits" and int(place[2]) < len(options.get("edits", ()))
            ):
                found.pointer = None
        raise


def _deliver(files: "Files", edited: "Edited", given: dict[str, Any], *, as_json: bool) -> None:
    from graphdef_ir.converter.api.results import sources_of
    from graphdef_ir.converter.api.text import dump_json

    prints_all = _prints_all(files, given, as_json=as_json)
    if prints_all or files.wants_document(given):
        with terminal.reporting():
            sources_of(edited).require_unchanged_state("A document")
    if prints_all:
        terminal.print_json_text(dump_json(edited))
        return
    if files.wants_document(given):
        with terminal.reporting():
            sources_of(edited).require_weights_used()
            if "weights" in given:
                files.guard.protect(given["weights"])
        files.save_bytes(dump_json(edited.document), "document")
    else:
        files.save(edited, **files.form(given))
    if as_json:
        terminal.print_json({"changes": edited.changes})
    else:
        terminal.print_changes(
            edited.changes, verbose="verbose" in given, err=files.reports_to_stderr
        )


def _prints_all(files: "Files", given: dict[str, Any], *, as_json: bool) -> bool:
    """Whether the document and the report go to standard output together."""
    if as_json and files.is_stdout and given.keys() & FORM_OPTIONS:
        raise typer.BadParameter("With --json, a model needs a file: name one with -o.")
    return as_json and files.is_stdout


def _prefix_and_file(part: str) -> tuple[str, str]:
    from graphdef_ir.converter.api.text import prefix_of

    if "=" in part and not os.path.lexists(part):
        prefix, _, file = part.partition("=")
    else:
        prefix, file = "stdin" if part == "-" else prefix_of(os.path.realpath(part)), part
    require_text(prefix, "a prefix (give one as PREFIX=FILE)")
    return prefix, file


def _print_frozen(frozen: "Frozen", *, verbose: bool, err: bool) -> None:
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
