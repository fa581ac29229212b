"""Moves a Transpose from before an op to behind it. There is one rule for each kind of op."""

from collections.abc import Callable

from graphdef_ir.converter.analysis.evaluation.kernel import axis_in, require
from graphdef_ir.converter.ir.node import Value
from graphdef_ir.converter.passes.layout.layout import Move, Perm, inverse
from graphdef_ir.schemas.values import AttrValue

Rule = Callable[[Move], None]
RULES: dict[str, Rule] = {}


def _rule(ops: str) -> Callable[[Rule], Rule]:
    def register(rule: Rule) -> Rule:
        RULES.update(dict.fromkeys(ops.split(), rule))
        return rule

    return register


@_rule(
    "Identity StopGradient PreventGradient Snapshot Cast Abs Neg Sign Square Sqrt Rsqrt Reciprocal "
    "Inv Exp Expm1 Log Log1p Sin Cos Tan Asin Acos Atan Sinh Cosh Tanh Asinh Acosh Atanh Erf Erfc "
    "Floor Ceil Round Rint IsNan IsInf IsFinite Sigmoid Relu Relu6 LeakyRelu Elu Selu Softplus "
    "Softsign LogicalNot ZerosLike OnesLike FakeQuantWithMinMaxArgs FakeQuantWithMinMaxVars "
    "Add AddV2 AddN Sub Mul MulNoNan Div RealDiv DivNoNan FloorDiv FloorMod Pow Maximum Minimum "
    "SquaredDifference Atan2 Less LessEqual Greater GreaterEqual Equal NotEqual LogicalAnd "
    "LogicalOr SelectV2 ClipByValue"
)
def _elementwise(m: Move) -> None:
    ranks = [len(m.layout.dims(value)) for value in m.node.inputs]
    rank, pairs = max(ranks), [*zip(m.node.inputs, ranks, strict=True)]
    require(any(own == rank and m.source(value) for value, own in pairs))
    require(m.node.attr("incompatible_shape_error") is not False)
    m.finish(m.copy(*(m.image(value, rank) if own else value for value, own in pairs)), rank)


@_rule("ConcatV2")
def _concat(m: Move) -> None:
    *parts, axis = m.node.inputs
    rank = len(m.layout.dims(m.node.output()))
    require(any(map(m.source, parts)))
    m.finish(m.copy(*(m.image(part, rank) for part in parts), _axes(m, axis, rank)), rank)


@_rule("Split SplitV")
def _split(m: Move) -> None:
    # At the end of a graph, each part would need a Transpose of its own.
    require(m.is_leading)
    inputs = list(m.node.inputs)
    image, axis = (1, 0) if m.node.op == "Split" else (0, 2)
    inputs[image], rank = m.moved(inputs[image])
    inputs[axis] = _axes(m, inputs[axis], rank)
    m.finish(m.copy(*inputs), rank, len(m.node.outputs))


@_rule("ReverseV2")
def _reverse(m: Move) -> None:
    x, rank = m.moved(m.node.inputs[0])
    m.finish(m.copy(x, _axes(m, m.node.inputs[1], rank)), rank)


@_rule("Pad PadV2 MirrorPad Slice Tile")
def _with_a_row_for_each_axis(m: Move) -> None:
    x, rank = m.moved(m.node.inputs[0])
    perm, others = m.layout.perm(rank), m.node.inputs[1:]
    m.finish(m.copy(x, *(m.reordered(v, perm) if m.layout.dims(v) else v for v in others)), rank)


@_rule("StridedSlice")
def _strided_slice(m: Move) -> None:
    node = m.node
    x, rank = m.moved(node.inputs[0])
    require(not (node.attr("new_axis_mask") or node.attr("shrink_axis_mask")))
    count, ellipsis = len(m.integers(node.inputs[3])), node.attr("ellipsis_mask")
    # For each axis, its entry in the slice. Entry `count` is added, and takes the whole axis.
    gap = ellipsis.bit_length() - 1 if ellipsis else count
    before, after = [*range(gap)], [*range(gap + 1, count)]
    require(ellipsis.bit_count() <= 1 and gap <= count and len(before + after) <= rank)
    entries = [*before, *[count] * (rank - len(before + after)), *after]
    entries = [entries[axis] for axis in m.layout.perm(rank)]
    masks = {"ellipsis_mask": AttrValue(int=0)}
    for name in ("begin_mask", "end_mask"):
        mask = node.attr(name) | 1 << count
        masks[name] = AttrValue(int=sum((mask >> e & 1) << at for at, e in enumerate(entries)))

    def spread(bounds: Value) -> Value:
        if (array := m.array(bounds)) is not None:
            return m.b.const([[*array, 1][entry] for entry in entries], bounds.dtype)
        return m.b.GatherV2(m.b.ConcatV2(bounds, m.b.const([1], bounds.dtype), 0), entries, 0)

    m.finish(m.copy(x, *map(spread, node.inputs[1:]), **masks), rank)


@_rule("Mean Sum Max Min Prod All Any ArgMax ArgMin")
def _reduction(m: Move) -> None:
    x, rank = m.moved(m.node.inputs[0])
    axes = m.node.inputs[1]
    gone = [] if m.node.attr("keep_dims") else m.axes(axes, rank)
    m.finish_with(m.copy(x, _axes(m, axes, rank)), [_back_without(m, rank, gone)])


@_rule("Squeeze")
def _squeeze(m: Move) -> None:
    x, rank = m.moved(m.node.inputs[0])
    dims, axes = m.layout.dims(m.node.inputs[0]), m.node.attr("squeeze_dims")
    require(axes or all(isinstance(size, int) for size in dims))
    axes = axes or [axis for axis, size in enumerate(dims) if size == 1]
    gone = [m.layout.perm(rank).index(axis_in(axis, rank)) for axis in axes]
    m.finish_with(m.copy(x, squeeze_dims=AttrValue(ints=[*gone])), [_back_without(m, rank, gone)])


@_rule("ExpandDims")
def _expand_dims(m: Move) -> None:
    x, rank = m.moved(m.node.inputs[0])
    axis = m.node.inputs[1]
    added = {axis_in(one, rank + 1) for one in m.integers(axis)}
    require(added.isdisjoint((0, m.layout.channel_axis(rank + 1))))
    m.finish(m.copy(x, _axes(m, axis, rank + 1)), rank + 1)


@_rule("Reshape")
def _reshape(m: Move) -> None:
    """An image of one pixel has its elements in the same order in both layouts."""
    x, shape = m.node.inputs
    source = m.source(x) if _is_one_pixel(m, x) else None
    if m.is_leading and _is_one_pixel(m, m.node.output()):
        rank = len(m.layout.dims(m.node.output()))
        m.finish(m.copy(source or x, m.reordered(shape, m.layout.perm(rank))), rank)
    elif source:
        m.finish_with(m.copy(source, shape), [])


@_rule("Transpose")
def _transpose(m: Move) -> None:
    x, rank = m.moved(m.node.inputs[0])
    order = m.node.inputs[1]
    if m.axes(order, rank) == [*range(rank)] and not m.node.control_inputs:
        m.become_identity([x], x.producer)
    else:
        m.finish_with(m.copy(x, _axes(m, order, rank)), [])


@_rule("Shape")
def _shape(m: Move) -> None:
    x, rank = m.moved(m.node.inputs[0])
    sizes = m.b.GatherV2(m.copy(x).output(), inverse(m.layout.perm(rank)), 0)
    m.become_identity([sizes], sizes.producer)


def _axes(m: Move, axes: Value, rank: int) -> Value:
    """Return a constant like `axes`, for the new layout."""
    moved = m.axes(axes, rank)
    return m.b.const(moved if m.layout.dims(axes) else moved[0], axes.dtype)


def _back_without(m: Move, rank: int, gone: list[int]) -> Perm:
    """Return the permutation to the old layout, for what has lost some axes of the new one."""
    return inverse([old for new, old in enumerate(m.layout.perm(rank)) if new not in gone])


def _is_one_pixel(m: Move, value: Value) -> bool:
    dims = m.layout.shapes.type(value).shape or ()
    skipped = 0, m.layout.channel_axis(len(dims))
    return len(dims) > 2 and all(n == 1 for axis, n in enumerate(dims) if axis not in skipped)
