"""Pairs the functions of two documents, and gathers the differences."""

import functools
import re
from collections import deque
from collections.abc import Hashable, Iterator

from graphdef_ir.converter.findings import quote
from graphdef_ir.converter.ir.graph import Function, Graph
from graphdef_ir.converter.views.diff.canonical import CanonicalModule
from graphdef_ir.converter.views.diff.containers import container_changes
from graphdef_ir.converter.views.diff.graphs import GraphDiff, pair_up, size_of
from graphdef_ir.converter.views.diff.relevance import Served
from graphdef_ir.converter.views.diff.saver import saver_functions, sum_up
from graphdef_ir.converter.views.diff.state import Side, compare_state
from graphdef_ir.schemas.changes import Change
from graphdef_ir.schemas.edits import Diff

_FEW = 5


def diff(before: Side, after: Side, *, verbose: bool = False) -> Diff:
    """List what the signatures compute first, and sum up the rest. Mutates both documents."""
    of_state, not_compared = compare_state(before, after)
    was, now = ({f.name for f in side.document.functions} for side in (before, after))
    old, new = (CanonicalModule(side.document, retraced=was != now) for side in (before, after))
    savers = saver_functions(old.module) | saver_functions(new.module)
    comparison = _Comparison(old, new)
    of_graphs = comparison.run()
    served = [Served(side.module) for side in (old, new) if of_graphs or of_state]
    first, rest = list[Change](), list[Change]()
    for change in of_graphs:
        (first if any(side.holds(change) for side in served) else rest).append(change)
    first, rest = sum_up(first, savers), sum_up(rest, savers)
    has_signatures = bool(old.module.signatures and new.module.signatures)
    for is_bookkeeping, change in comparison.containers():
        (rest if is_bookkeeping and has_signatures else first).append(change)
    for key, change in of_state:
        answers = {side.may_read(key) for side in served} if key else {True}
        (rest if answers - {None} == {False} else first).append(change)
    if len(rest) > _FEW and not verbose:
        what = "what no signature computes, such as training and saving"
        rest = [Change(message=f"{len(rest):,} differences lie in {what}. `verbose` lists them.")]
    changes = first + rest
    return Diff(same=not changes, changes=changes, not_compared=not_compared)


class _Comparison:
    """Functions are paired by where they are called, since counters make their names useless."""

    def __init__(self, old: CanonicalModule, new: CanonicalModule) -> None:
        self._modules = old, new
        self._changes: list[Change] = []
        self._diffs: dict[Graph, GraphDiff] = {}
        """By the new graph. Like the next, it holds the first pairing."""
        self._old_ids: dict[str, str] = {}
        self._parents: dict[Function, Function] = {}
        """A union-find forest of the functions that have been paired."""
        self._size = functools.cache(lambda f: size_of(old if f.module is old.module else new, f))

    def run(self) -> list[Change]:
        old, new = (module.module.graph for module in self._modules)
        if old and new:
            self._follow(self._compare(old, new))
        elif old or new:
            self._changes.append(Change(message=f"{'Added' if new else 'Removed'} the graph."))
        for key in (self._outline, self._stem, lambda function: function.id):
            for pair in pair_up(*self._unpaired(), key)[0]:
                # A call may have led to one of the two by now.
                if self._parents.keys().isdisjoint(pair):
                    self._follow([pair])
        for verb, functions in zip(("Removed", "Added"), self._unpaired(), strict=True):
            message = f"{verb} this function."
            self._changes += [Change(function=f.id, message=message) for f in functions]
        return self._changes

    def containers(self) -> Iterator[tuple[bool, Change]]:
        """Call this after `run`."""
        return container_changes(self._modules, self._diffs, self._old_ids)

    def _compare(self, old: Graph, new: Graph) -> list[tuple[Function, Function]]:
        """Returns the pairs of functions that the two call."""
        graph_diff = GraphDiff(self._modules, old, new)
        self._diffs.setdefault(new, graph_diff)
        self._changes += graph_diff.changes()
        was, now = old.module.by_id, new.module.by_id
        return [(was[a], now[b]) for a, b in graph_diff.callees if a in was and b in now]

    def _follow(self, pairs: list[tuple[Function, Function]]) -> None:
        """Compares each pair, and all that it calls, at a cost that is linear in all.

        Two functions that other pairs already link differ only if one of those pairs does.
        A function that is paired again is gone through again only beside one of about its size.
        """
        pending = deque(pairs)
        while pending:
            old, new = pair = pending.popleft()
            is_first = self._parents.keys().isdisjoint(pair)
            if self._root(old) is self._root(new):
                continue
            self._parents[self._root(new)] = self._root(old)
            self._old_ids.setdefault(new.id, old.id)
            if is_first or max(map(self._size, pair)) <= 2 * min(map(self._size, pair)) + 8:
                pending += self._compare(old, new)
            else:
                message = f"Is called in place of {quote(old.id)}, and differs from it in size."
                self._changes.append(Change(function=new.id, message=message))

    def _root(self, function: Function) -> Function:
        parents = self._parents
        while (parent := parents.setdefault(function, function)) is not function:
            parents[function], function = parents[parent], parent
        return function

    def _unpaired(self) -> tuple[list[Function], list[Function]]:
        """In the order in which they were traced."""
        before, after = (
            sorted((f for f in m.module.functions if f not in self._parents), key=_last_counter)
            for m in self._modules
        )
        return before, after

    def _stem(self, function: Function) -> Hashable:
        return self._modules[0].without_counters(function.name)

    def _outline(self, function: Function) -> Hashable:
        return self._stem(function), frozenset(node.name for node in function.nodes)


def _last_counter(function: Function) -> tuple[int, str]:
    return int(re.findall(r"[0-9]{1,18}", f"0 {function.id}")[-1]), function.id
