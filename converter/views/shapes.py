"""The shape of every tensor."""

import functools
from collections.abc import Iterator, Mapping

from graphdef_ir.converter.analysis.shape_findings import report_shape_faults
from graphdef_ir.converter.analysis.shapes.dims import Dims, Symbol
from graphdef_ir.converter.analysis.shapes.inference import Shapes
from graphdef_ir.converter.findings import Findings, Place
from graphdef_ir.converter.ir.graph import Function, Graph
from graphdef_ir.converter.ir.module import Module
from graphdef_ir.converter.ir.node import NO_PORT, Node, Value
from graphdef_ir.converter.model.model import Model
from graphdef_ir.converter.rewrite.rewriter import Rewriter, refusing_at
from graphdef_ir.schemas.base import bounded
from graphdef_ir.schemas.shapes import ShapeReport, TensorShape
from graphdef_ir.schemas.values import Shape

# Of a node with more outputs than this, only those that are read are listed.
_MAX_UNREAD = 64


def shapes_of_model(model: Model, input_shapes: Mapping[str, Shape]) -> ShapeReport:
    """Infer every shape, with other shapes for the inputs that `input_shapes` names."""
    rewriter = Rewriter(model.module)
    with refusing_at(Place()):
        given = {
            node: shape for key, shape in input_shapes.items() for node in rewriter.inputs(key)
        }
    report = shape_report(model.module, given)
    model.origins.relocate(report.diagnostics)
    return report


def shape_report(module: Module, inputs: Mapping[Node, Shape]) -> ShapeReport:
    findings = Findings()
    shapes = Shapes(module, inputs, no_empty_axes=True)
    places: dict[Graph, Place] = {module.graph: Place("/graph")} if module.graph else {}
    places |= {f: Place(f"/functions/{index}", f.id) for index, f in enumerate(module.functions)}
    report_shape_faults(shapes, places, findings, as_errors=True)
    return ShapeReport(
        tensors=[*_tensors(module, shapes)],
        ops_without_rule=shapes.ops_without_rule,
        errors=findings.errors,
        warnings=findings.warnings,
        diagnostics=findings.diagnostics,
    )


def inferred_shape(value: Value) -> Shape:
    module = value.producer.graph.module
    return value.shape if value.port == NO_PORT else module.analysis(Shapes, module).shape(value)


def _values(graph: Graph) -> Iterator[Value]:
    for node in (*graph.args, *graph.nodes):
        count = node.output_count
        if count == 1:
            yield node.output()
        elif count is not None and count <= _MAX_UNREAD:
            yield from map(node.output, range(count))
        else:
            read = [v for v in node.values.values() if v.uses and v.port not in (0, NO_PORT)]
            yield from (node.output(), *sorted(read, key=lambda value: value.port))


def _tensors(module: Module, shapes: Shapes) -> Iterator[TensorShape]:
    sizes = functools.cache(_sizes)
    for graph in module.graphs:
        function = graph.id if isinstance(graph, Function) else None
        for value in _values(graph):
            dims = shapes.type(value).shape
            yield TensorShape(
                function=function,
                value=value.edge,
                dtype=value.dtype,
                shape="unknown" if dims is None else sizes(dims).copy(),
            )


def _sizes(dims: Dims) -> list[int | str]:
    return [bounded(str(d)) if isinstance(d, Symbol) else -1 if d is None else d for d in dims]
