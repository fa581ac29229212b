"""The topological order of a document's members, without recursion."""

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from graphdef_ir.converter.ir.ops.edges import producer
from graphdef_ir.converter.ir.traits import MERGE_OPS, NEXT_ITERATION_OPS
from graphdef_ir.converter.serde.index.symbol_table import SymbolTable, members_of
from graphdef_ir.schemas.graph import Arg, Member, Node, Result

_MAX_SHOWN = 8


class Cycle(NamedTuple):
    member: Member
    """It depends on `path[0]`, and ends the path."""
    path: list[str]
    """The last few ids of the cycle."""
    length: int


class Order(NamedTuple):
    members: list[Member]
    """Each after all that it depends on, and otherwise as they stood."""
    cycles: list[Cycle]
    """Those that do not pass from a `NextIteration` into a `Merge`."""


def data_inputs(member: Member) -> list[str]:
    if isinstance(member, Node):
        return member.inputs
    return [member.value] if isinstance(member, Result) and member.value else []


def predecessors(member: Member) -> list[str]:
    """The ids that it reads or waits for."""
    return [*map(producer, data_inputs(member)), *member.control_inputs]


def callees_first(calls: Mapping[str, Iterable[str]]) -> tuple[list[str], list[tuple[str, str]]]:
    """The keys, each after those that it calls; and each caller and callee that close a cycle."""
    done: dict[str, None] = {}
    recursive: list[tuple[str, str]] = []
    for root in calls:
        stack = [] if root in done else [(root, iter(calls[root]))]
        active = {root}
        while stack:
            caller, pending = stack[-1]
            callee = next(pending, None)
            if callee is None:
                stack.pop()
                active.remove(caller)
                done[caller] = None
            elif callee in active:
                recursive.append((caller, callee))
            elif callee in calls and callee not in done:
                active.add(callee)
                stack.append((callee, iter(calls[callee])))
    return list(done), recursive


def topological_order(symbols: SymbolTable) -> Order:
    order = Order([], [])
    done: set[str] = set()
    for member in members_of(symbols.body):
        if member.id in done and symbols.members.get(member.id) is member:
            continue
        if (
            (done.issuperset(member.inputs) if type(member) is Node else type(member) is Arg)
            and done.issuperset(member.control_inputs)
            and member.id not in symbols.ambiguous
        ):
            done.add(member.id)
            order.members.append(member)
        else:
            _visit(symbols, member, done, order)
    return order


def _visit(symbols: SymbolTable, root: Member, done: set[str], order: Order) -> None:
    stack = [(root, _dependencies(symbols, root, done))]
    depths = {id(root): 0}
    while stack:
        member, pending = stack[-1]
        needed = next(pending, None)
        if needed is None:
            stack.pop()
            del depths[id(member)]
            order.members.append(member)
            if symbols.members.get(member.id) is member:
                done.add(member.id)
        elif id(needed) in depths:
            start = depths[id(needed)]
            shown = [entry.id for entry, _ in stack[max(start, len(stack) - _MAX_SHOWN) :]]
            order.cycles.append(Cycle(member, shown, len(stack) - start))
        else:
            depths[id(needed)] = len(stack)
            stack.append((needed, _dependencies(symbols, needed, done)))


def _dependencies(symbols: SymbolTable, member: Member, done: set[str]) -> Iterator[Member]:
    is_merge = isinstance(member, Node) and member.op in MERGE_OPS
    for needed_id in predecessors(member):
        needed = symbols.members.get(needed_id)
        if needed is None or needed_id in done:
            continue
        if not (is_merge and isinstance(needed, Node) and needed.op in NEXT_ITERATION_OPS):
            yield needed
