"""Spells a frozen graph as OpenCV and tf2onnx need it. TensorFlow computes the same."""

from graphdef_ir.converter.analysis.effects import Effect, Effects
from graphdef_ir.converter.ir.calls import LOWERED
from graphdef_ir.converter.ir.graph import Graph
from graphdef_ir.converter.ir.module import Module


def spell_for_opencv(graph: Graph) -> None:
    """OpenCV knows no default for `alpha`, and takes `x:0` for another tensor than `x`."""
    for node in graph.nodes:
        node.spelled = None
        node.update_hints(source_inputs=[])
        if node.op == "LeakyRelu" and "alpha" not in node.attrs:
            node.update_attrs({"alpha": graph.module.defaults(node.op)["alpha"]})


def keep_control_flow_whole(module: Module) -> None:
    """Unmark the loops and branches that tf2onnx would lower to Switch and Merge, and fail on.

    The mark stays where it matters: it decides which effects run, which random ops share a
    sequence, and how far a dead tensor of v1 control flow spreads.
    """
    effects = Effects(module)
    for graph in module.graphs:
        marked = [node for node in graph.nodes if node.traits.call and LOWERED in node.attrs]
        if marked and not any(node.traits.v1_control_flow for node in graph.nodes):
            for node in (node for node in marked if effects.of(node) <= Effect.READS):
                node.update_attrs({LOWERED: None})
