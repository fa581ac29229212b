"""The edit `bypass`."""

from graphdef_ir.converter.errors import Fault, faults_under
from graphdef_ir.converter.findings import quote
from graphdef_ir.converter.ir.order import earliest_first
from graphdef_ir.converter.rewrite.forwarding import forward
from graphdef_ir.converter.rewrite.rewriter import Rewriter
from graphdef_ir.schemas.edits import Bypass


def bypass(rewriter: Rewriter, edit: Bypass) -> None:
    if bool(edit.nodes) == bool(edit.ops):
        raise Fault("invalid-edit", "Give either `nodes` or `ops`.")
    (_bypass_nodes if edit.nodes else _bypass_ops)(rewriter, edit)


def _bypass_nodes(rewriter: Rewriter, edit: Bypass) -> None:
    graph, indexes = rewriter.body(edit.function, edit.nodes), {}
    for index, key in enumerate(edit.nodes):
        with faults_under("nodes", index):
            node = rewriter.node(graph, key)
            _require_pass_through(rewriter, node.op)
        indexes[node] = index
    for node in earliest_first(list(indexes)):
        if reason := forward(node, node.inputs):
            message = f"{quote(node.id)} must stay: {reason}."
            raise Fault("invalid-edit", message, "nodes", indexes[node])
        rewriter.note("Bypassed.", node)


def _bypass_ops(rewriter: Rewriter, edit: Bypass) -> None:
    graphs = rewriter.bodies(edit.function)
    present = {node.op for graph in graphs for node in graph.nodes}
    for index, op in enumerate(edit.ops):
        if op not in present:
            message = f"No node has the op {quote(op)}."
            raise Fault("nothing-to-edit", message, "ops", index, near=(op, sorted(present)))
        with faults_under("ops", index):
            _require_pass_through(rewriter, op)
    ops = set(edit.ops)
    for graph in graphs:
        for node in earliest_first([node for node in graph.nodes if node.op in ops]):
            reason = forward(node, node.inputs)
            rewriter.note(f"Kept: {reason}." if reason else "Bypassed.", node)


def _require_pass_through(rewriter: Rewriter, op: str) -> None:
    if not rewriter.module.traits[op].pass_through:
        raise Fault(
            "invalid-edit",
            f"The op {quote(op)} does not pass its input through, so results would change. "
            "If that is meant, use `replace_uses`.",
        )
