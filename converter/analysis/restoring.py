"""Finds out which checkpoint key a saver restores into each variable and table."""

from graphdef_ir.converter.analysis.identities import behind_identities
from graphdef_ir.converter.errors import Fault
from graphdef_ir.converter.ir.calls import call_site
from graphdef_ir.converter.ir.graph import Graph
from graphdef_ir.converter.ir.node import Node, Value
from graphdef_ir.converter.ir.order import reachable, topological_order


def restored_keys(graph: Graph) -> dict[Value, str]:
    """Return a checkpoint key for each handle of the graph that the saver restores."""
    saver = [anchor for anchor in graph.anchors if anchor.lies_under("meta_graph", "saver")]
    needed = reachable(list[Node](saver), lambda node: node.predecessors)
    sources = (node.output() for node in needed if type(node) is Node and not node.inputs)
    handles = (one for one in sources if one.dtype == "resource" or one.producer.traits.variable)
    found: dict[Value, str] = {}
    # A handle stands for itself, and a restored tensor for its key.
    pending: list[tuple[Graph, dict[Value, Value | str], tuple[Graph, ...]]]
    pending = [(graph, {value: value for value in handles}, ())]
    while pending:
        body, known, callers = pending.pop()
        for node in topological_order(body).members:
            if body is graph and node not in needed:
                continue
            given = [known.get(value) for value in node.inputs]
            if node.op == "RestoreV2" and len(given) == 3:
                known.update(zip(node.outputs, _keys(node), strict=False))
            elif node.traits.pass_through:
                known.update(
                    (v, held) for v, held in zip(node.outputs, given, strict=False) if held
                )
            elif (site := call_site(node)) and site.kind == "call" and body not in callers:
                args = zip(site.callees[0].args, given, strict=True)
                passed = {arg.output(): held for arg, held in args if held}
                pending.append((site.callees[0], passed, (*callers, body)))
            elif given and isinstance(given[0], Value) and isinstance(given[-1], str):
                found[given[0]] = given[-1]
    return found


def initial_reads(handle: Value) -> list[Node]:
    """Return the reads of other variables that are assigned to it. Keras 3 saves such copies."""
    writes = [node for node in handle.consumers if node.op == "AssignVariableOp"]
    return [n for write in writes if (n := write.inputs[-1].producer).op == "ReadVariableOp"]


def _keys(restore: Node) -> list[str]:
    names = behind_identities(restore.inputs[1]).constant
    if not (names and names.record.dtype == "string" and names.size == restore.output_count):
        return []
    try:
        return [key.decode(errors="replace") for key in names.numpy().flat]
    except Fault:
        return []
