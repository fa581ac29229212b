"""Spells in other ops what TensorFlow.js lacks or gets wrong. The checks refuse what is left."""

from collections.abc import Iterable

from graphdef_ir.converter.analysis.evaluation.evaluator import is_well_formed
from graphdef_ir.converter.ir.node import Node, Value
from graphdef_ir.converter.targets.tfjs.checks.ops import window_3d
from graphdef_ir.converter.targets.tfjs.legalize import arithmetic as tfjs_arithmetic
from graphdef_ir.converter.targets.tfjs.legalize import empty_tensors as tfjs_empty_tensors
from graphdef_ir.converter.targets.tfjs.legalize import lists as tfjs_lists
from graphdef_ir.converter.targets.tfjs.legalize import randomness as tfjs_random
from graphdef_ir.converter.targets.tfjs.legalize.patterns import to_javascript
from graphdef_ir.converter.targets.tfjs.legalize.site import Site, Spellings, is_number, sites_of
from graphdef_ir.schemas.values import AttrValue

# No diagonal lies further out.
_FAR = 2**31 - 1


def respell(nodes: Iterable[Node]) -> None:
    """Respell nodes of one module. Each keeps its id and its value."""
    for site in sites_of(n for n in nodes if n.op in _SPELLINGS and is_well_formed(n)):
        _SPELLINGS[site.node.op](site, *site.node.inputs)


def _axes(site: Site, _: Value, axes: Value) -> None:
    """It counts no axis from the end."""
    shape, known = site.shapes[0], site.constants[1]
    if shape and known is not None and (known < 0).any():
        site.node.set_input(1, site.constant(known % len(shape), axes.dtype))


def _bias_add(site: Site, x: Value, bias: Value) -> None:
    """It knows only channels that come last."""
    if site.node.attr("data_format") == "NCHW" and (shape := site.shapes[0]):
        column = site.constant([-1, *[1] * (len(shape) - 2)])
        site.node.become("AddV2", [x, site.add("Reshape", bias, column)])


def _batch_mat_mul(site: Site, *operands: Value) -> None:
    """It repeats an operand as a whole, which is right only for the first axes of a batch."""
    for index, (own, other) in enumerate([site.shapes, site.shapes[::-1]]):
        if own is None or other is None or min(len(own), len(other)) <= 2:
            continue
        pairs = [*zip(own[:-2][::-1], [*other[:-2][::-1], *[1] * len(own)], strict=False)]
        repeated = [at for at, (size, wanted) in enumerate(pairs) if size == 1 != wanted]
        if repeated and any(size != 1 for size, _ in pairs[repeated[0] :]):
            start, length = site.constant([0]), site.constant([len(other) - 2])
            batch = site.add("Slice", site.add("Shape", operands[1 - index]), start, length)
            least = site.add("ConcatV2", batch, site.constant([1, 1]), site.constant(0))
            whole = site.add("BroadcastArgs", site.add("Shape", operands[index]), least)
            site.node.set_input(index, site.add("BroadcastTo", operands[index], whole))


def _band(site: Site, x: Value, *_: Value) -> None:
    """It takes the lower bound for both. A causal mask has two."""
    shape, bounds = site.shapes[0], [b.item() for b in site.constants[1:] if is_number(b)]
    if not shape or len(shape) < 2 or len(bounds) != 2 or bounds[0] == bounds[1]:
        return
    sizes, zero, one = site.add("Shape", x), site.constant(0), site.constant(1)
    rows, columns = (
        site.add("Range", zero, site.add("GatherV2", sizes, site.constant(axis), zero), one)
        for axis in (len(shape) - 2, len(shape) - 1)
    )
    below = site.add("Sub", site.add("ExpandDims", rows, one), columns)
    lower, upper = (bound if 0 <= bound < _FAR else _FAR for bound in bounds)
    inside = site.add(
        "LogicalAnd",
        site.add("LessEqual", below, site.constant(lower)),
        site.add("GreaterEqual", below, site.constant(-upper)),
    )
    site.node.become("SelectV2", [inside, x, site.add("ZerosLike", x)])


def _gather(site: Site, params: Value, indices: Value, *_: Value) -> None:
    """It takes no strings, but GatherNd does."""
    is_first = all(is_number(axis) and axis.item() == 0 for axis in site.constants[2:])
    if params.dtype == "string" and is_first and not site.node.attr("batch_dims"):
        site.node.become("GatherNd", [params, site.add("ExpandDims", indices, site.constant(-1))])


def _pointwise_3d(site: Site, *_: Value) -> None:
    """With a stride of 2, it skips the first element where TensorFlow skips the last."""
    is_pointwise = window_3d(site.node, site.shapes[-1]) == [1, 1, 1]
    if is_pointwise and max(site.node.attr("strides") or [0]) == 2:
        site.node.update_attrs({"padding": AttrValue(string="VALID")})


def _scatter_update(site: Site, x: Value, *_: Value) -> None:
    """Copy the operand: the kernel writes into it, even if it is a weight or an input."""
    if x.dtype == "bool":
        site.node.set_input(0, site.add("LogicalAnd", x, x))
    elif x.dtype != "string":
        site.node.set_input(0, site.add("Maximum", x, x))


def _stitch(site: Site, indices: Value, values: Value, *others: Value) -> None:
    """Gather a value for each distinct key, where freezing has dropped a table's repeated keys."""
    if others or indices.producer.op != "Unique" or indices.port != 1:
        return
    one = site.constant(1)
    blank = site.add("Fill", site.add("Shape", indices.producer.output()), site.constant(0))
    positions = site.count_to(site.add("Size", indices))
    kept = site.add("TensorScatterUpdate", blank, site.add("ExpandDims", indices, one), positions)
    site.node.become("GatherNd", [values, site.add("ExpandDims", kept, one)])


def _regex_replace(site: Site, _: Value) -> None:
    if isinstance(pattern := site.node.attr("pattern"), str):
        site.node.update_attrs({"pattern": AttrValue(string=to_javascript(pattern))})


_SPELLINGS: Spellings = {
    **tfjs_arithmetic.SPELLINGS,
    **tfjs_empty_tensors.SPELLINGS,
    **tfjs_lists.SPELLINGS,
    **tfjs_random.SPELLINGS,
    **dict.fromkeys(("Cumsum", "Cumprod", "Transpose"), _axes),
    **dict.fromkeys(("Gather", "GatherV2"), _gather),
    **dict.fromkeys(("Conv3D", "AvgPool3D", "MaxPool3D"), _pointwise_3d),
    "BatchMatMulV2": _batch_mat_mul,
    "BiasAdd": _bias_add,
    "DynamicStitch": _stitch,
    "MatrixBandPart": _band,
    "StaticRegexReplace": _regex_replace,
    "TensorScatterUpdate": _scatter_update,
}
