"""Records the inferred shape of every tensor in the graph."""

from graphdef_ir.converter.analysis.shapes.inference import Shapes
from graphdef_ir.converter.findings import counted, quote
from graphdef_ir.converter.rewrite.recorded_shapes import record_input_shapes, record_shapes
from graphdef_ir.converter.rewrite.rewriter import Rewriter
from graphdef_ir.schemas.shapes import InferShapes


def infer_shapes(rewriter: Rewriter, _: InferShapes) -> None:
    module = rewriter.module
    shapes = module.analysis(Shapes, module)
    for fault in shapes.faults:
        rewriter.note(fault.message, fault.node)
    for graph in module.graphs:
        if changed := record_shapes(shapes, [*graph.members, *graph.anchors]):
            rewriter.note(f"Recorded the shapes of {counted(len(changed), 'node')}.", graph)
    for function in module.functions:
        record_input_shapes(shapes, function)
    if ops := shapes.ops_without_rule:
        rewriter.note(f"There is no shape rule for {quote(', '.join(ops))}.")
