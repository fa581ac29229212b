"""Makes operands and args of the outer values that the regions of one node read."""

from collections.abc import Iterator, Sequence, Set
from typing import NamedTuple

from msgspec.structs import replace

from graphdef_ir.converter.findings import Place
from graphdef_ir.converter.ir.names import NameMaker
from graphdef_ir.converter.ir.ops.edges import producer, without_zero
from graphdef_ir.converter.serde.regions import positions
from graphdef_ir.converter.serde.regions.origins import Origin
from graphdef_ir.converter.serde.regions.slots import Form
from graphdef_ir.schemas.graph import Arg, Body, Capture, Function, Member, Node, Region, Result


class Callee(NamedTuple):
    """A region, and the function that it is becoming."""

    key: str
    region: Region
    function: Function
    origin: Origin
    ids: Set[str]

    @property
    def remembered(self) -> dict[str, Capture]:
        captures = self.region.source.captures if self.region.source else ()
        return {without_zero(capture.value): capture for capture in captures}


class Site(NamedTuple):
    """A node that had regions."""

    node: Node
    place: Place
    form: Form
    callees: list[Callee]
    operands: list[int | str]
    """The index of each that was written, and the edge of each that is captured."""

    @property
    def written(self) -> list[int | None]:
        return [each if isinstance(each, int) else None for each in self.operands]


def ids_of(body: Body) -> set[str]:
    members: list[Member] = [*body.args, *body.nodes, *body.results]
    return {member.id for member in members if member.id}


def find_captures(callees: list[Callee], scopes: Sequence[Set[str]]) -> dict[str, Place]:
    """Each outer value that is read, with the first place that reads it."""
    found: dict[str, Place] = {}
    for callee in callees:
        for edge, reader, path in _outer_edges(callee):
            if edge not in found and any(producer(edge) in scope for scope in scopes):
                found[edge] = callee.origin.locate(path, reader)
    # A function's node can lie with an outer one only by way of an arg.
    read = set(map(producer, found))
    for callee in callees:
        for id, reader, path in _outer_colocations(callee):
            if id not in read and any(id in scope for scope in scopes):
                found.setdefault(id, callee.origin.locate(path, reader))
    return found


def _outer_colocations(callee: Callee) -> Iterator[tuple[str, str, str]]:
    stale = set(callee.region.source.stale_colocations if callee.region.source else ())
    for index, node in enumerate(callee.function.nodes):
        for position, id in enumerate(node.colocate_with):
            if id not in callee.ids and id not in stale:
                yield id, node.id, f"/nodes/{index}/colocate_with/{position}"


def _outer_edges(callee: Callee) -> Iterator[tuple[str, str, str]]:
    for index, node in enumerate(callee.function.nodes):
        for position, edge in enumerate(node.inputs):
            if producer(edge) not in callee.ids:
                yield without_zero(edge), node.id, f"/nodes/{index}/inputs/{position}"
    for index, result in enumerate(callee.function.results):
        if producer(result.value) not in callee.ids:
            yield without_zero(result.value), result.id or result.name, f"/results/{index}/value"


def order_operands(
    count: int, captured: dict[str, Place], callees: list[Callee], form: Form
) -> list[int | str]:
    """What was imported returns to its position. In a loop, captures follow the variables."""
    imported: dict[str, int] = {}
    for callee in callees:
        ids = callee.region.source.args if callee.region.source else ()
        at = {id: position for position, id in enumerate(ids)}
        for edge, capture in callee.remembered.items():
            if edge in captured and capture.arg.id in at:
                imported.setdefault(edge, at[capture.arg.id])
    operands: list[int | str] = []
    taken = 0
    for edge in sorted(imported, key=imported.__getitem__):
        while taken < count and (form.is_loop or len(operands) < imported[edge]):
            operands.append(taken)
            taken += 1
        operands.append(edge)
    return [*operands, *range(taken, count), *(edge for edge in captured if edge not in imported)]


def hoist_control_inputs(node: Node, callee: Callee, scopes: Sequence[Set[str]]) -> None:
    """No control edge enters a function, so the node that holds the region waits instead."""
    hoisted: dict[str, None] = {}
    for index, inner in enumerate(callee.function.nodes):
        outer = {
            id: None
            for id in inner.control_inputs
            if id not in callee.ids and any(id in scope for scope in scopes)
        }
        if outer:
            hoisted |= outer
            inner.control_inputs = [id for id in inner.control_inputs if id not in outer]
            path = f"/nodes/{index}/control_inputs"
            callee.origin.made[path] = callee.origin.locate(path, inner.id)
    if hoisted:
        node.control_inputs = [*dict.fromkeys([*node.control_inputs, *hoisted])]


def bind(site: Site, callee: Callee, captured: dict[str, Place]) -> positions.Moves:
    """Gives the function an arg for each capture. Returns how its args have moved."""
    function, origin, remembered = callee.function, callee.origin, callee.remembered
    members: list[Arg | Node] = [*function.args, *function.nodes]
    # An id that names nothing must not come to name an arg.
    loose = {producer(edge) for edge, _, _ in _outer_edges(callee) if edge not in captured}
    loose |= {id for node in function.nodes for id in (*node.control_inputs, *node.colocate_with)}
    ids = NameMaker([*callee.ids, *(loose - set(map(producer, captured)))])
    names = NameMaker(member.name for member in members)
    args: list[Arg] = []
    imported: list[str | None] = []
    bound: dict[str, Arg] = {}
    for position, operand in enumerate(site.operands):
        if isinstance(operand, int):
            args.append(function.args[operand])
            imported.append(args[-1].id)
            origin.moved[f"/args/{position}"] = f"/args/{operand}"
            continue
        known = remembered.get(operand)
        arg = known.arg if known else Arg(id=operand.replace(":", "_"))
        bound[operand] = replace(arg, id=ids.fresh(arg.id), name=names.fresh(arg.name))
        args.append(bound[operand])
        imported.append(arg.id if known else None)
        origin.made[f"/args/{position}"] = captured[operand]
        origin.captures[f"/args/{position}"] = operand
    function.args = args
    if bound:
        redirect(function, {edge: arg.id for edge, arg in bound.items()}, callee.ids)
    if callee.key == "body":
        _hand_round(callee, bound, captured)
    source = callee.region.source
    return positions.moves_of(imported, source.args if source else None, site.written)


def redirect(function: Function, edges: dict[str, str], own: Set[str] = frozenset()) -> None:
    """Move the readers and colocations of each key of `edges` to its value."""
    beside = {producer(old): producer(new) for old, new in reversed(edges.items())}

    def read(edge: str) -> str:
        return edge if producer(edge) in own else edges.get(without_zero(edge), edge)

    for node in function.nodes:
        node.inputs = [*map(read, node.inputs)]
        if node.colocate_with:
            node.colocate_with = [i if i in own else beside.get(i, i) for i in node.colocate_with]
    for result in function.results:
        result.value = read(result.value)


def _hand_round(body: Callee, bound: dict[str, Arg], captured: dict[str, Place]) -> None:
    """To TensorFlow, a capture is a loop variable that the body returns unchanged."""
    results, remembered = body.function.results, body.remembered
    names = NameMaker(result.name for result in results)
    for edge, arg in bound.items():
        known = remembered[edge].result if edge in remembered else None
        result = known or Result(name=arg.name)
        body.origin.made[f"/results/{len(results)}"] = captured[edge]
        results.append(replace(result, value=arg.id, name=names.fresh(result.name)))
