"""What every pass works with: the module, ways to find what an edit names, and its changes."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from graphdef_ir.converter.errors import Fault
from graphdef_ir.converter.findings import Findings, Place, counted, quote
from graphdef_ir.converter.ir.graph import Function, Graph
from graphdef_ir.converter.ir.interface import Result
from graphdef_ir.converter.ir.module import Module
from graphdef_ir.converter.ir.node import Node, Value
from graphdef_ir.converter.ir.ops.edges import without_zero
from graphdef_ir.converter.ir.values import dtypes
from graphdef_ir.converter.rewrite.signature_keys import keyed_values
from graphdef_ir.schemas.changes import Change

RESIZING = "resizing"
"""The key in `Rewriter.afterwards` of what completes the `set_shape` edits so far."""


class Rewriter:
    def __init__(self, module: Module, *, verbose: bool = False) -> None:
        self.module = module
        self.verbose = verbose
        """Whether an edit that runs others lists their changes, besides summing them up."""
        self.changes: list[Change] = []
        self.outputs: list[Node] = []
        """Those that an earlier edit chose. They keep their names even where others read them."""
        self.place = Place()
        """That of the edit which is running, in the request."""
        self.afterwards: dict[object, Callable[[], None]] = {}
        """What is left to do once every edit has run."""

    def finish(self) -> None:
        while self.afterwards:
            self.afterwards.popitem()[1]()

    def note(self, message: str, at: Node | Graph | None = None) -> None:
        graph = at.graph if isinstance(at, Node) else at
        function = graph.id if isinstance(graph, Function) else None
        node = at.label if isinstance(at, Node) else None
        self.changes.append(Change(function=function, node=node, message=message))

    def graph(self) -> Graph:
        if self.module.graph is None:
            message = "This edit needs a top-level graph. Export a function as a graph_def first."
            raise Fault("not-a-graph", message)
        return self.module.graph

    def body(self, function: str | None) -> Graph:
        """That function; for None, the graph or else the only function."""
        module = self.module
        if function is not None:
            return self.function(function)
        if module.graph is None and len(module.functions) != 1:
            have = counted(len(module.functions), "function")
            raise Fault("unknown-function", f"The document has no graph, and {have}.")
        return module.graph or module.functions[0]

    def function(self, function: str) -> Function:
        """The function of that id, or where there is none, of that name."""
        module = self.module
        found = [module.by_id[function]] if function in module.by_id else []
        found = found or [*module.analysis(functions_by_name, module)[function]]
        if len(found) > 1 or function in module.ambiguous:
            message = f"Several functions are known as {quote(function)}. Give each its own `id`."
            raise Fault("ambiguous-reference", message, "function")
        if not found:
            message = f"No function has the id {quote(function)}."
            raise Fault("unknown-function", message, "function", near=(function, module.by_id))
        return found[0]

    def bodies(self, function: str | None) -> list[Graph]:
        """That function, or for None, the graph and every function."""
        return self.module.graphs if function is None else [self.body(function)]

    def node(self, graph: Graph, key: str) -> Node:
        """The member of that id, or where there is none, the node or arg of that name."""
        key = without_zero(key)
        if key in graph.by_id:
            require_unambiguous(graph.by_id[key])
            return graph.by_id[key]
        named = [node for node in self.named(graph, key) if not isinstance(node, Result)]
        if named:
            return only_one(named)
        holder = next((f for f in self.module.functions if key in f.by_id), None)
        hint = f" The function {quote(holder.id)} has one." if holder else ""
        raise Fault("unknown-node", f"No node {quote(key)}.{hint}", near=(key, graph.by_id))

    def inputs(self, key: str, *, or_constants: bool = False) -> list[Node]:
        """An input of the graph or of the only function, by key in a signature, id or name.

        Keras writes two signatures with the same keys, so a key may stand for several.
        """
        graph = self.body(None)
        nodes = [*dict.fromkeys(v.producer for v in keyed_values(graph, key, "inputs").values())]
        if not nodes or any(without_zero(key) in (node.id, node.name) for node in nodes):
            nodes = [self.node(graph, key)]
        first = nodes[0].output()
        for node in nodes:
            traits = node.traits
            if not (traits.input or traits.optional_input or (or_constants and traits.constant)):
                message = f"{quote(node.id)} is not an input. The `extract` edit can make it one."
                raise Fault("invalid-edit", message)
            if (node.output().dtype, node.output().shape) != (first.dtype, first.shape):
                both = f"{quote(nodes[0].id)} and {quote(node.id)}"
                message = f"The key {quote(key)} stands for {both}, which differ. Name one of them."
                raise Fault("ambiguous-reference", message)
        return nodes

    def named(self, graph: Graph, name: str) -> list[Node]:
        return [*self.module.analysis(members_by_name, graph)[name]]

    def result(self, graph: Graph, key: str) -> Result | None:
        """The result that a user means where an edge is wanted. A node's id comes first."""
        found = [graph.by_id[key]] if key in graph.by_id else self.named(graph, key)
        return next((node for node in found if isinstance(node, Result)), None)

    def value(self, graph: Graph, edge: str) -> Value:
        """What an edge reads, which must be one tensor."""
        key, colon, rest = edge.partition(":")
        [value] = self.node(graph, key).read(colon + rest)
        if value.is_list:
            raise Fault("invalid-edge", f"{quote(edge)} is a list. Name one tensor of it.")
        return value


def members_by_name(graph: Graph) -> dict[str, dict[Node, None]]:
    found: dict[str, dict[Node, None]] = defaultdict(dict)
    for member in graph.members:
        found[member.name][member] = None
    return found


def functions_by_name(module: Module) -> dict[str, dict[Function, None]]:
    found: dict[str, dict[Function, None]] = defaultdict(dict)
    for function in module.functions:
        found[function.name][function] = None
    return found


def only_one(named: list[Node]) -> Node:
    if len(named) > 1:
        message = f"Several have the name {quote(named[0].name)}. Give the `id` of one."
        raise Fault("ambiguous-reference", message)
    return named[0]


def require_unambiguous(node: Node) -> None:
    if node.id in node.graph.ambiguous:
        message = f"Several nodes have the id {quote(node.id)}. Give each its own `id`."
        raise Fault("ambiguous-reference", message)


def require_same_dtype(old: Value, new: Value) -> None:
    was, given = old.dtype, new.dtype
    if was and given and dtypes.base(was) != dtypes.base(given):
        can_cast = {was, given}.isdisjoint(("resource", "variant", "string"))
        cure = " Put a Cast between them." if can_cast else ""
        message = f"{quote(old.edge)} is {was}, and {quote(new.edge)} is {given}.{cure}"
        raise Fault("dtype-mismatch", message)


def needs_ref(node: Node, index: int) -> bool:
    """Whether that input must be a variable itself, as the target of an Assign must."""
    if isinstance(node, Result):
        return node.spec.is_ref
    types = node.ports.input_types if node.ports else None
    return types is not None and index < len(types) and dtypes.is_ref(types[index] or "")


@contextmanager
def refusing_at(place: Place) -> Iterator[None]:
    """Turns a `Fault` into the refusal of the request, in which `place` lies."""
    try:
        yield
    except Fault as fault:
        findings = Findings(matches=3)
        findings.fatal(place, fault)
        raise findings.refusal() from None
