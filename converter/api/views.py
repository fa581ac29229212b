"""The library's functions that describe a model and change nothing.

Drawing and comparing are slow to load, so they are imported when they are used.
"""

from graphdef_ir.converter.api.options import require_switch, takes
from graphdef_ir.converter.api.tensors import with_values
from graphdef_ir.converter.ir.values.elements import Array
from graphdef_ir.converter.model.model import Model
from graphdef_ir.converter.model.reading import Source, read
from graphdef_ir.converter.pipelines.option_values import pairs, parse_shape
from graphdef_ir.converter.serde.documents.sharing import unshared
from graphdef_ir.converter.serde.numpy_files import npy_of, npz_of
from graphdef_ir.converter.views.inspect.summary import inspect
from graphdef_ir.converter.views.shapes import shapes_of_model
from graphdef_ir.converter.views.variables import describe_variables, variable_arrays
from graphdef_ir.schemas.edits import Diff
from graphdef_ir.schemas.inspection import Inspection
from graphdef_ir.schemas.options import (
    DiffOptions,
    DrawOptions,
    FeedOptions,
    ReadOptions,
    ShapeOptions,
    ToleranceOptions,
    VariableOptions,
)
from graphdef_ir.schemas.shapes import ShapeReport
from graphdef_ir.schemas.variables import Variable

__all__ = ["npy_of", "npz_of"]


@takes(ReadOptions)
def inspect_model(model: Source, options: ReadOptions) -> Inspection:
    """Find the signatures, inputs, likely outputs and figures of a model or a document."""
    return unshared(inspect(_read(model, options)))


@takes(ShapeOptions)
def infer_shapes(model: Source, options: ShapeOptions) -> ShapeReport:
    """Infer the dtype and shape of each tensor, and report what cannot run.

    `input_shapes` gives inputs other shapes than their own, such as `{"x": [-1, 4]}`.
    """
    given = {
        key: parse_shape(shape) for key, shape in pairs("input_shapes", options.input_shapes or ())
    }
    return shapes_of_model(_read(model, options), given)


@takes(DiffOptions)
def diff_models(before: Source, options: DiffOptions) -> Diff:
    """Compare two models or documents by meaning, with their variables and assets.

    `not_compared` says so if one comes without its files. With `run`, compare their numbers
    instead; either may then be an .onnx file.
    """
    from graphdef_ir.converter.views.diff.documents import diff
    from graphdef_ir.converter.views.diff.state import Side

    require_switch(options, "run", ToleranceOptions, FeedOptions)
    if options.run:
        from graphdef_ir.converter.api.running import diff_by_running

        return diff_by_running(before, options)
    old, new = (read(one, options.limits, tags=options.tags) for one in (before, options.after))
    return diff(Side.of(old), Side.of(new), verbose=options.verbose)


diff_documents = diff_models


@takes(DrawOptions)
def draw_document(document: Source, options: DrawOptions) -> str:
    """Draw the graph or a function as SVG, however broken it is, with its scopes folded."""
    from graphdef_ir.converter.views.draw.picture import draw

    model = read(document, options.limits, tags=options.tags)
    return draw(model, options.function, [*options.expand])


@takes(VariableOptions)
def list_variables(model: Source, options: VariableOptions) -> list[Variable]:
    """Describe every variable without reading it, or those in `names` with their values.

    `model` may also be a checkpoint's prefix, file, folder or archive.
    """
    return describe_variables(model, options.names, options.limits)


@takes(VariableOptions)
def read_variables(model: Source, options: VariableOptions) -> dict[str, Array]:
    """Return a read-only array for each key or name in `names`. Only those are read.

    Without `names`, return every variable by its key, except variants, which are no arrays.
    """
    found = variable_arrays(model, options.names, options.limits)
    return {name: with_values(dtype, array) for name, dtype, array in found}


def _read(source: Source, options: ReadOptions) -> Model:
    return read(
        source, options.limits, kind=options.kind, encoding=options.encoding, tags=options.tags
    )
