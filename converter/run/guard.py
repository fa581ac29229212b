"""Refuses a graph that could write files, read files outside its model or reach the network."""

from collections.abc import Collection

from graphdef_ir.converter.analysis.dataflow import Dataflow
from graphdef_ir.converter.errors import InvalidError
from graphdef_ir.converter.findings import Findings, Place, quote
from graphdef_ir.converter.ir.graph import Function
from graphdef_ir.converter.ir.module import Module
from graphdef_ir.converter.ir.node import Node, Value
from graphdef_ir.converter.ir.ops.definitions import bundled_definition
from graphdef_ir.converter.ir.reach import PATH_INPUTS, stays_in_memory

_CURE = "If you trust the model, run it with `force`, or verify it with `trust`."
# These take a resource and strings, but can put the strings into no variable.
_NO_VARIABLES = ("LookupTable", "InitializeTable", "TensorArray", "Stack")


def require_harmless(
    module: Module, nodes: set[Node], paths: Collection[Node], restored: Collection[Node]
) -> None:
    """Check all `nodes` that TensorFlow will get.

    `paths` give the paths of the model's own files. `restored` are the variables that take a
    value from the checkpoint without an op among `nodes`.
    """
    findings, flow = Findings(), Dataflow(module, nodes)

    def is_own(value: Value, also: str = "") -> bool:
        origins = [one.producer for one in flow.origins(value, paths)]
        return bool(origins) and all(node in paths or node.op == also for node in origins)

    # TensorFlow 2 keeps an asset's path in a variable. Handles can be forged, so all writes count.
    writes = [*filter(_may_assign_strings, nodes)]
    writes += [node for node in restored if node.attr("dtype") == "string"]
    are_paths = all(node.op == "AssignVariableOp" and is_own(node.inputs[1]) for node in writes)
    for node in (n for graph in module.graphs for n in graph.nodes if n in nodes):
        if node in paths or (node.op in module.by_id and not bundled_definition(node.op)):
            continue
        if node.op in PATH_INPUTS:
            path = node.inputs[PATH_INPUTS[node.op] :][:1]
            if path and is_own(path[0], "ReadVariableOp" if are_paths else ""):
                continue
            cause = "reads a file that may lie outside the model"
        elif not stays_in_memory(node):
            cause = "may touch files or the network, or run code from elsewhere"
        else:
            continue
        function = node.graph.name if isinstance(node.graph, Function) else None
        message = f"The op {quote(node.op)} {cause}, so TensorFlow was not given it. {_CURE}"
        findings.error("unsafe-op", Place(function=function, node=node.name), message)
    if findings.errors:
        raise InvalidError(findings.diagnostics, findings.errors)


def _may_assign_strings(node: Node) -> bool:
    types = [value.dtype for value in node.inputs]
    if node.op.startswith(_NO_VARIABLES) or {"string", None}.isdisjoint(types[1:]):
        return False
    return node.traits.writes_state and types[0] in ("resource", None)
