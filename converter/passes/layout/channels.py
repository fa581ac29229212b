"""The edit `channels_last`, and the opposite pass for targets whose images have channels first.

Each convolution, pool or the like gets the other `data_format`, between two Transposes. The second
Transpose then sinks through the ops after it, until it cancels the first of the next convolution.
"""

from collections.abc import Callable, Collection
from contextlib import suppress

from graphdef_ir.converter.analysis.evaluation.constants import Evaluator
from graphdef_ir.converter.analysis.evaluation.kernel import Unsure
from graphdef_ir.converter.analysis.evaluation.kernel_table import is_well_formed
from graphdef_ir.converter.analysis.shapes.inference import Shapes
from graphdef_ir.converter.findings import counted
from graphdef_ir.converter.ir.families import BATCH_NORMS, FUSED_CONVOLUTIONS, is_channels_first
from graphdef_ir.converter.ir.graph import Graph
from graphdef_ir.converter.ir.module import Module
from graphdef_ir.converter.ir.node import Node, Value
from graphdef_ir.converter.ir.order import reachable, topological_order
from graphdef_ir.converter.passes.layout.formats import FORMATTED, switch_format
from graphdef_ir.converter.passes.layout.layout import Layout, Move
from graphdef_ir.converter.passes.layout.sinking import RULES
from graphdef_ir.converter.rewrite.dead_code import erase_unused
from graphdef_ir.converter.rewrite.forwarding import forward
from graphdef_ir.converter.rewrite.rewriter import Rewriter
from graphdef_ir.schemas.simplifying import ChannelsLast

# These are as cheap in either layout, so they take the layout that their input has.
_PER_CHANNEL = ("BiasAdd", *BATCH_NORMS)
# TensorFlow has these only with channels last, and ONNX only with channels first.
_WITHOUT_FORMAT = (
    *("ResizeBilinear", "ResizeNearestNeighbor", "ResizeBicubic", "ResizeArea"),
    *("ScaleAndTranslate", "LRN", "MaxPoolWithArgmax", "Dilation2D"),
)


def channels_last(rewriter: Rewriter, _: ChannelsLast) -> None:
    module = rewriter.module
    count = _change_layout(module, is_channels_first, to_first=False)
    left = [node for graph in module.graphs for node in graph.nodes if is_channels_first(node)]
    if count or not left:
        rewriter.note(f"Put the channels last in {counted(count, 'node')}.")
    for node in left:
        reason = "its op, its format or the rank of an input allows no other layout"
        reason = "it is fused, so run `unfuse` first" if node.op in FUSED_CONVOLUTIONS else reason
        rewriter.note(f"Kept: {reason}.", node)


def channels_first(module: Module, fixed: Collection[Node], arriving: Collection[Value]) -> None:
    """Put the channels first, except in the `fixed` nodes.

    An op with no such form stays between two Transposes, which the target's own two then cancel.
    It also cancels a Transpose of the `arriving` inputs, which it takes with channels first.
    """

    def is_image_op(node: Node) -> bool:
        is_formatted = node.op in FORMATTED and node.op not in _PER_CHANNEL
        return node.op in _WITHOUT_FORMAT or (is_formatted and not is_channels_first(node))

    _change_layout(module, is_image_op, to_first=True, fixed=fixed, arriving=arriving)


def _change_layout(
    module: Module,
    must_change: Callable[[Node], bool],
    *,
    to_first: bool,
    fixed: Collection[Node] = (),
    arriving: Collection[Value] = (),
) -> int:
    """Return how many of the nodes that must change did."""
    wanted = {graph: {*filter(must_change, graph.nodes)} for graph in module.graphs}
    if not any(wanted.values()):
        return 0
    shapes, evaluator, count = module.analysis(Shapes, module), Evaluator(module), 0
    for graph, starts in wanted.items():
        if starts:
            leading = reachable(starts, lambda node: _sinkable_inputs(node, fixed))
            layout = Layout(shapes, evaluator, to_first, leading, arriving)
            _rewrite(graph, layout, starts, fixed)
            count += len(starts & layout.copies.keys())
    return count


def _sinkable_inputs(node: Node, fixed: Collection[Node]) -> list[Node]:
    sources = (value.producer for value in node.inputs)
    return [s for s in sources if (s.op in RULES or s.op in _PER_CHANNEL) and s not in fixed]


def _rewrite(graph: Graph, layout: Layout, starts: set[Node], fixed: Collection[Node]) -> None:
    sinks = {node for node in graph.nodes if not node.successors}
    old = set(graph.nodes)
    for node in topological_order(graph).members:
        if node in old and node not in fixed and is_well_formed(node):
            with suppress(Unsure):
                _move(Move(layout, node), node in starts)
    names = {node: (node.id, node.name) for node in layout.copies}
    erase_unused(graph.nodes, keep=sinks.__contains__)
    for node, copy in layout.copies.items():
        if not node.is_erased:
            forward(node, list(node.inputs))
        if node.is_erased and not copy.is_erased and copy not in old:
            node.replacement = copy
            graph.set_id(copy, names[node][0])
            graph.set_name(copy, names[node][1])
            old.add(copy)


def _move(m: Move, must_change: bool) -> None:
    op = m.node.op
    if op in FORMATTED:
        if must_change or (op in _PER_CHANNEL and m.source(m.node.inputs[0])):
            switch_format(m)
    elif op in _WITHOUT_FORMAT:
        if must_change:
            _transpose_output(m)
    elif op in RULES:
        RULES[op](m)


def _transpose_output(m: Move) -> None:
    """Offer the output in the new layout too, so that the ops after it go on in that layout."""
    output = m.node.output()
    if m.layout.is_private(m.node):
        m.layout.moved[output] = m.b.Transpose(output, m.layout.perm(4))
