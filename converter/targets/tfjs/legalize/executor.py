"""Respells a graph so that the executor of TensorFlow.js computes what TensorFlow does."""

from collections import defaultdict

from graphdef_ir.converter.analysis.lists import is_new_list, shared_lists
from graphdef_ir.converter.ir.graph import Graph
from graphdef_ir.converter.ir.interface import Anchor
from graphdef_ir.converter.ir.module import Module
from graphdef_ir.converter.ir.names import NameMaker
from graphdef_ir.converter.ir.node import Node, Value
from graphdef_ir.converter.ir.order import earliest_first
from graphdef_ir.converter.ir.signatures import Signature
from graphdef_ir.converter.targets.tfjs.ops import tfjs_ops
from graphdef_ir.converter.targets.tfjs.program import Program


def unshare_lists(graphs: list[Graph]) -> None:
    """Give each user of a new list its own: TensorFlow.js changes a list in place."""
    for value in filter(is_new_list, shared_lists(graphs)):
        node = value.producer
        for user, index in [use for use in value.uses if not isinstance(use[0], Anchor)][1:]:
            user.set_input(index, node.graph.clone([node], {}, before=node)[node].output())


def adapt(program: Program) -> None:
    """Work around the faults of the executor in signatures, functions and control edges."""
    graphs = [*program.written()]
    if program.signature:
        _separate_outputs(program.signature)
    for graph in graphs:
        if graph is not graph.module.graph:
            _separate_results(graph)
            _erase_empty_no_ops(graph)
        has_v1_flow = any(node.traits.v1_control_flow for node in graph.nodes)
        for switch in (node for node in graph.nodes if node.op == "Switch"):
            _wait_for_inputs_instead(switch)
        for node in graph.nodes:
            if node.op == "EnsureShape":
                # TensorFlow.js looks for the shape among the inputs.
                node.become("Identity", node.inputs)
            if has_v1_flow:
                _gate_constants(node)
            _move_control_inputs(node)
    _name_weights_apart(program.module, graphs)


def _separate_outputs(signature: Signature) -> None:
    """Add an Identity for each further key: TensorFlow.js allows one for each node."""
    taken = {value.producer for value in signature.inputs.values()}
    for anchor in signature.anchors("outputs").values():
        if (value := anchor.inputs[0]).producer in taken:
            anchor.set_input(0, _identity(value))
        taken.add(value.producer)


def _name_weights_apart(module: Module, graphs: list[Graph]) -> None:
    """Make the names of Consts unique: a node of any graph gets the weight that has its name."""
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


def _separate_results(function: Graph) -> None:
    """Return weights, and a node's further outputs, through Identities.

    TensorFlow.js returns only one port of each node, and a loop frees what its functions return.
    """
    ports: dict[Node, int] = {}
    for result in function.results:
        for value in result.inputs:
            may_be_weight = value.producer.op == "Const" or value.producer.traits.call
            if may_be_weight or ports.setdefault(value.producer, value.port) != value.port:
                result.set_input(0, _identity(value))


def _erase_empty_no_ops(function: Graph) -> None:
    """Erase the NoOps without inputs: in a function, TensorFlow.js never starts those."""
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
    """Read guarded Consts through Identities: TensorFlow.js ignores the guards of a Const."""
    sources = [value.producer for value in node.inputs]
    if node.op != "Merge" and (node.control_inputs or any(n.op != "Const" for n in sources)):
        return
    for index, source in enumerate(sources):
        if source.op == "Const" and source.control_inputs:
            node.set_input(index, gate := _identity(source.output(), node))
            gate.producer.add_control_inputs(source.control_inputs)


def _move_control_inputs(node: Node) -> None:
    """Move control inputs to an Identity, if the op would take them for items of its list."""
    op, waits = tfjs_ops().get(node.op), list(node.control_inputs)
    if op is None or not op.reads_list or not node.inputs or node.op == "Merge":
        return
    # ConcatV2 takes its axis from the very last input.
    if any(other.op != "NoOp" or node.op == "ConcatV2" for other in waits):
        node.set_input(0, gate := _identity(node.inputs[0], node))
        gate.producer.add_control_inputs(waits)
        node.remove_control_inputs(waits)
