"""Removes the recorded shapes."""

from graphdef_ir.converter.findings import counted
from graphdef_ir.converter.ir.attrs import Attrs
from graphdef_ir.converter.ir.interface import Arg
from graphdef_ir.converter.ir.shapes import INPUT_SHAPES, OUTPUT_SHAPES
from graphdef_ir.converter.rewrite.rewriter import Rewriter
from graphdef_ir.schemas.shapes import StripShapes


def strip_shapes(rewriter: Rewriter, _: StripShapes) -> None:
    module = rewriter.module
    # Each holds the old attrs too, so that no other object can get that id.
    known: dict[int, tuple[Attrs, Attrs]] = {}
    for graph in module.graphs:
        nodes = [member for member in graph.members if OUTPUT_SHAPES in member.attrs]
        # An arg of the graph has no other place for its shape, as a Placeholder has.
        nodes = [node for node in nodes if not (isinstance(node, Arg) and graph is module.graph)]
        for node in nodes:
            if id(node.attrs) not in known:
                known[id(node.attrs)] = node.attrs, node.attrs.updated({OUTPUT_SHAPES: None})
            node.set_attrs(known[id(node.attrs)][1])
        if nodes:
            rewriter.note(f"Dropped the recorded shapes of {counted(len(nodes), 'node')}.", graph)
    # `tf.saved_model.load` needs those of the functions that it hands to Python.
    for function in (f for f in module.functions if f.id not in module.anchored):
        function.attrs = function.attrs.updated({INPUT_SHAPES: None})
    module.version += 1
