"""Walks over a graph, without recursion."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import NamedTuple, TypeVar

from graphdef_ir.converter.ir.graph import Graph
from graphdef_ir.converter.ir.node import Node

T = TypeVar("T", bound=Hashable)


class Order(NamedTuple):
    members: list[Node]
    """Each after all that it depends on, and otherwise as they stood."""
    cyclic: list[Node]
    """A node of each cycle that does not pass from a `NextIteration` into a `Merge`."""


def reachable(starts: Iterable[T], neighbours: Callable[[T], Iterable[T]]) -> set[T]:
    """`starts`, and everything that any number of steps leads to from them."""
    found: set[T] = set()
    pending = list(starts)
    while pending:
        if (item := pending.pop()) not in found:
            found.add(item)
            pending += neighbours(item)
    return found


def leaves_first(items: Iterable[T], needs: Callable[[T], Iterable[T]]) -> list[T]:
    """Order the items, each after all that it needs. Leave out those that lead to a cycle."""
    waiting = {item: set(needs(item)) for item in items}
    users: dict[T, list[T]] = defaultdict(list)
    for item, needed in waiting.items():
        for other in needed:
            users[other].append(item)
    order = [item for item, needed in waiting.items() if not needed]
    for done in order:
        for user in users[done]:
            waiting[user].remove(done)
            if not waiting[user]:
                order.append(user)
    return order


def dependencies(node: Node) -> list[Node]:
    """What runs before it in one pass of a loop."""
    if node.traits.merge:
        return [other for other in node.predecessors if not other.traits.next_iteration]
    return node.predecessors


def topological_order(graph: Graph) -> Order:
    order = Order([], [])
    done: set[Node] = set(graph.missing.values())
    for root in graph.members:
        if root in done:
            continue
        if done.issuperset(root.predecessors):
            done.add(root)
            order.members.append(root)
            continue
        path: dict[Node, Iterator[Node]] = {root: iter(dependencies(root))}
        while path:
            node = next(reversed(path))
            needed = next((other for other in path[node] if other not in done), None)
            if needed is None:
                path.popitem()
                done.add(node)
                order.members.append(node)
            elif needed in path:
                order.cyclic.append(node)
            else:
                path[needed] = iter(dependencies(needed))
    return order


def ancestors_among(node: Node, candidates: Iterable[Node]) -> set[Node]:
    """Those of `candidates` that are `node` or run before it. Costs what lies between them."""
    _rank(node.graph)
    wanted = set(candidates)
    floor = min((candidate.rank for candidate in wanted), default=node.rank)
    return wanted & reachable([node], lambda n: (d for d in dependencies(n) if d.rank >= floor))


def earliest_first(nodes: list[Node]) -> list[Node]:
    """Some nodes of one graph, roughly in the order in which they run."""
    if len(nodes) > 1:
        _rank(nodes[0].graph)
    return sorted(nodes, key=lambda node: node.rank)


def _rank(graph: Graph) -> None:
    """Once is enough: every new edge keeps the ranks true."""
    if graph.is_ranked:
        return
    graph.is_ranked = True
    order = topological_order(graph)
    for rank, member in enumerate([*graph.missing.values(), *order.members]):
        member.rank = 0 if order.cyclic else rank
