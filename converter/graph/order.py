"""Topological order, without recursion."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from graphdef_ir.converter.graph.edges import producer
from graphdef_ir.converter.graph.wiring import Wiring, members_of
from graphdef_ir.schemas.graph import Member, Node, Result

_MERGE_OPS = ("Merge", "RefMerge", "_XlaMerge")
_NEXT_ITERATION_OPS = ("NextIteration", "RefNextIteration")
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


def reachable(starts: Iterable[str], neighbours: Callable[[str], Iterable[str]]) -> set[str]:
    """`starts`, and everything that any number of steps leads to from them."""
    found: set[str] = set()
    pending = list(starts)
    while pending:
        if (item := pending.pop()) not in found:
            found.add(item)
            pending += neighbours(item)
    return found


def topological_order(wiring: Wiring) -> Order:
    order = Order([], [])
    done: set[str] = set()
    for member in members_of(wiring.body):
        if member.id in done and wiring.members.get(member.id) is member:
            continue
        if (
            type(member) is Node
            and done.issuperset(member.inputs)
            and done.issuperset(member.control_inputs)
            and member.id not in wiring.ambiguous
        ):
            done.add(member.id)
            order.members.append(member)
        else:
            _visit(wiring, member, done, order)
    return order


def _visit(wiring: Wiring, root: Member, done: set[str], order: Order) -> None:
    stack = [(root, _dependencies(wiring, root, done))]
    depths = {id(root): 0}
    while stack:
        member, pending = stack[-1]
        needed = next(pending, None)
        if needed is None:
            stack.pop()
            del depths[id(member)]
            order.members.append(member)
            if wiring.members.get(member.id) is member:
                done.add(member.id)
        elif id(needed) in depths:
            start = depths[id(needed)]
            shown = [entry.id for entry, _ in stack[max(start, len(stack) - _MAX_SHOWN) :]]
            order.cycles.append(Cycle(member, shown, len(stack) - start))
        else:
            depths[id(needed)] = len(stack)
            stack.append((needed, _dependencies(wiring, needed, done)))


def _dependencies(wiring: Wiring, member: Member, done: set[str]) -> Iterator[Member]:
    is_merge = isinstance(member, Node) and member.op in _MERGE_OPS
    for needed_id in [*map(producer, data_inputs(member)), *member.control_inputs]:
        needed = wiring.members.get(needed_id)
        if needed is None or needed_id in done:
            continue
        if not (is_merge and isinstance(needed, Node) and needed.op in _NEXT_ITERATION_OPS):
            yield needed
