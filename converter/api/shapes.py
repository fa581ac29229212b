"""The library's shape inference."""

import re
from collections.abc import Mapping, Sequence

from graphdef_ir.converter.api.sources import Either, read_either
from graphdef_ir.converter.errors import InvalidError
from graphdef_ir.converter.findings import Place, quote
from graphdef_ir.converter.ir.node import Node
from graphdef_ir.converter.rewrite.rewriter import Rewriter, refusing_at
from graphdef_ir.converter.serde.regions.origins import Origins
from graphdef_ir.converter.serde.to_core import to_core
from graphdef_ir.converter.views.shapes import shape_report
from graphdef_ir.schemas.options import DEFAULT_LIMITS, Encoding, Kind, Limits
from graphdef_ir.schemas.shapes import ShapeReport
from graphdef_ir.schemas.values import Shape

_SIZE = re.compile(r"[0-9]{1,15}|-1")


def infer_shapes(
    model: Either,
    *,
    input_shapes: Mapping[str, Sequence[int | None] | str] | None = None,
    kind: Kind | None = None,
    encoding: Encoding | None = None,
    tags: str | None = None,
    limits: Limits = DEFAULT_LIMITS,
) -> ShapeReport:
    """The dtype and shape of each tensor of a model or a document, and what cannot run.

    `input_shapes` gives inputs other shapes than their own, such as `{"x": [-1, 4]}`.
    """
    if not isinstance(input_shapes, Mapping | None):
        raise InvalidError.of("invalid-option", "`input_shapes` maps each input to its shape.")
    origins = Origins()
    document = read_either(model, limits, kind, encoding, tags, origins).document
    rewriter = Rewriter(to_core(document))
    given: dict[Node, Shape] = {}
    for key, shape in (input_shapes or {}).items():
        with refusing_at(Place()):
            given |= dict.fromkeys(rewriter.inputs(str(key)), parse_shape(shape))
    report = shape_report(rewriter.module, given)
    origins.relocate(report.diagnostics)
    return report


def parse_shape(given: object) -> Shape:
    """Of a list, a tuple, one of TensorFlow's shapes, or text such as `-1,4`."""
    if isinstance(given, str) and given.strip() == "unknown":
        return "unknown"
    text = given if isinstance(given, str) else str(given)
    listed = text.strip().strip("[]()").strip().removesuffix(",")
    sizes = [size.strip() for size in listed.split(",")] if listed or not text.strip() else []
    sizes = ["-1" if size in ("?", "None") else size for size in sizes]
    if not all(map(_SIZE.fullmatch, sizes)):
        message = f"{quote(text)} is not a shape such as -1,4 or [] or unknown."
        raise InvalidError.of("invalid-shape", message)
    return [*map(int, sizes)]
