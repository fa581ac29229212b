"""Makes a subject of any model, be it TensorFlow's or an ONNX file."""

import os
from contextlib import suppress
from functools import partial

from graphdef_ir.converter.errors import InvalidError, UnreadableError
from graphdef_ir.converter.findings import quote
from graphdef_ir.converter.model.model import Model
from graphdef_ir.converter.model.reading import Source, read
from graphdef_ir.converter.protos import foreign
from graphdef_ir.converter.protos.files import Files
from graphdef_ir.converter.protos.sources import ModelSource, OpenModel, open_source
from graphdef_ir.converter.run.ends import Wanted
from graphdef_ir.converter.run.engines import Engines
from graphdef_ir.converter.run.graphs import GraphSubject
from graphdef_ir.converter.run.subject import Subject
from graphdef_ir.converter.targets.target import Copied
from graphdef_ir.schemas.options import FeedOptions, Limits


def open_subject(
    source: Source, options: FeedOptions, engines: Engines, checkpoint: ModelSource | None = None
) -> Subject:
    limits = options.limits
    try:
        model = read(source, limits, tags=options.tags, checkpoint=checkpoint, for_serving=True)
    except UnreadableError:
        if (found := _open_onnx(source, limits)) is None:
            raise
        engines.choose("onnxruntime")
        from graphdef_ir.converter.run.onnx_files import OnnxSubject

        if checkpoint is not None:
            raise InvalidError.of(
                "invalid-option", "An ONNX model takes no `checkpoint`."
            ) from None
        return OnnxSubject(found[0], partial(_beside, found[1]), engines, [*options.fetch])
    model = model.copy() if isinstance(source, Model) else model
    return GraphSubject(model, Wanted(options.signature, [*options.fetch]), engines)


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
