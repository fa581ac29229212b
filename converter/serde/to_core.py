"""From a document to the core. Whatever is broken in the document has a form there."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from msgspec.structs import replace

from graphdef_ir.converter.errors import Fault
from graphdef_ir.converter.findings import Place
from graphdef_ir.converter.ir.attrs import NO_ATTRS, NODE_LISTS, Attrs, Path, Role
from graphdef_ir.converter.ir.graph import Function, Graph
from graphdef_ir.converter.ir.interface import Anchor, Arg, ControlResult, Missing, Result
from graphdef_ir.converter.ir.module import Module
from graphdef_ir.converter.ir.names import names_in
from graphdef_ir.converter.ir.node import Node, Value
from graphdef_ir.converter.ir.values.tensors import Weights
from graphdef_ir.converter.serde.from_core import from_core, spelling_key, top_level
from graphdef_ir.converter.serde.index.inference import fill_in
from graphdef_ir.converter.serde.index.opaque import opaque_container_bytes
from graphdef_ir.converter.serde.index.references import (
    Reference,
    outside_function_references,
    outside_references,
    tensor_references,
)
from graphdef_ir.converter.serde.index.symbol_table import SymbolTable, symbol_tables
from graphdef_ir.converter.serde.interface import PREFIX, lift_arg
from graphdef_ir.schemas import graph as records
from graphdef_ir.schemas import values
from graphdef_ir.schemas.containers import OPERATION_SIGNATURES, TensorInfo
from graphdef_ir.schemas.document import Document

# An edge can read a whole list, whose length is only a number. Past this many tensors in one
# graph, such edges stay whole.
_MAX_UNPACKED = 2**16


def to_core(document: Document, weights: Weights | None = None) -> Module:
    """Build the core, with every type filled in that can be known. Mutates `document`."""
    module = Module(replace(document, graph=None, functions=[]), weights)
    tables = symbol_tables(document)
    builders = [_Builder(module, symbols) for symbols in tables]
    fill_in(tables)
    frozen: dict[int, Attrs] = {}
    split: dict[int, tuple[Attrs, values.Attrs]] = {}
    # Every signature comes first, since a node that calls a function has its ports.
    for builder in builders:
        builder.build_signature(split)
    for builder in builders:
        builder.build(frozen)
    _add_anchors(module, document)
    return module


@contextmanager
def changing_container(module: Module) -> Iterator[None]:
    """Let the block add and replace parts of the signatures and the meta graph, which hold ids."""
    top_level(module)
    yield
    top_level(module)  # The old anchors write only to the records that they were made for.
    for graph in module.graphs:
        graph.erase(anchor for anchor in graph.anchors if not anchor.lies_under("outputs"))
    _add_anchors(module, from_core(module))


def _add_anchors(module: Module, document: Document) -> None:
    bodies = [*filter(None, [document.graph]), *document.functions]
    readers = {id(body): _Reader(graph) for body, graph in zip(bodies, module.graphs, strict=True)}
    for reference, path, info in _anchors(document):
        if reader := readers.get(id(reference.body)):
            reader.anchor(reference, path, info)
    hidden = {name for data, _ in opaque_container_bytes(document) for name in names_in(data)}
    for name in sorted(hidden & module.graph.by_id.keys()) if module.graph else ():
        main = readers[id(document.graph)]
        main.attach(Anchor(main.graph, ("meta_graph",)), name, is_edge=False)
    named = {r.id for r in outside_function_references(document) if r.use is Role.CONTAINER}
    module.anchored = (hidden | named) & module.by_id.keys()


def rebuilt(module: Module) -> Module:
    """Return the module with every edge and op looked up again, after names have changed."""
    return to_core(from_core(module), module.weights)


def lifted_arg(graph: Graph, node: records.Node) -> Arg:
    """The arg that an `_Arg` node with these attrs stands for. It is in no list yet."""
    record = lift_arg(node)
    return _arg(graph, record, *_without_prefix(record.attrs))


def _arg(graph: Graph, record: records.Arg, attrs: Attrs, rest: values.Attrs) -> Arg:
    return Arg(graph, replace(record, attrs=rest), attrs)


def _anchors(document: Document) -> Iterator[tuple[Reference, Path, TensorInfo | None]]:
    for key, signature in document.signatures.items():
        for side in ("inputs", "outputs"):
            for name, info in getattr(signature, side).items():
                for reference in tensor_references(Role.SIGNATURE, document.graph, info, Place()):
                    reference.is_edge = key not in OPERATION_SIGNATURES or ":" in reference.text
                    yield reference, ("signatures", key, side, name, *_path(reference)), info
    for reference in outside_references(replace(document, signatures={}, debug_info=None)):
        yield reference, _path(reference), None


def _path(reference: Reference) -> Path:
    steps = reference.place.pointer.split("/")[1:]
    return tuple(step.replace("~1", "/").replace("~0", "~") for step in steps)


def _without_prefix(attrs: values.Attrs) -> tuple[Attrs, values.Attrs]:
    """Split off the attrs with the `tf.` prefix, and strip it. Export will refuse the rest."""
    if not attrs:
        return NO_ATTRS, {}
    own = Attrs((k.removeprefix(PREFIX), v) for k, v in attrs.items() if k.startswith(PREFIX))
    return own, {key: value for key, value in attrs.items() if not key.startswith(PREFIX)}


class _Reader:
    """Looks up the edges and ids of one graph."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self._firsts: dict[str, Value] = {}
        self._unpackable = _MAX_UNPACKED

    def anchor(self, reference: Reference, path: Path, info: TensorInfo | None) -> None:
        anchor = Anchor(self.graph, path, None, info)
        usual = self.attach(anchor, reference.text, is_edge=reference.is_edge)
        anchor.write = _writer(reference, usual)

    def attach(self, anchor: Anchor, text: str, *, is_edge: bool) -> str:
        """Point the anchor at `text`, and return the usual spelling of that edge or id."""
        if is_edge:
            anchor.set_inputs(self._values(text, unpack=False))
        else:
            anchor.add_control_inputs([self._named(text)])
        self.graph.anchors.append(anchor)
        return anchor.inputs[0].edge if is_edge else text

    def _values(self, edge: str, *, unpack: bool) -> list[Value]:
        if edge in self._firsts:
            return [self._firsts[edge]]
        node = self._named(edge.partition(":")[0])
        suffix = edge[len(node.id) :]
        try:
            read = node.read(suffix, max(self._unpackable, 1) if unpack else 1)
        except Fault:
            return [node.opaque_output(suffix, None, is_list=False)]
        self._unpackable -= len(read) - 1
        return read

    def _named(self, id: str) -> Node:
        graph = self.graph
        if id not in graph.by_id and id not in graph.missing:
            graph.missing[id] = Missing(graph, id)
        return graph.by_id.get(id) or graph.missing[id]


class _Builder(_Reader):
    """Builds one graph. It is made before types are filled in, to see which ones were stated."""

    def __init__(self, module: Module, symbols: SymbolTable) -> None:
        self.symbols, body = symbols, symbols.body
        self._stated = [node.attrs for node in body.nodes]
        self._untyped = [result.type is None for result in body.results]
        self._unusual: list[tuple[Node, records.Member]] = []
        if isinstance(body, records.Function):
            attrs, rest = _without_prefix(body.attrs)
            spec = replace(body, attrs=rest, args=[], nodes=[], results=[], control_results=[])
            module.enlist(function := Function(module, spec, attrs))
            super().__init__(function)
        else:
            module.graph = Graph(module, body.name)
            super().__init__(module.graph)

    def build_signature(self, split: dict[int, tuple[Attrs, values.Attrs]]) -> None:
        graph, body = self.graph, self.symbols.body
        for arg in body.args:
            if id(arg.attrs) not in split:
                split[id(arg.attrs)] = _without_prefix(arg.attrs)
            graph.args.append(_arg(graph, arg, *split[id(arg.attrs)]))
        for result, untyped in zip(body.results, self._untyped, strict=True):
            attrs, rest = _without_prefix(result.attrs)
            graph.results.append(Result(graph, replace(result, attrs=rest), attrs))
            graph.results[-1].has_implied_type = untyped

    def build(self, frozen: dict[int, Attrs]) -> None:
        graph, body = self.graph, self.symbols.body
        for arg in graph.args:
            graph.enlist(arg)
            if not (arg.spec.number_attr or arg.spec.type_list_attr):
                self._firsts[arg.id] = arg.output()
        graph.insert(nodes := self._nodes(frozen))
        for named in (result for result in graph.results if result.id):
            graph.enlist(named)
        for id in graph.ambiguous:
            self._firsts.pop(id, None)

        firsts = self._firsts
        for node, record in zip(nodes, body.nodes, strict=True):
            try:
                inputs = node.inputs
                for edge in record.inputs:
                    value = firsts[edge]
                    value.uses[node, len(inputs)] = None
                    inputs.append(value)
            except KeyError:
                self._read(node, record.inputs)
        for new, result in zip(graph.results, body.results, strict=True):
            self._read(new, [result.value] if result.value else [])
        sources: list[records.Member] = [*body.args, *body.results]
        interface = zip([*graph.args, *graph.results], sources, strict=True)
        for member, source in (*interface, *self._unusual):
            self._finish(member, source)
        for control in body.control_results if isinstance(body, records.Function) else ():
            graph.control_results.append(waiting := ControlResult(graph, control.name))
            waiting.is_unbound = control.node is None
            waiting.add_control_inputs([] if control.node is None else [self._named(control.node)])

    def _nodes(self, frozen: dict[int, Attrs]) -> list[Node]:
        graph, firsts, nodes = self.graph, self._firsts, []
        held = zip(self.symbols.body.nodes, self._stated, self.symbols.node_ports, strict=True)
        for record, stated, ports in held:
            attrs = frozen.get(id(record.attrs))
            if attrs is None:
                attrs = frozen[id(record.attrs)] = Attrs(record.attrs)
            node = Node(graph, record.op, record.id, attrs)
            node.name, node.device, node.metadata = record.name, record.device, record.metadata
            if (
                record.control_inputs
                or record.colocate_with
                or record.hints
                or record.full_type
                or record.debug_info
                or attrs.names_nodes
            ):
                self._unusual.append((node, record))
            if record.attrs is not stated:
                node.implied = Attrs(item for item in attrs.items() if item[0] not in stated)
            if ports is None or ports.first is not None:
                firsts[record.id] = node.values[0] = Value(node, 0)
            nodes.append(node)
        return nodes

    def _finish(self, member: Node, source: records.Member) -> None:
        member.name, member.device, member.hints = source.name, source.device, source.hints
        member.full_type, member.debug_info = source.full_type, source.debug_info
        if source.control_inputs:
            member.add_control_inputs(map(self._named, source.control_inputs))
            if len(member.control_inputs) < len(source.control_inputs):
                key = tuple(dict.fromkeys(source.control_inputs))
                member.spelled = {**(member.spelled or {}), key: source.control_inputs}
        if source.colocate_with:
            member.colocate_with = tuple(map(self._named, source.colocate_with))
        for key_of_list, prefix in NODE_LISTS.items():
            if key_of_list in member.attrs:
                entries = member.attrs[key_of_list].strings or ()
                names = [
                    entry.removeprefix(prefix) for entry in entries if entry.startswith(prefix)
                ]
                # Only a colocation must name a node.
                named = {n: self._named(n) for n in names if prefix or n in self.graph.by_id}
                member.mentions = {**(member.mentions or {}), **named}

    def _read(self, node: Node, edges: list[str]) -> None:
        unpack = not isinstance(node, Result)
        implied = node.implied
        node.set_inputs([value for edge in edges for value in self._values(edge, unpack=unpack)])
        node.implied = implied
        if [value.edge for value in node.inputs] != edges:
            node.spelled = {spelling_key(node): edges}


def _writer(reference: Reference, usual: str) -> Callable[[str], None]:
    return lambda text: reference.replace(reference.text if text == usual else text)
