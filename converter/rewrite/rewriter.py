"""What every pass works with: the module, the parts that an edit names, and its changes."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar, cast

from graphdef_ir.converter.errors import Fault
from graphdef_ir.converter.findings import Findings, Place, counted, quote
from graphdef_ir.converter.ir.graph import Function, Graph
from graphdef_ir.converter.ir.interface import Result
from graphdef_ir.converter.ir.module import Module
from graphdef_ir.converter.ir.node import Node, Value
from graphdef_ir.converter.ir.ops.edges import without_zero
from graphdef_ir.converter.ir.values import dtypes
from graphdef_ir.converter.model.model import Model
from graphdef_ir.converter.rewrite.lookup import (
    find,
    keyed_values,
    members_named,
    read_edge,
    try_find,
)
from graphdef_ir.schemas.changes import Change

T = TypeVar("T", bound=Callable[[], None])


class Rewriter:
    def __init__(
        self, module: Module, *, verbose: bool = False, model: Model | None = None
    ) -> None:
        self.module = module
        self.model = model
        """For an edit that changes the checkpoint too. None while freezing, which leaves none."""
        self.verbose = verbose
        """Whether an edit that runs others lists their changes, besides summing them up."""
        self.changes: list[Change] = []
        self.place = Place()
        """Where the running edit lies in the request."""
        self._deferred: dict[object, Callable[[], None]] = {}
        """What is left to do once every edit has run."""

    def deferred(self, kind: Callable[["Rewriter"], T]) -> T:
        """Return the one `kind(self)`, which collects work from several edits for `finish`."""
        if kind not in self._deferred:
            self._deferred[kind] = kind(self)
        return cast(T, self._deferred[kind])

    def finish(self) -> None:
        while self._deferred:
            self._deferred.popitem()[1]()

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

    def body(self, function: str | None, names: Iterable[str] = ()) -> Graph:
        """Return that function. For None, return the graph or else the only function.

        If the first of `names` means a node inside a call, return the function that holds it.
        """
        module = self.module
        if function is not None:
            return self.function(function)
        if module.graph is None and len(module.functions) != 1:
            have = counted(len(module.functions), "function")
            raise Fault("unknown-function", f"The document has no graph, and {have}.")
        graph, name = module.graph or module.functions[0], next(iter(names), None)
        node = None if name is None else try_find(graph, name)
        return node.graph if node else graph

    def function(self, function: str) -> Function:
        """Return the function with that id, or else with that name."""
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
        """Return that function, or for None, the graph and every function."""
        return self.module.graphs if function is None else [self.body(function)]

    def node(self, graph: Graph, name: str) -> Node:
        """Return the member of `graph` that a user means by `name`."""
        if ":" in without_zero(name):
            raise Fault("unknown-node", f"No node {quote(name)}.", near=(name, graph.by_id))
        return _require_in(graph, find(graph, name).node, name)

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

    def result(self, graph: Graph, key: str) -> Result | None:
        """The result that a user means where an edge is wanted. A node's id comes first."""
        found = [graph.by_id[key]] if key in graph.by_id else members_named(graph, key)
        return next((node for node in found if isinstance(node, Result)), None)

    def value(self, graph: Graph, edge: str) -> Value:
        """Return the one tensor of `graph` that an edge reads."""
        value = read_edge(graph, edge)
        _require_in(graph, value.producer, edge)
        if value.is_list:
            raise Fault("invalid-edge", f"{quote(edge)} is a list. Name one tensor of it.")
        return value


def _require_in(graph: Graph, node: Node, name: str) -> Node:
    if node.graph is not graph:
        where = f"in the function {quote(node.graph.name)}, and not in {quote(graph.name)}"
        raise Fault("unknown-node", f"{quote(name)} lies {where}. Inline its call first.")
    return node


def functions_by_name(module: Module) -> dict[str, dict[Function, None]]:
    found: dict[str, dict[Function, None]] = defaultdict(dict)
    for function in module.functions:
        found[function.name][function] = None
    return found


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
