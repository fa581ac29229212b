"""The inputs that `inspect` lists."""

from collections.abc import Iterator

from graphdef_ir.converter.analysis.interface import graph_inputs
from graphdef_ir.converter.ir.graph import Graph
from graphdef_ir.converter.views.shapes import inferred_shape
from graphdef_ir.schemas.inspection import ModelInput


def model_inputs(graph: Graph) -> Iterator[ModelInput]:
    """Yield what a caller feeds, and the outputs of iterators, which a caller may feed instead."""
    fed = set(graph_inputs(graph))
    for node in (node for node in graph.members if node in fed or node.traits.iterates):
        for value in node.outputs if node.traits.iterates else [graph.by_id[node.id].output()]:
            yield ModelInput(
                value=value.edge,
                op=node.op,
                dtype=None if node.output_count is None else value.dtype,
                shape=inferred_shape(value) if node.traits.iterates else value.shape,
                optional=not node.traits.input,
            )
