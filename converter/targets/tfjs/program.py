"""A model on its way to TensorFlow.js: which of its nodes are written, and where each came from."""

from collections.abc import Iterable

from graphdef_ir.converter.findings import Place
from graphdef_ir.converter.ir.graph import Function, Graph
from graphdef_ir.converter.ir.node import Node
from graphdef_ir.converter.ir.order import reachable
from graphdef_ir.converter.serde.tfjs.initializers import FILLERS
from graphdef_ir.converter.serde.tfjs.metadata import Extras, read_extras
from graphdef_ir.converter.targets.checking import Checked


class Program:
    def __init__(self, checked: Checked) -> None:
        self.module, self.graph, self.signature, self._places = checked
        self._places_by_id = {(node.graph, node.id): at for node, at in self._places.items()}
        meta = self.module.shell.meta_graph
        extras = meta and read_extras(meta.meta_graph_version)
        self.extras = extras or Extras()
        self.is_native = extras is not None
        """Whether the model was read from TensorFlow.js, and so must run as it did there."""

    def place_of(self, node: Node) -> Place:
        """Return where the node stands, or else the call or the node that it was made for."""
        id = node.id
        while id and (node.graph, id) not in self._places_by_id:
            id = id.rpartition("/")[0]
        nearest = self._places_by_id.get((node.graph, id), Place("/graph"))
        return self._places.get(node) or nearest._replace(node=node.label)

    def split(self) -> tuple[list[Node], list[Node]]:
        """Return the nodes of the main graph, and those of the initializer that fills the tables.

        A node may be in both. One that only waits for a table to be filled is in neither.
        """
        nodes, outputs = self.graph.nodes, self.signature.outputs if self.signature else {}
        sinks = [n for n in nodes if not n.successors and n.op not in ("NoOp", *FILLERS)]
        ends = [value.producer for value in outputs.values()] or sinks
        # No caller can use a table's handle.
        needed = _ancestors(n for n in ends if n.op != "Identity" or n.output().dtype != "resource")
        fillers = [node for node in nodes if node.op in FILLERS and node not in needed]
        before, after = _ancestors(fillers), reachable(fillers, lambda node: node.successors)
        main = _ancestors(n for n in nodes if n not in before and n not in after) | needed
        return [n for n in nodes if n in main], [n for n in nodes if n in before]

    def written(self) -> dict[Graph, list[Node]]:
        """Return the nodes that are written, of the graph and of each function that they call."""
        main, initializer = self.split()
        nodes = [*dict.fromkeys(main + initializer)]
        return {self.graph: nodes} | {f: f.nodes for f in self.called_by(nodes)}

    def nodes(self) -> list[Node]:
        return [node for nodes in self.written().values() for node in nodes]

    def called_by(self, nodes: list[Node]) -> list[Function]:
        def callees(callers: list[Node]) -> list[Function]:
            ids = [
                value.func.function
                for node in callers
                for name, value in node.attrs.items()
                if value.func and not name.startswith("_")
            ]
            ids += [node.op for node in callers if node.traits.call]
            return [self.module.by_id[id] for id in ids if id in self.module.by_id]

        found = reachable(callees(nodes), lambda function: callees(function.nodes))
        return [function for function in self.module.functions if function in found]


def _ancestors(nodes: Iterable[Node]) -> set[Node]:
    return reachable(nodes, lambda node: node.predecessors)
