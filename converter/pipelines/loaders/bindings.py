"""Finds the object that each variable, table, asset and constant of the graph stands for."""

from collections.abc import Iterator

from graphdef_ir.converter.analysis.restoring import restored_keys
from graphdef_ir.converter.ir.calls import call_site
from graphdef_ir.converter.ir.graph import Function, Graph
from graphdef_ir.converter.ir.node import Node, Value
from graphdef_ir.converter.ir.order import reachable
from graphdef_ir.converter.serde.containers.object_graph import ObjectGraph


class Bindings:
    """The tensors that the session loader makes in the graph, and the other loader of objects."""

    def __init__(self, graph: Graph, objects: ObjectGraph) -> None:
        self._graph, self._objects = graph, objects
        self.numbers: dict[Value, int] = {}
        """The number of each such tensor's object."""
        self.asset_writes: set[Node] = set()
        """The nodes that put an asset's path into its variable."""
        for handle, key in restored_keys(graph).items():
            number = objects.restored_from(key)
            if number is not None and objects.kind(number) in ("variable", "resource"):
                self.numbers[handle] = number
        for number in range(len(objects.objects)):
            self.numbers |= dict.fromkeys(self._named_by(number), number)
        # What the first two ways have settled holds, so an edit that swaps operands is seen.
        taken = set(self.numbers.values())
        for handle, number in (*self._by_shared_name(), *self._by_position()):
            if handle not in self.numbers and number not in taken:
                self.numbers[handle] = number
                taken.add(number)

    def _named_by(self, number: int) -> Iterator[Value]:
        saved, kind = self._objects.objects[number], self._objects.kind(number)
        graph, meta = self._graph, self._graph.module.shell.meta_graph
        if kind == "constant":
            node = graph.by_id.get(saved.constant.operation)
            yield from [node.output()] if node and not node.control_inputs else ()
        elif kind == "asset" and meta and saved.asset.asset_file_def_index < len(meta.assets):
            info = meta.assets[saved.asset.asset_file_def_index].tensor
            if info and (path := graph.by_id.get(info.value or "")):
                yield path.output()
                for write in (node for node in path.consumers if node.op == "AssignVariableOp"):
                    self.asset_writes.add(write)
                    readers = write.inputs[0].consumers
                    yield from (node.output() for node in readers if node.op == "ReadVariableOp")

    def _by_shared_name(self) -> Iterator[tuple[Value, int]]:
        """Pair each table with the object whose `_create_resource` makes one of its name."""
        objects, by_id = self._objects, self._graph.module.by_id
        tables = {node.attr("shared_name"): node for node in self._graph.nodes if node.traits.table}
        for number in range(len(objects.objects)):
            makers = objects.functions(objects.children(number).get("_create_resource"))
            for body in reachable((by_id[id] for id in makers if id in by_id), _callees):
                names = (node.attr("shared_name") for node in body.nodes if node.traits.table)
                yield from ((tables[n].output(), number) for n in names if n and n in tables)

    def _by_position(self) -> Iterator[tuple[Value, int]]:
        """Pair the handles that a call passes with the objects that its function captures."""
        for site in filter(None, map(call_site, self._graph.nodes)):
            captures = self._objects.captures(site.callees[0].id)
            pairs = zip(reversed(site.operands), reversed(captures), strict=False)
            for value, number in pairs:
                if value.dtype == "resource" and not value.producer.inputs:
                    yield value, number


def _callees(body: Function) -> Iterator[Function]:
    return (callee for site in filter(None, map(call_site, body.nodes)) for callee in site.callees)
