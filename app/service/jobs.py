"""What a worker does for each route. Each docstring describes its route in OpenAPI.

A job takes each part as a path, each query parameter that was given, and `limits`, all by keyword.
"""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import graphdef_ir
from graphdef_ir.app.service.answers import Answer, Refusal, json_line
from graphdef_ir.app.service.parts import REPEATED
from graphdef_ir.converter.api import requests
from graphdef_ir.converter.api.conversions import export_written, import_shared
from graphdef_ir.converter.api.editing import merge_shared
from graphdef_ir.converter.api.options import validated
from graphdef_ir.converter.api.results import Edited, file_name, sources_of, written_of
from graphdef_ir.converter.api.text import json_pieces, parse_json, prefix_of
from graphdef_ir.converter.api.views import npz_of
from graphdef_ir.converter.targets.target import Written
from graphdef_ir.schemas.edit_options import EditOptions, MergeOptions
from graphdef_ir.schemas.options import FORM_OPTIONS, ExportOptions, ImportOptions
from graphdef_ir.schemas.running import Comparison
from graphdef_ir.schemas.variables import Variables

SVG, TEXT, NPZ, ZIP = "image/svg+xml", "text/plain", "application/octet-stream", "application/zip"
_IN_DOCUMENT = ("kind", "float16", "int8")
_MAX_HEADER = 1500


def import_(file: Path, **options: Any) -> Answer:
    """Turn a model into a document.

    Opens any message that parses, however broken the graph, so that it can be repaired.
    """
    return _json(import_shared(file, validated(ImportOptions, options)))


def export(document: Path, answer: str = "model", **options: Any) -> Answer:
    """Turn a document into a model.

    Checks the graph, makes its names legal and unique, and writes it.
    """
    return _download(export_written(document, validated(ExportOptions, options)), answer)


def check(document: Path, **options: Any) -> Answer:
    """Say what export would find and do.

    Takes what `/export` takes, and lists its errors, warnings and renames.
    """
    return Answer(json_line(graphdef_ir.check_document(document, **options)))


def inspect(file: Path, **options: Any) -> Answer:
    """Find a model's inputs, outputs and figures.

    Counts include the bodies of functions.
    """
    return Answer(json_line(graphdef_ir.inspect_model(file, **options)))


def shapes(file: Path, **options: Any) -> Answer:
    """Infer the dtype and shape of every tensor.

    Sizes that have one symbol are equal.
    """
    return Answer(json_line(graphdef_ir.infer_shapes(file, **options)))


def variables(file: Path, format: str = "json", **options: Any) -> Answer:
    """List or read a model's variables.

    Every value that is read has its checksum verified.
    """
    if format == "npz":
        return Answer(npz_of(graphdef_ir.read_variables(file, **options)), NPZ)
    return Answer(json_line(Variables(variables=graphdef_ir.list_variables(file, **options))))


def run(file: Path, format: str = "json", **options: Any) -> Answer:
    """Run a model on ONNX Runtime.

    Takes an .onnx file too. The inputs that are not given are made up, so that they are valid.
    """
    outputs = graphdef_ir.run_model(file, **options)
    return Answer(npz_of(outputs), NPZ) if format == "npz" else Answer(json_line(outputs.report()))


def diff(request: Path | None = None, **given: Any) -> Answer:
    """Compare two documents or models by meaning.

    Ignores hints, order, default attrs, debug info and the counters in function names. With `run`,
    it compares their numbers on ONNX Runtime instead.
    """
    if len(given.keys() & {"before", "after"}) != (0 if request else 2):
        raise Refusal(422, "missing-part", "Send the parts 'before' and 'after', and no other.")
    if request and "tags" in given:
        raise Refusal(422, "bad-parameter", "`tags` is for models, and these are documents.")
    if request:
        return _json(requests.run_diff(request, **given))
    return _json(graphdef_ir.diff_models(given.pop("before"), **given))


def draw(document: Path, accept: str | None, **options: Any) -> Answer:
    """Draw the graph or a function.

    Draws any graph, however large or broken, as SVG. Name scopes are folded to fit.
    """
    picture = graphdef_ir.draw_document(document, **options)
    return Answer(picture.encode(), TEXT if accept == TEXT else SVG)


def edit(**given: Any) -> Answer:
    """Run edits on a document or a model.

    Edits run in order, those of the body first. One that names something that is not there is
    refused.
    """
    edited = _edited(**given)
    sources_of(edited).require_unchanged_state("A document")
    return _json(edited)


def edit_and_export(answer: str = "model", **given: Any) -> Answer:
    """Run edits, and write the model.

    Takes what `/edit` takes, and answers as `/export` does.
    """
    return _download(written_of(_edited(**given)), answer)


def merge(**given: Any) -> Answer:
    """Make one graph of several.

    Equal functions are shared, and different ones of one name are kept apart.
    """
    return _json(_merged(**given))


def merge_and_export(answer: str = "model", **given: Any) -> Answer:
    """Make one graph of several, and write the model.

    Takes what `/merge` takes, and answers as `/export` does.
    """
    return _download(written_of(_merged(**given)), answer)


def freeze(file: Path, answer: str = "model", tensors: str = "inline", **options: Any) -> Answer:
    """Make one flat graph of a model and its variables.

    The result runs by itself, and its inputs and outputs are named by the signature's keys.
    """
    options["edits"] = _edits(options.get("edits"))
    if answer in ("model", "zip"):
        frozen = graphdef_ir.freeze_model(file, **options)
        download = _download(written_of(frozen), answer)
        return replace(download, headers={**download.headers, **_verdict(frozen.verified)})
    if answer == "document":
        options = {k: v for k, v in options.items() if k in _IN_DOCUMENT or k not in FORM_OPTIONS}
    frozen = graphdef_ir.freeze_model(file, **options)
    document = (
        frozen.as_model(detach=tensors == "detach").document if answer == "document" else None
    )
    return Answer(
        b"", headers=_counts(written_of(frozen)), pieces=json_pieces(frozen.report(document))
    )


def warm_up() -> None:
    """Make the library load its modules and data, so that the first request does not wait."""
    graphdef_ir.export_model(graphdef_ir.import_json(b'node { name: "a" op: "NoOp" }'))


def _edited(request: Path, edits: str = "", **options: Any) -> Edited:
    return requests.run_edit(request, validated(EditOptions, options | {"edits": _edits(edits)}))


def _merged(request: Path | None = None, **given: Any) -> Edited:
    names = [name for name in given if name.startswith(f"{REPEATED}:")]
    parts = [{"prefix": prefix_of(n.partition(":")[2]), "document": given.pop(n)} for n in names]
    options = validated(MergeOptions, given)
    if request and parts:
        raise Refusal(422, "unknown-part", f"Send a request or each {REPEATED!r}, and not both.")
    return requests.run_merge(request, options) if request else merge_shared(parts, options)


def _edits(text: str | None) -> list[Any]:
    try:
        listed = parse_json(text or "[]")
    except graphdef_ir.UnreadableError:
        listed = None
    if not isinstance(listed, list):
        raise Refusal(422, "bad-parameter", '`edits` is a JSON list, such as [{"edit": "sort"}].')
    return listed


def _json(record: Any) -> Answer:
    return Answer(b"", pieces=json_pieces(record), subject=record)


def _download(written: Written, answer: str) -> Answer:
    """The file's name is for Swagger UI and `curl -OJ`. Text can still be shown in a browser."""
    pieces: Iterable[bytes]
    if answer == "zip" or written.product.named:
        if written.product.folder is None:
            raise Refusal(
                422, "bad-parameter", f"A {written.kind} is one file, and no folder to zip."
            )
        pieces, media_type, name = [written.zip()], ZIP, "model.zip"
    else:
        pieces, media_type, name = written.chunks(), written.target.media_type, file_name(written)
    written.sources.require_weights_used()
    disposition = "attachment" if answer == "zip" or written.target.is_binary else "inline"
    headers = _counts(written) | {"Content-Disposition": f'{disposition}; filename="{name}"'}
    return Answer(b"", media_type, headers=headers, pieces=pieces)


def _counts(written: Written) -> dict[str, str]:
    warnings = written.findings.warnings
    counts: dict[str, float] = {"Renames": len(written.renames), "Warnings": warnings}
    if done := written.quantized:
        counts |= {"Weight-Bytes": done.bytes_after, "Weight-Error": done.largest_error}
    return {f"Graphdef-{name}": str(count) for name, count in counts.items()}


def _verdict(found: Comparison | None) -> dict[str, str]:
    """Say in a header what ran, and what was not compared. Notes may hold a model's own keys."""
    if found is None:
        return {}
    text = " ".join([f"Ran on {' and '.join(dict.fromkeys(found.engines))}.", *found.notes])
    return {"Graphdef-Verified": text.encode("unicode_escape").decode()[:_MAX_HEADER].strip()}
