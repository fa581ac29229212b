"""The call graph, and call sites, which change a signature on both sides at once."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from graphdef_ir.converter.ir.attrs import Attrs, Role
from graphdef_ir.converter.ir.graph import Function, Graph
from graphdef_ir.converter.ir.interface import Arg
from graphdef_ir.converter.ir.module import Module
from graphdef_ir.converter.ir.names import NameMaker
from graphdef_ir.converter.ir.node import Node, Value
from graphdef_ir.converter.ir.order import reachable
from graphdef_ir.converter.ir.shapes import OUTPUT_SHAPES
from graphdef_ir.converter.ir.traits import CALL_KINDS
from graphdef_ir.converter.ir.values import dtypes
from graphdef_ir.schemas.values import AttrValue, FuncValue

# Grappler may call any function of one interface in place of another, as for an LSTM on a GPU.
INTERFACE = "api_implements"
LOWERED = "_lower_using_switch_merge"
# TensorFlow inlines such a call itself. It lowers the branches of an If or a Case to these.
CALL_LOWERED = "_lower_as_multi_device_function"
# For a while, it marks the copies of a function that are to become one function again.
ORIGINAL = "_frozen_original"
_FUNCTION_ATTRS = {
    "call": ("f",),
    "if": ("then_branch", "else_branch"),
    "case": ("branches",),
    "while": ("cond", "body"),
}
_READ_ONLY = "_read_only_resource_inputs"


class CallSite(NamedTuple):
    """A node whose operands are the args of its callees, and whose outputs are their results."""

    node: Node
    kind: str
    """`call` (by op too), `if`, `case` or `while`."""
    callees: tuple[Function, ...]
    """The function; then and else; the branches; or the cond and the body."""

    @property
    def first_operand(self) -> int:
        return int(self.kind in ("if", "case"))

    @property
    def operands(self) -> list[Value]:
        return self.node.inputs[self.first_operand :]

    @property
    def returning(self) -> tuple[Function, ...]:
        """The callees whose results are the node's outputs."""
        return self.callees[1:] if self.kind == "while" else self.callees

    def args_for(self, index: int) -> list[Value]:
        """Return the arg of each callee that input `index` of the node is passed to."""
        return [callee.args[index - self.first_operand].output() for callee in self.callees]

    def add_operand(self, value: Value, id: str) -> list[Arg]:
        """Returns the new arg of each callee, which must be private. A loop hands it round."""
        args = [callee.add_arg(id, value.dtype) for callee in self.callees]
        self.node.set_inputs([*self.node.inputs, value])
        if self.kind == "while":
            self.add_output([args[1].output()], id)
        else:
            self.update_types(range(len(self.callees[0].results)))
        return args

    def add_output(self, values: Sequence[Value], name: str) -> Value:
        """Add an output, for which each of `returning` returns its one of `values`.

        Those functions must be private.
        """
        for callee, value in zip(self.returning, values, strict=True):
            callee.add_result(value, NameMaker(r.name for r in callee.results).fresh(name))
        count = len(self.returning[0].results)
        self.update_types(range(count))
        return self.node.output(count - 1)

    def update_types(self, kept_outputs: Iterable[int]) -> None:
        """After a change of signature. Takes the port that each output had before."""
        node, kept = self.node, list(kept_outputs)
        changes: dict[str, AttrValue | None] = {}
        if node.op in CALL_KINDS:
            given = AttrValue(types=[arg.spec.type or "" for arg in self.callees[0].args])
            returned = AttrValue(types=[r.spec.type or "" for r in self.returning[0].results])
            changes = {"T": given} if self.kind == "while" else {"Tin": given, "Tout": returned}
        for key in ("output_shapes", OUTPUT_SHAPES):
            if key in node.attrs and (shapes := node.attrs[key].shapes):
                known = dict(enumerate(shapes))
                changes[key] = AttrValue(shapes=[known.get(port, "unknown") for port in kept])
        node.update_attrs(changes)
        node.full_type = None


def call_site(node: Node) -> CallSite | None:
    """None unless the node calls plain functions of the module, whose signatures fit it."""
    if not node.traits.call or not node.has_plain_edges:
        return None
    module = node.graph.module
    kind = "call" if node.op in module.by_id else CALL_KINDS.get(node.op, "call")
    ids = [node.op] if node.op in module.by_id else [f.function for f in _funcs(node, kind)]
    if not ids or not all(id in module.by_id and id not in module.ambiguous for id in ids):
        return None
    site = CallSite(node, kind, tuple(module.by_id[id] for id in ids))
    given = [dtypes.base(value.dtype or "") for value in site.operands]
    returned = [value.dtype for value in node.outputs]
    for callee in site.callees:
        wanted = [arg.output().dtype for arg in callee.args]
        fits = len(wanted) == len(given) and None not in wanted
        fits = fits and all(one in ("", other) for one, other in zip(given, wanted, strict=True))
        if not fits or callee.is_generic or any(len(r.inputs) != 1 for r in callee.results):
            return None
    if any([dtypes.canonical(r.spec.type) for r in f.results] != returned for f in site.returning):
        return None
    return site if kind != "while" or len(site.callees[0].results) == 1 else None


def readers_to_wait(node: Node) -> list[Node]:
    """Return the readers that need a control edge from a call with effects.

    TensorFlow takes the call apart, so reading its output is not waiting for it.
    """
    is_whole = CALL_KINDS.get(node.op, "call") != "call" and not node.attr(LOWERED)
    readers = [] if is_whole else node.consumers
    return [other for other in readers if type(other) is Node and node not in other.control_inputs]


def remove_from_signature(
    sites: Sequence[CallSite], args: Collection[int], results: Collection[int]
) -> None:
    """Remove unread args and results from the callees of a whole `CallGraph.group`.

    For a loop, `args` and `results` are the same.
    """
    for site in sites:
        node, first = site.node, site.first_operand
        kept = [port for port in range(len(node.outputs)) if port not in results]
        node.remove_outputs(results)
        staying = [i for i in range(len(node.inputs)) if i - first not in args]
        node.set_inputs([node.inputs[index] for index in staying])
        if (read_only := node.attr(_READ_ONLY)) is not None:
            moved = [new for new, old in enumerate(staying) if old in set(read_only)]
            node.update_attrs({_READ_ONLY: AttrValue(ints=list(moved))})
    returning = {callee for site in sites for callee in site.returning}
    for callee in dict.fromkeys(callee for site in sites for callee in site.callees):
        gone: list[Node] = [callee.results[i] for i in results if callee in returning]
        callee.erase([*gone, *(callee.args[index] for index in args)])
    for site in sites:
        site.update_types(kept)


class CallGraph:
    """Which functions are named where. It follows its own changes, and forgets erased nodes."""

    def __init__(self, module: Module, graphs: Iterable[Graph] | None = None) -> None:
        """It looks in `graphs`, and by default in all."""
        self._module = module
        self._users: dict[str, dict[Node, None]] = defaultdict(dict)
        self._mentions: dict[Graph, list[tuple[Role, str]]] = {}
        shell = module.shell
        self._pinned = {*module.anchored, *(e.gradient for e in shell.registered_gradients)}
        self._pinned |= {id for e in shell.gradients for id in (e.function, e.gradient)}
        for graph in module.graphs if graphs is None else graphs:
            self._add(graph)

    def callees(self, node: Node) -> list[Function]:
        """The functions that running `node` may run. A dataset op has some too."""
        by_id = self._module.by_id
        return [by_id[id] for role, id in _named_by(node) if role is Role.CALL and id in by_id]

    def run_by(self, nodes: Iterable[Node]) -> set[Function]:
        """Return the functions that `nodes` run, directly or not."""
        return reachable(
            (function for node in nodes for function in self.callees(node)),
            lambda caller: (function for node in caller.nodes for function in self.callees(node)),
        )

    def callers(self, function: Function) -> list[Node]:
        return [n for n in self._live_users(function) if function in self.callees(n)]

    def is_loop_condition(self, graph: Graph) -> bool:
        """When TensorFlow takes a While apart, it runs only what the result of its cond needs."""
        users = self._live_users(graph) if isinstance(graph, Function) else ()
        loops = (node for node in users if CALL_KINDS.get(node.op) == "while")
        conds = (func for loop in loops for func in _funcs(loop, "while")[:1])
        return any(self._module.by_id.get(func.function) is graph for func in conds)

    def mentions(self, graph: Graph) -> list[tuple[Role, str]]:
        """Each id of a function that `graph` named when it was last looked at, and why."""
        return self._mentions[graph]

    def callers_of_any(self, functions: Iterable[Graph]) -> set[Graph]:
        """`functions`, and the graphs that run one of them, directly or not."""
        return reachable(
            functions,
            lambda f: (node.graph for node in self.callers(f)) if isinstance(f, Function) else (),
        )

    def reaching(self, is_chosen: Callable[[Node], bool]) -> set[Graph]:
        """The functions that hold a chosen node, and the graphs that run one of them."""
        functions = self._module.functions
        return self.callers_of_any(f for f in functions if any(map(is_chosen, f.nodes)))

    def has_other_users(self, function: Function, nodes: Collection[Node]) -> bool:
        """Whether anything but `nodes` relies on it."""
        return self._is_pinned(function) or any(n not in nodes for n in self._live_users(function))

    def pin_library(self) -> None:
        """In a library by itself, any function may have callers elsewhere."""
        if self._module.graph is None and self._module.shell.kind == "function_library":
            self._pinned.update(self._module.by_id)

    def group(self, site: CallSite) -> list[CallSite] | None:
        """The sites whose signature can change only together with that of `site`.

        None if it cannot change at all: something else relies on one of the functions.
        """
        sites, pending, seen = {site.node: site}, list(site.callees), set(site.callees)
        while pending:
            if self._is_pinned(function := pending.pop()) or ORIGINAL in function.attrs:
                return None
            for node in self._live_users(function):
                other = sites.get(node) or call_site(node)
                if other is None or function not in other.callees or node.is_anchored:
                    return None
                if (other.kind == "while") != (site.kind == "while"):
                    return None
                sites[node] = other
                pending += [callee for callee in other.callees if callee not in seen]
                seen.update(other.callees)
        conds = {s.callees[0] for s in sites.values() if s.kind == "while"}
        is_mixed = any(conds.intersection(s.returning) for s in sites.values())
        return None if is_mixed else list(sites.values())

    def make_private(self, site: CallSite) -> CallSite:
        """Gives the site a copy of each callee that anything else relies on."""
        node, callees = site.node, list[Function]()
        for callee in site.callees:
            if callee in callees or self.has_other_users(callee, [node]):
                callee = callee.copy()
                callee.attrs = callee.attrs.updated({INTERFACE: None})
                self._add(callee)
            callees.append(callee)
        if node.op in self._module.by_id:
            node.become(callees[0].id, node.inputs, node.attrs)
        else:
            pairs = zip(_funcs(node, site.kind), callees, strict=True)
            funcs = [replace(func, function=callee.id) for func, callee in pairs]
            values = [AttrValue(funcs=funcs)] if site.kind == "case" else []
            values += [AttrValue(func=func) for func in funcs]
            node.update_attrs(dict(zip(_FUNCTION_ATTRS[site.kind], values, strict=False)))
        for old in site.callees:
            self._users[old.id].pop(node, None)
        self.note(node)
        return site._replace(callees=tuple(callees))

    def note(self, node: Node) -> None:
        """Call this for a node that was added, or that names other functions now."""
        for role, id in _named_by(node):
            self._users[id][node] = None
            self._mentions[node.graph].append((role, id))

    def _add(self, graph: Graph) -> None:
        own = self._mentions.setdefault(graph, [])
        if isinstance(graph, Function):
            values = [v for a in graph.spec.func_attrs for v in (a.default, a.allowed_values) if v]
            own += graph.attrs.functions
            own += [mention for value in values for mention in Attrs(f=value).functions]
            self._pinned.update(id for _, id in own)
        for node in graph.members if self._module.functions else ():
            if node.attrs.functions or node.traits.call:
                self.note(node)

    def _live_users(self, function: Function) -> Iterator[Node]:
        users = self._users[function.id]
        return (n for n in users if not n.is_erased and function.id in _ids(n))

    def _is_pinned(self, function: Function) -> bool:
        return function.id in self._pinned or INTERFACE in function.attrs or bool(function.anchors)


def _named_by(node: Node) -> tuple[tuple[Role, str], ...]:
    by_op = ((Role.CALL, node.op),) if node.op in node.graph.module.by_id else ()
    return by_op + node.attrs.functions


def _ids(node: Node) -> Iterator[str]:
    return (id for _, id in _named_by(node))


def _funcs(node: Node, kind: str) -> list[FuncValue]:
    """Empty if one of them is missing."""
    held = [node.attr(key) for key in _FUNCTION_ATTRS[kind]]
    funcs = held[0] if kind == "case" and isinstance(held[0], list) else held
    return funcs if all(isinstance(func, FuncValue) for func in funcs) else []
