"""Which tensor lists are written to later on.

In TensorFlow a list is a value. TensorFlow.js changes it in place, so two users of one collide.
"""

from collections import defaultdict

from graphdef_ir.converter.ir.calls import call_site
from graphdef_ir.converter.ir.graph import Graph
from graphdef_ir.converter.ir.interface import Anchor, Result
from graphdef_ir.converter.ir.node import Node, Value
from graphdef_ir.converter.ir.order import ancestors_among, reachable

_WRITERS = ("TensorListSetItem", "TensorListPushBack")
_HANDING_ON = (
    *("Identity", "IdentityN", "Snapshot", "StopGradient"),
    *("Enter", "Exit", "Merge", "NextIteration", "Switch"),
)

Use = tuple[Node, int]


def shared_lists(graphs: list[Graph]) -> list[Value]:
    """Return the tensor lists that one use writes to while another may still read them."""
    lists = [
        value
        for graph in graphs
        for node in graph.members
        for value in node.values.values()
        if value.uses and value.dtype == "variant"
    ]
    onward = _onward(graphs)
    sources: dict[Value, list[Value]] = defaultdict(list)
    for (node, index), targets in onward.items():
        for target in targets:
            sources[target].append(node.inputs[index])
    direct = [value for value in lists if any(node.op in _WRITERS for node, _ in value.uses)]
    written = reachable(direct, sources.__getitem__)

    def collides(value: Value) -> bool:
        uses = [use for use in value.uses if not isinstance(use[0], Anchor)]
        keeping = [use for use in uses if use[0].op in _WRITERS or onward.get(use)]
        if len(keeping) != 1 or isinstance(writer := keeping[0][0], Result):
            return len(keeping) > 1
        readers = {use[0] for use in uses if use != keeping[0]}
        return bool(readers) and ancestors_among(writer, readers) != readers

    return [value for value in lists if value in written and collides(value)]


def list_users(graphs: list[Graph], makers: list[Node]) -> dict[Node, list[Node]]:
    """Return, for each maker, the list ops that get its list or a later state of that list."""
    onward = _onward(graphs)

    def later(value: Value) -> list[Value]:
        written = [n.output() for n in value.consumers if n.op in (*_WRITERS, "TensorListResize")]
        return [*written, *(target for use in value.uses for target in onward.get(use, ()))]

    def users(maker: Node) -> list[Node]:
        nodes = {node for value in reachable([maker.output()], later) for node in value.consumers}
        return sorted((n for n in nodes if n.op.startswith("TensorList")), key=lambda n: n.id)

    return {maker: users(maker) for maker in makers}


def is_new_list(value: Value) -> bool:
    """Whether a copy of its node gives a list of its own."""
    node = value.producer
    return node.op.endswith("TensorList") or (
        node.op.startswith("TensorList") and all(v.dtype != "variant" for v in node.inputs)
    )


def _onward(graphs: list[Graph]) -> dict[Use, list[Value]]:
    """For each use that hands a list on, what it becomes."""
    onward: dict[Use, list[Value]] = defaultdict(list)

    def note(node: Node, index: int, *targets: Value) -> None:
        if node.inputs[index].dtype == "variant":
            onward[node, index] += targets

    for node in (node for graph in graphs for node in graph.nodes):
        if node.op in _HANDING_ON:
            for index in range(len(node.inputs)):
                is_parallel = node.op == "IdentityN"
                note(node, index, *([node.output(index)] if is_parallel else node.outputs))
        elif site := call_site(node):
            for position in range(len(site.operands)):
                args = [callee.args[position].output() for callee in site.callees]
                skipping = [node.output(position)] if site.kind == "while" else []
                note(node, position + site.first_operand, *args, *skipping)
            for callee in site.returning:
                for port, result in enumerate(callee.results):
                    again = [callee.args[port].output()] if site.kind == "while" else []
                    note(result, 0, node.output(port), *again)
    return onward
