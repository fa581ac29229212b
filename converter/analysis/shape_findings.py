"""Shape faults as diagnostics, at their places in the document."""

from collections.abc import Mapping

from graphdef_ir.converter.analysis.shapes.faults import STALE
from graphdef_ir.converter.analysis.shapes.inference import Shapes
from graphdef_ir.converter.findings import Findings, Place
from graphdef_ir.converter.ir.graph import Function, Graph
from graphdef_ir.converter.ir.node import Node


def report_shape_faults(
    shapes: Shapes, places: Mapping[Graph, Place], findings: Findings, *, as_errors: bool
) -> None:
    """Report the shape faults in the graphs of `places`. Only a sure failure can be an error."""
    paths: dict[Node, tuple[str, int]] = {}
    for graph in {fault.node.graph for fault in shapes.faults} & places.keys():
        for key in ("args", "nodes", "results"):
            paths |= {member: (key, index) for index, member in enumerate(getattr(graph, key))}
    for node, code, message, is_conditional in shapes.faults:
        if node in paths:
            place = places[node.graph].at(*paths[node])._replace(node=node.label)
            # TensorFlow's importer refuses a wrong record, but does not look inside functions.
            is_ignored = code == STALE and isinstance(node.graph, Function)
            is_error = as_errors and not is_conditional and not is_ignored
            cure = " The edit `infer_shapes` mends the record." if code == STALE else ""
            (findings.error if is_error else findings.warning)(code, place, message + cure)
