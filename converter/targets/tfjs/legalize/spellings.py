"""Spells in other ops what TensorFlow.js lacks or gets wrong. The checks refuse what is left."""

from collections.abc import Callable, Iterable

from graphdef_ir.converter.analysis.evaluation.kernel_table import is_well_formed
from graphdef_ir.converter.ir.node import Node, Value
from graphdef_ir.converter.rewrite.builder import Builder
from graphdef_ir.converter.targets.tfjs.checks.ops import window_3d
from graphdef_ir.converter.targets.tfjs.inferred import constant_of, number_of, shape_of
from graphdef_ir.converter.targets.tfjs.legalize import arithmetic, empty_tensors, lists, randomness
from graphdef_ir.converter.targets.tfjs.legalize.patterns import to_javascript
from graphdef_ir.schemas.values import AttrValue

# No diagonal lies further out.
_FAR = 2**31 - 1


def respell(nodes: Iterable[Node]) -> None:
    """Respell the nodes in place. Each keeps its id and its value."""
    for node in [node for node in nodes if node.op in _SPELLINGS and is_well_formed(node)]:
        _SPELLINGS[node.op](Builder(node), *node.inputs)


def _axes(b: Builder, x: Value, axes: Value) -> None:
    """Count negative axes from the start, since the kernels do not."""
    shape, known = shape_of(x), constant_of(axes)
    if shape and known is not None and (known < 0).any():
        b.node.set_input(1, b.const(known % len(shape), axes.dtype))


def _batch_mat_mul(b: Builder, *operands: Value) -> None:
    """Broadcast inner batch axes first: the kernel only repeats an operand as a whole."""
    shapes = [*map(shape_of, operands)]
    for index, (own, other) in enumerate([shapes, shapes[::-1]]):
        if own is None or other is None or min(len(own), len(other)) <= 2:
            continue
        pairs = [*zip(own[:-2][::-1], [*other[:-2][::-1], *[1] * len(own)], strict=False)]
        repeated = [at for at, (size, wanted) in enumerate(pairs) if size == 1 != wanted]
        if repeated and any(size != 1 for size, _ in pairs[repeated[0] :]):
            batch = b.Slice(b.Shape(operands[1 - index]), [0], [len(other) - 2])
            whole = b.BroadcastArgs(b.Shape(operands[index]), b.ConcatV2(batch, [1, 1], 0))
            b.node.set_input(index, b.BroadcastTo(operands[index], whole))


def _band(b: Builder, x: Value, *limits: Value) -> None:
    """Compare rows with columns, as a causal mask needs: the kernel takes one bound for both."""
    rank, bounds = len(shape_of(x) or ()), [n for n in map(number_of, limits) if n is not None]
    if rank < 2 or len(set(bounds)) != 2:
        return
    sizes = b.Shape(x)
    rows, columns = (b.Range(0, b.GatherV2(sizes, axis, 0), 1) for axis in (rank - 2, rank - 1))
    below = b.Sub(b.ExpandDims(rows, 1), columns)
    lower, upper = (bound if 0 <= bound < _FAR else _FAR for bound in bounds)
    inside = b.LogicalAnd(b.LessEqual(below, lower), b.GreaterEqual(below, -upper))
    b.become("SelectV2", inside, x, b.ZerosLike(x))


def _gather(b: Builder, params: Value, indices: Value, *axis: Value) -> None:
    """Gather strings with GatherNd, since Gather takes none."""
    is_first = all(number_of(given) == 0 for given in axis)
    if params.dtype == "string" and is_first and not b.node.attr("batch_dims"):
        b.become("GatherNd", params, b.ExpandDims(indices, -1))


def _pointwise_3d(b: Builder, *_: Value) -> None:
    """Do not pad: at stride 2 the kernel skips the first element, and TensorFlow the last."""
    if window_3d(b.node) == [1, 1, 1] and max(b.node.attr("strides") or [0]) == 2:
        b.node.update_attrs({"padding": AttrValue(string="VALID")})


def _scatter_update(b: Builder, x: Value, *_: Value) -> None:
    """Copy the operand: the kernel writes into it, even if it is a weight or an input."""
    if x.dtype == "bool":
        b.node.set_input(0, b.LogicalAnd(x, x))
    elif x.dtype != "string":
        b.node.set_input(0, b.Maximum(x, x))


def _stitch(b: Builder, indices: Value, values: Value, *others: Value) -> None:
    """Gather a value for each distinct key, where freezing has dropped a table's repeated keys."""
    if others or indices.producer.op != "Unique" or indices.port != 1:
        return
    blank, positions = b.Fill(b.Shape(indices.producer.output()), 0), b.Range(0, b.Size(indices), 1)
    kept = b.TensorScatterUpdate(blank, b.ExpandDims(indices, 1), positions)
    b.become("GatherNd", values, b.ExpandDims(kept, 1))


def _regex_replace(b: Builder, _: Value) -> None:
    if isinstance(pattern := b.node.attr("pattern"), str):
        b.node.update_attrs({"pattern": AttrValue(string=to_javascript(pattern))})


_SPELLINGS: dict[str, Callable[..., None]] = {
    **arithmetic.SPELLINGS,
    **empty_tensors.SPELLINGS,
    **lists.SPELLINGS,
    **randomness.SPELLINGS,
    **dict.fromkeys(("Cumsum", "Cumprod", "Transpose"), _axes),
    **dict.fromkeys(("Gather", "GatherV2"), _gather),
    **dict.fromkeys(("Conv3D", "AvgPool3D", "MaxPool3D"), _pointwise_3d),
    "BatchMatMulV2": _batch_mat_mul,
    "DynamicStitch": _stitch,
    "MatrixBandPart": _band,
    "StaticRegexReplace": _regex_replace,
    "TensorScatterUpdate": _scatter_update,
}
