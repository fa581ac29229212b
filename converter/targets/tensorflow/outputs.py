"""Keeps a graph's outputs known: as sinks in a GraphDef, and as a signature in a SavedModel."""

from graphdef_ir.converter.errors import Fault
from graphdef_ir.converter.findings import Place, quote
from graphdef_ir.converter.ir.graph import Graph
from graphdef_ir.converter.ir.interface import Anchor
from graphdef_ir.converter.ir.module import Module
from graphdef_ir.converter.ir.node import Node
from graphdef_ir.converter.ir.ops.edges import producer
from graphdef_ir.converter.ir.order import reachable
from graphdef_ir.converter.ir.signatures import DEFAULT_SIGNATURE, PREDICT_METHOD
from graphdef_ir.converter.model.tags import SERVE
from graphdef_ir.converter.passes.interface.sign import ensure_signature
from graphdef_ir.converter.passes.interface.unlift import name_for
from graphdef_ir.converter.rewrite.runner import run_pass
from graphdef_ir.converter.serde.containers.unfed import tensor_ids
from graphdef_ir.converter.serde.exporting.selection import has_own_signature
from graphdef_ir.converter.targets.target import Job
from graphdef_ir.schemas.document import Document
from graphdef_ir.schemas.options import Kind


def keep_outputs(job: Job, kind: Kind) -> None:
    """Leave a model that is written as the kind that it was read as unchanged."""
    model, shell = job.model, job.model.shell
    if kind == "graph_def" and has_own_signature(shell):
        if _may_need_sinks(model.content) and (graph := model.module.graph):
            run_pass(model.module, _add_sinks, graph)
    elif kind == "saved_model" and (shell.kind != kind or shell.meta_graph is None):
        try:
            run_pass(model.module, _make_servable, model.module)
        except Fault as fault:
            job.findings.error(fault.code, Place("/signatures"), fault.message)


def _may_need_sinks(content: Document | Module) -> bool:
    """A quick test, which spares most exports of a document the cost of building the core."""
    if isinstance(content, Module) or content.graph is None:
        return True
    outputs = tensor_ids(content.signatures[DEFAULT_SIGNATURE].outputs)
    edges = (edge for node in content.graph.nodes for edge in (*node.inputs, *node.control_inputs))
    return not outputs.isdisjoint(map(producer, edges))


def _add_sinks(graph: Graph) -> None:
    """Give each output that other nodes use a sink, since a GraphDef's outputs are its sinks."""
    if graph.results:
        return
    by_node: dict[Node, dict[str, Anchor]] = {}
    for key, anchor in graph.module.signatures[DEFAULT_SIGNATURE].anchors("outputs").items():
        by_node.setdefault(anchor.inputs[0].producer, {})[key] = anchor
    for node, anchors in by_node.items():
        if type(node) is not Node or not (node.control_outputs or _is_read_by_node(node)):
            continue
        # What is fed or holds state must keep its name, and one output of a Switch is dead.
        traits = node.traits
        if traits.input or traits.optional_input or traits.variable or traits.switch:
            for key, anchor in anchors.items():
                sink = graph.add("Identity", anchor.inputs, id=name_for(key))
                anchor.set_inputs([sink.output()])
            continue
        count = 1 + max(anchor.inputs[0].port for anchor in anchors.values())
        op = "Identity" if count == 1 else "IdentityN"
        sink = graph.add(op, map(node.output, range(count)), id=f"{node.name}/value")
        sink.name, node.name, sink.device = node.name, sink.name, node.device
        for anchor in anchors.values():
            anchor.set_inputs([sink.output(anchor.inputs[0].port)])


def _is_read_by_node(node: Node) -> bool:
    return any(type(reader) is Node for reader in node.consumers)


def _make_servable(module: Module) -> None:
    """Give a graph what both of TensorFlow's loaders need of a SavedModel."""
    graph, meta = module.graph, module.shell.meta_graph
    if graph is None:
        return
    if meta is not None and not meta.tags:
        meta.tags = [SERVE]
    ensure_signature(module)
    for signature in module.signatures.values():
        signature.record.method_name = signature.record.method_name or PREDICT_METHOD
    ends: list[Node] = [anchor for anchor in graph.anchors if anchor.is_signature_output]
    needed = reachable(ends, lambda node: node.predecessors)
    variable = next((node for node in graph.nodes if node.traits.variable and node in needed), None)
    if variable and not (meta and meta.saver):
        raise Fault(
            "no-checkpoint",
            f"The outputs read the variable {quote(variable.name)}, and a SavedModel of this graph "
            "would have no value for it. Use `freeze` with its checkpoint and kind=saved_model.",
        )
