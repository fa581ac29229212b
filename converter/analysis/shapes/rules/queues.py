"""Queues, iterators, optionals, and the other ops that hand out what was put in elsewhere."""

from graphdef_ir.converter.analysis.shapes.combinators import concat, merge, non_negative
from graphdef_ir.converter.analysis.shapes.context import RuleContext
from graphdef_ir.converter.analysis.shapes.dims import Dims, size_of
from graphdef_ir.converter.analysis.shapes.patterns import signatures
from graphdef_ir.converter.analysis.shapes.registry import Outputs, rule
from graphdef_ir.converter.analysis.shapes.types import Handle, Type


def _components(c: RuleContext) -> list[Dims | None]:
    """What the handle at input 0 holds, if that is one shape for each output."""
    handle = c.types[0].handle
    return list(handle.shapes) if handle and len(handle.shapes) == c.output_count else []


signatures(
    {
        "QueueSizeV2": "-> []",
        "SerializeIterator": "-> [?]",
        "StackV2": "-> [2]",
        "StackPop StackPopV2": "-> _",
    }
)


@rule("FIFOQueueV2 PaddingFIFOQueueV2 RandomShuffleQueueV2 PriorityQueueV2")
@rule("FIFOQueue PaddingFIFOQueue RandomShuffleQueue PriorityQueue")
def queue(c: RuleContext) -> Outputs:
    shapes = c.attr_shapes("shapes")
    if shapes and c.node.op.startswith("Priority"):
        shapes.insert(0, ())
    return Type(() if c.node.op.endswith("V2") else (2,), None, Handle(tuple(shapes)))


@rule("QueueDequeue QueueDequeueV2")
def dequeue(c: RuleContext) -> Outputs:
    return _components(c)


@rule("QueueDequeueMany QueueDequeueManyV2 QueueDequeueUpTo QueueDequeueUpToV2")
def dequeue_batch(c: RuleContext) -> Outputs:
    # The kernel reads the first element of a count of any rank.
    count = non_negative(c.element(1)) if "Many" in c.node.op else None
    count = size_of(c.node_in_graph().output(), 0) if count is None else count
    return [concat((count,), shape) for shape in _components(c)]


@rule("Iterator IteratorV2 OneShotIterator IteratorFromStringHandle IteratorFromStringHandleV2")
@rule("AnonymousIterator AnonymousIteratorV2 AnonymousIteratorV3 IteratorGetNextAsOptional")
def iterator(c: RuleContext) -> Outputs:
    return [Type((), None, Handle(tuple(c.attr_shapes("output_shapes")))), ()]


@rule("IteratorGetNext IteratorGetNextSync OptionalGetValue MultiDeviceIteratorGetNextFromShard")
@rule("DatasetToSingleElement ReduceDataset GetElementAtIndex")
def next_element(c: RuleContext) -> Outputs:
    """The kernel holds each component to `output_shapes`."""
    c.scalars(0)
    stated = c.attr_shapes("output_shapes")
    merge((len(stated),), (c.output_count,))
    return [*map(merge, stated, _components(c) or stated)]


@rule("OptionalFromValue")
def optional(c: RuleContext) -> Outputs:
    return Type((), None, Handle(tuple(c.shapes())))


@rule("InfeedDequeueTuple OutfeedDequeueTuple")
def dequeue_tuple(c: RuleContext) -> Outputs:
    return c.attr_shapes("shapes")


@rule("AccumulatorTakeGradient ResourceAccumulatorTakeGradient SparseAccumulatorTakeGradient")
def take_gradient(c: RuleContext) -> Outputs:
    c.scalars(1)
    return None


@rule("AccumulatorApplyGradient ResourceAccumulatorApplyGradient SparseAccumulatorApplyGradient")
@rule("AccumulatorSetGlobalStep ResourceAccumulatorSetGlobalStep")
def at_step(c: RuleContext) -> Outputs:
    return c.ranked(1, 0)


@rule("BarrierInsertMany")
def insert_many(c: RuleContext) -> Outputs:
    merge(c.ranked(0, 1), (2,))
    values = c.at_least(2, 1)
    return merge(c.ranked(1, 1), values and values[:1])


@rule("GetSessionTensor DeleteSessionTensor")
def session_tensor(c: RuleContext) -> Outputs:
    c.scalars(0)
    return None
