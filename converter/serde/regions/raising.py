"""Nests the functions of If, Case and While in their nodes. Lowering undoes this exactly."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from msgspec.structs import asdict, replace

from graphdef_ir.converter.ir.attrs import funcs_in, python_value
from graphdef_ir.converter.ir.calls import INTERFACE, CallGraph, CallSite, call_site
from graphdef_ir.converter.ir.graph import Function, Graph
from graphdef_ir.converter.ir.node import Node
from graphdef_ir.converter.ir.ops.edges import producer, without_zero
from graphdef_ir.converter.serde.regions.captures import redirect
from graphdef_ir.converter.serde.regions.completing import is_dead_end
from graphdef_ir.converter.serde.regions.slots import FORMS
from graphdef_ir.converter.serde.regions.state import State
from graphdef_ir.converter.serde.regions.view import View
from graphdef_ir.schemas import graph as records
from graphdef_ir.schemas.document import Document
from graphdef_ir.schemas.options import DEFAULT_LIMITS, Limits


def raise_regions(document: Document, limits: Limits, keep: Iterable[str] = ()) -> None:
    """Mutates `document`. The functions whose ids are in `keep` stay functions."""
    bodies: list[records.Body] = [*filter(None, [document.graph]), *document.functions]
    if document.functions and any(node.op in FORMS for body in bodies for node in body.nodes):
        # JSON parsers have their own limits on depth, whatever ours is set to.
        depth = min(limits.max_nesting, DEFAULT_LIMITS.max_nesting)
        nested = _Raising(document, set(keep)).run(depth)
        document.functions = [f for f in document.functions if f.id not in nested]


class _Raising:
    def __init__(self, document: Document, keep: set[str]) -> None:
        self._view = View(document)
        module = self._view.module
        calls = CallGraph(module)
        self._state = State(calls)
        self._positions = {function: index for index, function in enumerate(module.functions)}
        self._named = Counter(id for graph in module.graphs for _, id in calls.mentions(graph))
        self._named.update([*keep, *module.anchored, *_named_outside(document)] * 2)
        self._records = {n: r for graph in module.graphs for n, r in self._view.nodes(graph)}

    def run(self, max_depth: int) -> set[str]:
        """From the outside in, so that a capture of a capture names the outermost value."""
        graphs = self._view.module.graphs
        sites = {graph: [*filter(None, map(self._site, graph.nodes))] for graph in graphs}
        inner = {f for held in sites.values() for _, functions in held for f in functions}
        pending: list[tuple[Graph, int]] = [(graph, 0) for graph in graphs if graph not in inner]
        nested: set[str] = set()
        while pending:
            graph, depth = pending.pop()
            for site, functions in sites[graph]:
                if depth < max_depth:
                    self._nest(site, functions)
                    nested.update(function.id for function in functions)
                pending += [(f, depth + 1 if depth < max_depth else 0) for f in functions]
        return nested

    def _site(self, node: Node) -> tuple[CallSite, list[Function]] | None:
        """With the functions that can be nested."""
        site = call_site(node) if node.op in FORMS and not node.graph.ambiguous else None
        if site is None or site.kind == "call":
            return None
        form, record = FORMS[node.op], self._records[node]
        types = [arg.output().dtype for arg in site.callees[0].args]
        stated = node.attrs.get(form.operand_types)
        funcs = [func for key in form.keys for func, _ in funcs_in(record.attrs[key], ())]
        is_plain = (
            len(record.inputs) == len(node.inputs) >= form.first_operand
            and stated is not None
            and python_value(stated) == types
            and form.result_types in node.attrs
            and not any(func.attrs for func in funcs)
        )
        functions = [function for function in site.callees if self._can_nest(function)]
        is_split = site.kind == "case" and len(functions) < len(site.callees)
        return (site, functions) if is_plain and functions and not is_split else None

    def _can_nest(self, function: Function) -> bool:
        # An id that names nothing here might name something once there is an outer scope.
        is_broken = function.ambiguous or any(n.successors for n in function.missing.values())
        is_pinned = self._named[function.id] > 1 or function.anchors or INTERFACE in function.attrs
        names = [result.name for result in function.results]
        is_named = function.name and len(set(names)) == len(names)
        is_op = function.module.ops.is_op(function.id)
        return bool(is_named) and not (is_broken or is_pinned or is_op)

    def _nest(self, site: CallSite, functions: list[Function]) -> None:
        record, form = self._records[site.node], FORMS[site.node.op]
        edges = record.inputs[form.first_operand :]
        # A function that stays has the args that it has.
        captured = self._captured(site, edges) if len(functions) == len(site.callees) else {}
        regions = {function: self._region(site, function, captured) for function in functions}
        if site.kind == "case":
            record.regions = records.Regions(branches=[*regions.values()])
        else:
            record.regions = records.Regions()
            for key, callee in zip(form.keys, site.callees, strict=True):
                setattr(record.regions, key, regions.get(callee))
        gone = {key for key in form.keys if getattr(record.regions, key)}
        gone |= {form.operand_types, form.result_types}
        record.attrs = {key: value for key, value in record.attrs.items() if key not in gone}
        kept = [edge for index, edge in enumerate(edges) if index not in captured]
        record.inputs = record.inputs[: form.first_operand] + kept

    def _region(
        self, site: CallSite, function: Function, captured: dict[int, str]
    ) -> records.Region:
        body = self._view.function(function)
        is_loop_body = site.kind == "while" and function is site.callees[1]
        source = records.RegionSource(
            position=self._positions[function],
            args=[arg.id for arg in body.args],
            results=[] if site.kind == "while" else [result.name for result in body.results],
            unawaited=[node.id for node in self._state.unawaited(function)],
            stale_colocations=[*function.missing],
        )
        for index, edge in captured.items():
            source.captures.append(capture := records.Capture(value=edge, arg=body.args[index]))
            if is_loop_body:
                capture.result = replace(body.results[index], value="")
                for reader in site.node.output(index).consumers:
                    capture.readers.append(reader.id)
                    self._records[reader].inputs = [edge]
        if captured:
            redirect(body, {body.args[index].id: edge for index, edge in captured.items()})
        region = records.Region(**asdict(body), source=source)
        region.args = [arg for index, arg in enumerate(body.args) if index not in captured]
        if is_loop_body:
            region.results = body.results[: len(region.args)]
        if region.name == region.id:
            region.name = ""
        if not body.is_stateful and function not in self._state.stateful:
            region.is_stateful = None
        return region

    def _captured(self, site: CallSite, edges: list[str]) -> dict[int, str]:
        """The operands that the regions can read by their own edges, by position."""
        bodies = [self._view.function(function) for function in site.callees]
        fixed = [_fixed_args(f, body) for f, body in zip(site.callees, bodies, strict=True)]
        placed = [{id for node in body.nodes for id in node.colocate_with} for body in bodies]
        readers_of: dict[str, list[int]] = defaultdict(list)
        seen: set[str] = set()
        passed: list[int] = []
        for index, edge in reversed([*enumerate(edges)]):
            ids = [body.args[index].id for body in bodies]
            readers_of[producer(edge)].append(index)
            is_fixed = any(id in held for id, held in zip(ids, fixed, strict=True))
            if (
                is_fixed
                or edge in seen
                or edge != without_zero(edge)
                or not _is_capture(site, index)
            ):
                passed.append(index)
            seen.add(edge)
        for indexes in readers_of.values():
            # A colocation names a node, and of several of its outputs would take the first.
            for index in indexes[:-1]:
                if any(b.args[index].id in ids for b, ids in zip(bodies, placed, strict=True)):
                    passed.append(index)
        for function, body in zip(site.callees, bodies, strict=True):
            args = {arg.id for arg in body.args}
            for id in (function.by_id.keys() - args) | function.missing.keys():
                passed += readers_of.pop(id, ())
        captured = dict(enumerate(edges))
        while passed:
            if captured.pop(index := passed.pop(), None) is not None:
                # An arg that stays hides the outer id that it has.
                passed += [i for body in bodies for i in readers_of.pop(body.args[index].id, ())]
                # A loop's outputs keep their numbers, so only its last variables can go.
                passed += [index - 1] if site.kind == "while" else []
        return captured


def _fixed_args(function: Function, body: records.Function) -> set[str]:
    """The ids that are named in a way that only an arg can be."""
    edges = [edge for node in body.nodes for edge in node.inputs]
    edges += [result.value for result in body.results]
    fixed = {producer(edge) for edge in edges if ":" in edge}
    fixed |= {arg.id for arg in function.args if arg.control_outputs}
    fixed |= {id for member in function.members for id in member.mentions or ()}
    interface: list[records.Member] = [*body.args, *body.results]
    return fixed | {id for member in interface for id in member.colocate_with}


def _is_capture(site: CallSite, index: int) -> bool:
    """Whether a region reads the operand, and a loop does nothing else with it."""
    values = [callee.args[index].output() for callee in site.callees]
    reads = sum(len(value.uses) for value in values)
    if site.kind != "while":
        return reads > 0
    result = site.callees[1].results[index]
    is_invariant = result.value is values[1] and not result.id
    is_unread = all(is_dead_end(n) and not n.spelled for n in site.node.output(index).consumers)
    return is_invariant and is_unread and reads > 1


def _named_outside(document: Document) -> list[str]:
    """Stack traces do not count: they find a function again by its id."""
    aliases = document.meta_graph.function_aliases if document.meta_graph else []
    named = [id for entry in document.gradients for id in (entry.function, entry.gradient)]
    named += [entry.gradient for entry in document.registered_gradients]
    return named + [alias.function for alias in aliases]
