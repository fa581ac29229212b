"""Fills in what regions leave unsaid: types, state, and the effects that must run."""

from graphdef_ir.converter.findings import Findings, counted, quote
from graphdef_ir.converter.ir.attrs import Attrs
from graphdef_ir.converter.ir.calls import CallGraph, readers_to_wait
from graphdef_ir.converter.ir.graph import Function, Graph
from graphdef_ir.converter.ir.names import NameMaker
from graphdef_ir.converter.ir.node import Node, Value
from graphdef_ir.converter.ir.ops.edges import without_zero
from graphdef_ir.converter.ir.order import topological_order
from graphdef_ir.converter.ir.traits import STATEFUL_TWINS
from graphdef_ir.converter.ir.values import dtypes
from graphdef_ir.converter.serde.regions.captures import Site
from graphdef_ir.converter.serde.regions.state import State
from graphdef_ir.converter.serde.regions.view import View
from graphdef_ir.schemas import graph as records
from graphdef_ir.schemas.document import Document
from graphdef_ir.schemas.values import AttrValue


def complete(document: Document, sites: list[Site]) -> None:
    """Fill in the dtypes, statefulness and control edges that regions leave out.

    `sites` are nodes of `document`, whose regions are its functions by now.
    """
    view = View(document)
    types = _Types(view, sites)
    regions = {callee.function.id for site in sites for callee in site.callees}
    for graph, body in view.records.items():
        is_region = isinstance(graph, Function) and graph.id in regions
        if not is_region and any(id(node) in types.sites for node in body.nodes):
            types.infer(graph)
    if types.findings.errors:
        raise types.findings.refusal()
    written = {node: record for graph in view.records for node, record in view.nodes(graph)}
    calls = CallGraph(view.module)
    state, stateful, acting = State(calls), list[Graph](), list[Graph]()
    for site in sites:
        for callee in site.callees:
            function, region = view.module.by_id[callee.function.id], callee.region
            if region.is_stateful is None and function in state.stateful:
                stateful.append(function)
            left = set(region.source.unawaited if region.source else ())
            if loose := [node.id for node in state.unawaited(function) if node.id not in left]:
                _wait_for(view, calls, function, loose)
                acting.append(function)
    _mark_stateful(view, calls, stateful, written)
    _wait_for_callers(view, calls, acting, written)


def _mark_stateful(
    view: View, calls: CallGraph, regions: list[Graph], written: dict[Node, records.Node]
) -> None:
    """And all that runs them: TensorFlow would fold a stateless node, or join two of them."""
    for function in calls.callers_of_any(regions):
        body = view.records[function]
        if isinstance(function, Function) and isinstance(body, records.Function):
            body.is_stateful = True
            for caller in calls.callers(function):
                if caller.op in STATEFUL_TWINS:
                    written[caller].op = STATEFUL_TWINS[caller.op]


def _wait_for_callers(
    view: View, calls: CallGraph, regions: list[Graph], written: dict[Node, records.Node]
) -> None:
    """An effect runs only if something waits for each call that leads to it."""
    reached = calls.callers_of_any(regions)
    for graph, body in view.records.items():
        nodes = graph.nodes if graph in reached else []
        callers = [node for node in nodes if not reached.isdisjoint(calls.callees(node))]
        if isinstance(body, records.Function):
            awaited = {control.node or control.name for control in body.control_results}
            _wait_for(view, calls, graph, [node.id for node in callers if node.id not in awaited])
            continue
        for caller in callers:
            for reader in map(written.__getitem__, readers_to_wait(caller)):
                reader.control_inputs = [*reader.control_inputs, caller.id]


def _wait_for(view: View, calls: CallGraph, graph: Graph, ids: list[str]) -> None:
    function = view.function(graph)
    names = NameMaker(control.name for control in function.control_results)
    awaited = {control.node or control.name for control in function.control_results}
    added = [
        records.ControlResult(name=names.fresh(id), node=id) for id in ids if id not in awaited
    ]
    function.control_results = [*function.control_results, *added]
    if not (ids and calls.is_loop_condition(graph)):
        return
    for record, result in zip(function.results, graph.results, strict=True):
        if result.value and result.value.dtype:
            id, edge = graph.fresh_id("after_effects"), record.value
            function.nodes = [
                *function.nodes,
                records.Node(id=id, name=id, op="Identity", inputs=[edge], control_inputs=ids),
            ]
            record.value = id


class _Types:
    """They flow from the operands into a region, and from its results on to the node's readers."""

    def __init__(self, view: View, sites: list[Site]) -> None:
        self.findings = Findings()
        self.sites = {id(site.node): site for site in sites}
        self._view = view
        self._seen: set[Graph] = set()

    def infer(self, graph: Graph) -> None:
        if graph in self._seen:
            return
        self._seen.add(graph)
        module, nodes = graph.module, dict(self._view.nodes(graph))
        for node in topological_order(graph).members:
            if (record := nodes.get(node)) is None:
                continue
            if site := self.sites.get(id(record)):
                self._infer_site(site, node)
                if site.form.is_loop:
                    self._hide_captures(site, node, nodes)
                continue
            callee = module.by_id.get(node.op)
            if callee and any(result.has_implied_type for result in callee.results):
                self.infer(callee)
            is_open = node.implied or (node.ports and node.ports.unstated)
            if is_open and node.inputs and not (node.hints and node.hints.absent_attrs):
                node.set_attrs(module.completed(node.op, record.attrs, node.inputs))
        for result in graph.results:
            if result.has_implied_type and result.value:
                result.spec.type = _dtype(result.value)
        if isinstance(graph, Function):
            graph.forget_ports()

    def _infer_site(self, site: Site, node: Node) -> None:
        record, form = site.node, site.form
        operands = node.inputs[form.first_operand :]
        if len(operands) != len(site.operands) or any(value.is_list for value in operands):
            message = (
                "An input of this node, or an outer value that its regions read, is a whole list. "
                "Name each of its tensors, as in `split:0`."
            )
            self.findings.error("invalid-region", site.place, message)
            return
        given = self._operand_types(site, operands)
        returned: list[str | None] | None = given if form.is_loop else None
        for callee in site.callees:
            function = node.graph.module.by_id[callee.function.id]
            for index, arg in enumerate(callee.function.args):
                is_captured = isinstance(site.operands[index], str)
                if given[index] and (is_captured or not arg.type):
                    arg.type = function.args[index].spec.type = given[index]
                    if is_captured and callee.key == "body":
                        callee.function.results[index].type = arg.type
            self.infer(function)
            for result, typed in zip(callee.function.results, function.results, strict=True):
                if not (result.type or (result.hints and "T" in result.hints.absent_attrs)):
                    result.type = typed.spec.type
            if returned is None or (None in returned and not form.is_loop):
                returned = [result.type for result in callee.function.results]
        attrs = dict(record.attrs)
        stated = attrs.get(form.operand_types)
        if stated and len(stated.types or ()) == len(site.written) - site.written.count(None):
            del attrs[form.operand_types]
        for key, types in ((form.operand_types, given), (form.result_types, returned or [])):
            if None not in types:
                attrs.setdefault(key, AttrValue(types=[dtype for dtype in types if dtype]))
        if form.is_loop and not any(callee.region.source for callee in site.callees):
            # Without this, TensorFlow takes each variable to keep the shape that it starts with.
            attrs.setdefault("output_shapes", AttrValue(shapes=["unknown"] * len(operands)))
        record.attrs = dict(sorted(attrs.items()))
        node.set_attrs(Attrs(record.attrs))

    def _operand_types(self, site: Site, operands: list[Value]) -> list[str | None]:
        """What the node states of those that it lists, what they carry, or what an arg states."""
        stated = site.node.attrs.get(site.form.operand_types)
        listed = (stated and stated.types) or []
        is_usable = len(listed) == len(site.written) - site.written.count(None)
        types: list[str | None] = []
        for index, (operand, value) in enumerate(zip(site.operands, operands, strict=True)):
            own = listed[operand] if is_usable and isinstance(operand, int) else None
            args = (callee.function.args[index].type for callee in site.callees)
            types.append(own or _dtype(value) or next(filter(None, args), None))
        return types

    def _hide_captures(self, site: Site, loop: Node, nodes: dict[Node, records.Node]) -> None:
        """A loop's outputs are its variables. Only what import found there reads a capture."""
        count = len(site.written) - site.written.count(None)
        if count == len(site.operands):
            return
        for value in loop.values.values():
            if value.uses and not 0 <= value.port < count:
                message = (
                    f"This loop has {counted(count, 'variable')}, but "
                    f"{quote(value.consumers[0].label)} reads {quote(value.edge)}."
                )
                self.findings.error("port-out-of-range", site.place, message)
        remembered = site.callees[-1].remembered
        for port, edge in enumerate(site.operands):
            capture = remembered.get(edge) if isinstance(edge, str) else None
            for reader in map(loop.graph.by_id.get, capture.readers if capture else ()):
                if reader in nodes and is_dead_end(reader) and reader.inputs == [loop.inputs[port]]:
                    nodes[reader].inputs = [without_zero(f"{loop.id}:{port}")]


def is_dead_end(node: Node) -> bool:
    """TensorFlow puts an Identity on every output of a loop, wanted or not."""
    is_copy = node.op == "Identity" and len(node.inputs) == 1
    return is_copy and not node.successors


def _dtype(value: Value) -> str | None:
    return value.dtype and dtypes.base(value.dtype)
