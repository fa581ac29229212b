"""Respells a graph so that the executor of TensorFlow.js computes what TensorFlow does."""

from collections import defaultdict

from graphdef_ir.converter.analysis.lists import is_new_list, shared_lists
from graphdef_ir.converter.ir.graph import Graph
from graphdef_ir.converter.ir.interface import Anchor
from graphdef_ir.converter.ir.module import Module
from graphdef_ir.converter.ir.names import NameMaker
from graphdef_ir.converter.ir.node import Node, Value
from graphdef_ir.converter.ir.order import earliest_first
from graphdef_ir.converter.targets.tfjs.ops import tfjs_ops
from graphdef_ir.schemas.values import AttrValue


def lower_interface(graph: Graph) -> tuple[dict[str, Value], dict[str, Value]]:
    """Args become Placeholders, and results Identities. Returns both, by their names."""
    placeholders: dict[Node, Node] = {
        arg: graph.add("Placeholder", (), {"dtype": AttrValue(type=arg.spec.type)}, before=arg)
        for arg in graph.args
    }
    graph.replace(placeholders, with_ids=True)
    identities: dict[Node, Node] = {r: graph.add("Identity", r.inputs) for r in graph.results}
    for result, identity in identities.items():
        identity.add_control_inputs(result.control_inputs)
        result.id = result.id or graph.fresh_id(result.name)
    graph.replace(identities, with_ids=True)
    inputs, outputs = (
        {n.id: n.output() for n in new.values()} for new in (placeholders, identities)
    )
    return inputs, outputs


def own_outputs(inputs: dict[str, Value], outputs: dict[str, Value]) -> dict[str, Value]:
    """It notes a signature's key on the node, so a node can have only one."""
    taken = {value.producer for value in inputs.values()}
    own = {}
    for key, value in outputs.items():
        own[key] = _identity(value) if value.producer in taken else value
        taken.add(value.producer)
    return own


def unshare_lists(graphs: list[Graph]) -> None:
    """Give each user of a new list its own: TensorFlow.js changes a list in place."""
    for value in filter(is_new_list, shared_lists(graphs)):
        _unshare(value)


def adapt(graphs: list[Graph]) -> None:
    for graph in graphs:
        if graph is not graph.module.graph:
            _own_results(graph)
            _drop_idle_waits(graph)
        has_v1_flow = any(node.traits.v1_control_flow for node in graph.nodes)
        for switch in (node for node in graph.nodes if node.op == "Switch"):
            _wait_for_inputs_instead(switch)
        for node in graph.nodes:
            if node.op == "EnsureShape":
                # It looks for the shape among the inputs.
                node.become("Identity", node.inputs)
            if has_v1_flow:
                _gate_constants(node)
            _move_control_inputs(node)


def name_weights_apart(module: Module, graphs: list[Graph]) -> None:
    """It has one table of weights, and a node of any graph that has such a name gets that value."""
    names = NameMaker(member.id for graph in graphs for member in graph.members)
    holders: dict[str, list[Node]] = defaultdict(list)
    for graph in graphs:
        for member in (*graph.args, *graph.nodes):
            holders[member.id].append(member)
    for nodes in holders.values():
        # Users know the nodes of the main graph by name, and it comes first.
        kept = nodes[0] if nodes[0].graph is module.graph else None
        for node in nodes if len(nodes) > 1 else ():
            if node is not kept and (node.op == "Const" or (kept and kept.op == "Const")):
                node.graph.set_id(node, names.fresh(node.id))


def _identity(value: Value, before: Node | None = None) -> Value:
    node = value.producer
    return node.graph.add("Identity", [value], id=f"{node.id}/Identity", before=before).output()


def _unshare(value: Value) -> None:
    node = value.producer
    for user, index in [use for use in value.uses if not isinstance(use[0], Anchor)][1:]:
        user.set_input(index, node.graph.clone([node], {}, before=node)[node].output())


def _own_results(function: Graph) -> None:
    """It notes the port that is returned on the node, so a node can return only one.

    And a loop frees what its functions have returned, even a weight, which a call may hand on.
    """
    ports: dict[Node, int] = {}
    for result in function.results:
        for value in result.inputs:
            may_be_weight = value.producer.op == "Const" or value.producer.traits.call
            if may_be_weight or ports.setdefault(value.producer, value.port) != value.port:
                result.set_input(0, _identity(value))


def _drop_idle_waits(function: Graph) -> None:
    """In a function it never starts a NoOp that has no input, nor what waits for one."""
    for node in earliest_first([node for node in function.nodes if node.op == "NoOp"]):
        if not (node.control_inputs or node.consumers or node.is_anchored):
            function.erase([node])


def _wait_for_inputs_instead(switch: Node) -> None:
    """Move the control edges off a Switch: TensorFlow.js takes them for reads of its output 0."""
    if waiting := list(switch.control_outputs):
        sources = [_identity(value, switch).producer for value in switch.inputs]
        for source in sources:
            source.add_control_inputs(switch.control_inputs)
        for node in waiting:
            node.remove_control_inputs([switch])
            node.add_control_inputs(sources)


def _gate_constants(node: Node) -> None:
    """It has every Const at hand from the start, whichever branch or loop that lies in."""
    sources = [value.producer for value in node.inputs]
    if node.op != "Merge" and (node.control_inputs or any(n.op != "Const" for n in sources)):
        return
    for index, source in enumerate(sources):
        if source.op == "Const" and source.control_inputs:
            node.set_input(index, gate := _identity(source.output(), node))
            gate.producer.add_control_inputs(source.control_inputs)


def _move_control_inputs(node: Node) -> None:
    op, waits = tfjs_ops().get(node.op), list(node.control_inputs)
    if op is None or not op.reads_list or not node.inputs or node.op == "Merge":
        return
    # ConcatV2 takes its axis from the very last input.
    if any(other.op != "NoOp" or node.op == "ConcatV2" for other in waits):
        node.set_input(0, gate := _identity(node.inputs[0], node))
        gate.producer.add_control_inputs(waits)
        node.remove_control_inputs(waits)
