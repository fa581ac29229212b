"""Turns the args and results of a graph into nodes that can be fed and fetched by name."""

from graphdef_ir.converter.ir.graph import Graph
from graphdef_ir.converter.ir.node import Node
from graphdef_ir.converter.serde.naming.legal import legal_name
from graphdef_ir.schemas.values import AttrValue


def unlift(graph: Graph) -> tuple[list[Node], list[Node]]:
    """Turn args into Placeholders and results into Identities. Return both lists."""
    placeholders: dict[Node, Node] = {}
    for arg in graph.args:
        value = arg.output()
        attrs = {"dtype": AttrValue(type=value.dtype), "shape": AttrValue(shape=value.shape)}
        placeholders[arg] = graph.add("Placeholder", (), attrs, before=arg)
    graph.replace(placeholders, with_ids=True)
    identities: dict[Node, Node] = {r: graph.add("Identity", r.inputs) for r in graph.results}
    for result, node in identities.items():
        node.add_control_inputs(result.control_inputs)
    graph.replace(identities)
    for result, node in identities.items():
        give_name(node, result.name, set())
    return [*placeholders.values()], [*identities.values()]


def name_for(key: str) -> str:
    """Return a legal node name for a key. `import_graph_def` refuses a leading underscore."""
    return legal_name(f"x{key}" if key.startswith("_") else key)


def give_name(node: Node, key: str, taken: set[Node]) -> None:
    """Name the node after a key. A node with that name gives it up, unless it is in `taken`."""
    graph, name = node.graph, name_for(key)
    other = graph.by_id.get(name)
    if other is not node:
        if other in taken:
            name = graph.fresh_id(name)
        elif other is not None:
            graph.set_id(other, graph.fresh_id(name))
        graph.set_id(node, name)
    node.name = name
    taken.add(node)
