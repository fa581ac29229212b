"""Makes a subject of any model, be it TensorFlow's or an ONNX file."""

import os
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from graphdef_ir.converter.errors import InvalidError, UnreadableError
from graphdef_ir.converter.findings import quote
from graphdef_ir.converter.model.model import Model
from graphdef_ir.converter.model.reading import Source, read
from graphdef_ir.converter.protos import events, foreign
from graphdef_ir.converter.protos.files import Files
from graphdef_ir.converter.protos.sources import ModelSource, OpenModel, open_source
from graphdef_ir.converter.run.ends import Wanted
from graphdef_ir.converter.run.engines import Engines
from graphdef_ir.converter.run.graphs import GraphSubject
from graphdef_ir.converter.run.subject import Subject
from graphdef_ir.converter.targets.target import Copied
from graphdef_ir.schemas.options import FeedOptions, Limits


def open_subjects(
    sources: Sequence[Source],
    options: FeedOptions,
    engines: Engines,
    checkpoint: ModelSource | None = None,
) -> list[Subject]:
    """A frozen model has no tags or signatures to choose among, so those are for the others."""
    opened = [_open(source, options, engines, checkpoint) for source in sources]
    models = [one for one in opened if isinstance(one, Model)]
    if options.tags is not None and not any(map(_has_tags, models)):
        raise InvalidError.of("unknown-tags", "`tags` is for a SavedModel, and there is none.")
    if options.signature is not None and not models:
        raise InvalidError.of("unknown-signature", "An ONNX model has no `signature` to choose.")
    is_known = any(options.signature in model.shell.signatures for model in models)
    traced = [m for m in models if (meta := m.shell.meta_graph) and meta.object_graph]

    def subject_of(model: Model) -> Subject:
        count = len(model.module.signatures)
        # A name that no signature has may be that of a traced function.
        may_have_it = model in traced and not count if is_known else model in (traced or models)
        has_choice = count > 1 or may_have_it
        wanted = Wanted(options.signature if has_choice else None, [*options.fetch])
        return GraphSubject(model, wanted, engines)

    return [subject_of(one) if isinstance(one, Model) else one for one in opened]


def _has_tags(model: Model) -> bool:
    source = model.sources.graph
    return bool(model.shell.meta_graph or (source and events.is_event_file(source.read())))


def _open(
    source: Source, options: FeedOptions, engines: Engines, checkpoint: ModelSource | None
) -> Model | Subject:
    reading = partial(read, source, options.limits, checkpoint=checkpoint, for_serving=True)
    try:
        model = reading(tags=options.tags)
    except InvalidError:
        if options.tags is None or (model := reading()).shell.meta_graph:
            raise
    except UnreadableError:
        if (found := _open_onnx(source, options.limits)) is None:
            raise
        if checkpoint is not None:
            message = "An ONNX model takes no `checkpoint`."
            raise InvalidError.of("invalid-option", message) from None
        engines.choose("onnxruntime")
        from graphdef_ir.converter.run.onnx_files import OnnxSubject

        return OnnxSubject(found[0], partial(_beside, found[1]), engines, [*options.fetch])
    return model.copy() if isinstance(source, Model) else model


def _open_onnx(source: Source, limits: Limits) -> tuple[bytes, Files | None] | None:
    """Take an ONNX file, or a folder or an archive with one."""
    if not isinstance(source, str | os.PathLike | bytes | bytearray | memoryview | OpenModel):
        return None
    with suppress(UnreadableError):
        opened = open_source(source, limits)
        if isinstance(opened, OpenModel):
            return (data, opened.files) if foreign.is_onnx(data := opened.read()) else None
        if len(names := [name for name in opened.walk() if name.endswith(".onnx")]) == 1:
            folder, _, name = names[0].rpartition("/")
            files = opened.under(folder).confined_to(name)
            return files.read(name), files
    return None


def _beside(files: Files | None, location: str) -> Copied:
    if files is None or location not in files:
        raise UnreadableError.of(
            "missing-file",
            f"The ONNX model keeps weights in {quote(location)}, which did not come with it. "
            "Put that file beside the model, or give an archive of both.",
        )
    return Copied(files, location)
