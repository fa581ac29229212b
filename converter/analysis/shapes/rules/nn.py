"""Biases, normalizations, losses, the top k and the samplers of candidates."""

from graphdef_ir.converter.analysis.shapes.combinators import (
    MISMATCH,
    broadcast,
    dim_at,
    fail,
    merge,
    merge_dims,
    non_negative,
    part,
    with_dim,
)
from graphdef_ir.converter.analysis.shapes.context import RuleContext
from graphdef_ir.converter.analysis.shapes.dims import Dim, Dims, add
from graphdef_ir.converter.analysis.shapes.patterns import match, signatures
from graphdef_ir.converter.analysis.shapes.registry import Outputs, rule
from graphdef_ir.converter.analysis.shapes.windows import layout_of
from graphdef_ir.converter.ir.families import BATCH_NORMS, is_channels_first

signatures(
    {
        "Softmax LogSoftmax": "[*B,n] -> [*B,n]",
        "LRN": "[b,h,w,c] -> [b,h,w,c]",
        "LRNGrad": "[b,h,w,c] [b,h,w,c] [b,h,w,c] -> [b,h,w,c]",
        "BatchNormWithGlobalNormalization": "[b,h,w,c] [c] [c] [c] [c] -> [b,h,w,c]",
        "BatchNormWithGlobalNormalizationGrad": (
            "[b,h,w,c] [c] [c] [c] [b,h,w,c] -> [b,h,w,c] [c] [c] [c] [c]"
        ),
        "SparseSoftmaxCrossEntropyWithLogits": "[b,c] [b] -> [b] [b,c]",
        "InTopK InTopKV2": "[b,?] [b] -> [b]",
        "IsotonicRegression": "X -> X",
    }
)


@rule("BiasAdd BiasAddV1")
def bias_add(c: RuleContext) -> Dims | None:
    (shape, axis), (size,) = _biased(c), c.ranked(1, 1)
    return with_dim(shape, axis, merge_dims(dim_at(shape, axis), size))


@rule("BiasAddGrad")
def bias_add_grad(c: RuleContext) -> Outputs:
    return (dim_at(*_biased(c)),)


def _biased(c: RuleContext) -> tuple[Dims | None, int]:
    """The shape of the input, and the axis of its channels."""
    return (c.at_least(0, 3), 1) if is_channels_first(c.node) else (c.at_least(0, 2), -1)


@rule(" ".join((*BATCH_NORMS, "_FusedBatchNormEx")))
def batch_norm(c: RuleContext) -> Outputs:
    # While it trains, the mean and the variance may be empty.
    ignores_moments = c.attr("is_training") and c.attr("exponential_avg_factor") == 1
    shape, channels = _normalized(c, range(1, 3 if ignores_moments else 5))
    return [shape, *[channels] * 4]


@rule("FusedBatchNormGrad FusedBatchNormGradV2 FusedBatchNormGradV3")
def batch_norm_grad(c: RuleContext) -> Outputs:
    shape, channels = _normalized(c, range(2, 5))
    layout = layout_of(c, len(shape))
    channels = merge(channels, (c.ranked(1, layout.rank)[layout.channels],))
    return [with_dim(shape, layout.channels, channels[0]), channels, channels, (0,), (0,)]


def _normalized(c: RuleContext, vectors: range) -> tuple[Dims, Dims]:
    """The shape of the image, and that of the inputs with a number for each channel."""
    layout = layout_of(c, len(c.attr("data_format")))
    image, axis = c.ranked(0, layout.rank), layout.channels
    size = merge_dims(image[axis], *(c.ranked(index, 1)[0] for index in vectors))
    return (*image[:axis], size, *image[axis + 1 :]), (size,)


@rule("SoftmaxCrossEntropyWithLogits")
def cross_entropy(c: RuleContext) -> Outputs:
    features, labels = c.at_most(0, 2), c.at_most(1, 2)
    shape = merge((None, None), broadcast(features, labels))
    if features is None or labels is None:
        shape = broadcast(shape, features or labels or ()) or shape
    return [shape[:1], shape]


@rule("TopK TopKV2")
def top_k(c: RuleContext) -> Outputs:
    shape = c.at_least(0, 1)
    k = c.size(1) if c.node.op == "TopKV2" else non_negative(c.attr("k"))
    _require_elements(dim_at(shape, -1), k)
    return with_dim(shape, -1, k)


@rule("ApproxTopK")
def approximate_top_k(c: RuleContext) -> Outputs:
    shape, axis, k = c.at_least(0, 1), c.attr("reduction_dimension"), c.attr("k")
    _require_elements(dim_at(shape, axis), k)
    return with_dim(shape, axis, k if c.attr("aggregate_to_topk") else None)


@rule("NthElement")
def nth_element(c: RuleContext) -> Outputs:
    shape = c.at_least(0, 1)
    _require_elements(dim_at(shape, -1), add(c.size(1), 1))
    return part(shape, 0, -1)


def _require_elements(size: Dim, wanted: Dim) -> None:
    if isinstance(size, int) and isinstance(wanted, int) and size < wanted:
        fail(f"it needs {wanted} elements of an axis that has {size}", MISMATCH)


@rule("AllCandidateSampler UniformCandidateSampler LogUniformCandidateSampler")
@rule("FixedUnigramCandidateSampler LearnedUnigramCandidateSampler")
@rule("ThreadUnsafeUnigramCandidateSampler")
def candidate_sampler(c: RuleContext) -> Outputs:
    sampled = (c.attr("num_sampled"),)
    return [sampled, (c.ranked(0, 2)[0], c.attr("num_true")), sampled]


@rule("ComputeAccidentalHits")
def accidental_hits(c: RuleContext) -> Outputs:
    match(c, "[?,n] [?]", n=c.attr("num_true"))
    return (None,)
