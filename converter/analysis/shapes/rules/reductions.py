"""Reductions over axes, segments and bins."""

from graphdef_ir.converter.analysis.shapes.combinators import (
    axis_of,
    concat,
    merge,
    part,
    require,
    unknown,
)
from graphdef_ir.converter.analysis.shapes.context import RuleContext
from graphdef_ir.converter.analysis.shapes.dims import Dims
from graphdef_ir.converter.analysis.shapes.patterns import match, signatures
from graphdef_ir.converter.analysis.shapes.registry import Outputs, rule

# Before this version, the axes of a reduction could have any rank.
_FLAT_AXES = 21

signatures(
    {
        "Cumsum Cumprod CumulativeLogsumexp": "X -> X",
        "SegmentMax SegmentMean SegmentMin SegmentProd SegmentSum": "[?,*S] [?] -> [?,*S]",
        "SparseSegmentMean SparseSegmentSqrtN SparseSegmentSum": "[?,*S] [k] [k] -> [?,*S]",
        "SparseSegmentMeanWithNumSegments SparseSegmentSqrtNWithNumSegments "
        "SparseSegmentSumWithNumSegments SparseSegmentMeanGrad SparseSegmentSqrtNGrad "
        "SparseSegmentSumGrad": "[?,*S] [k] [k] =n -> [n,*S]",
        "SparseSegmentMeanGradV2 SparseSegmentSqrtNGradV2 SparseSegmentSumGradV2": (
            "[?,*S] [k] [k] [] -> [?,*S] [?]"
        ),
        "Bincount": "_ =n -> [n]",
        "HistogramFixedWidth": "_ [2] =n -> [n]",
        "SobolSample": "=d =n [] -> [n,d]",
    }
)


@rule("Sum Mean Prod Max Min All Any EuclideanNorm ReduceJoin")
def reduction(c: RuleContext) -> Dims | None:
    if c.node_in_graph().graph.module.producer >= _FLAT_AXES:
        c.at_most(1, 1)
    return reduced(c, c.shape(0), c.integers(1))


def reduced(c: RuleContext, shape: Dims | None, given: tuple[int, ...] | None) -> Dims | None:
    keeps = c.attr("keep_dims")
    if shape is None or given is None:
        return unknown(len(shape)) if keeps and shape is not None else None
    axes = {axis_of(axis, len(shape)) for axis in given}
    if keeps:
        return tuple([1 if axis in axes else dim for axis, dim in enumerate(shape)])
    return tuple([dim for axis, dim in enumerate(shape) if axis not in axes])


@rule("ArgMax ArgMin")
def arg_reduction(c: RuleContext) -> Outputs:
    c.scalars(1)
    shape, axis = c.shape(0), c.integer(1)
    if shape is None or len(shape) <= 1:
        return shape and ()
    if axis is None:
        return unknown(len(shape) - 1)
    axis = axis_of(axis, len(shape))
    return shape[:axis] + shape[axis + 1 :]


@rule("UnsortedSegmentMax UnsortedSegmentMin UnsortedSegmentProd UnsortedSegmentSum")
@rule("UnsortedSegmentJoin SegmentMaxV2 SegmentMinV2 SegmentProdV2 SegmentSumV2")
def counted_segments(c: RuleContext) -> Outputs:
    count, ids = c.size(2), c.shape(1)
    if ids is None:
        return None
    data = c.at_least(0, len(ids))
    merge(part(data, 0, len(ids)), ids)
    return concat([count], part(data, len(ids)))


@rule("DenseBincount")
def dense_bincount(c: RuleContext) -> Outputs:
    return concat(part(c.at_most(0, 2) or None, 0, -1), [c.size(1)])


@rule("RaggedBincount")
def ragged_bincount(c: RuleContext) -> Outputs:
    return None, c.element(2)


@rule("LinSpace")
def evenly_spaced(c: RuleContext) -> Outputs:
    count = match(c, "[] [] =n")["n"]
    require(count != 0, "it must make at least one number")
    return (count,)


@rule("SparseBincount")
def sparse_bincount(c: RuleContext) -> Outputs:
    return concat(part(c.as_shape(2), 0, -1), [c.size(3)])
