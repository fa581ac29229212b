"""Finds the tensor lists that may have unwritten items.

TensorFlow reads such an item as zeros. In TensorFlow.js a reserved list starts with no items.
"""

from collections import defaultdict
from typing import NamedTuple

from graphdef_ir.converter.analysis.identities import behind_identities
from graphdef_ir.converter.analysis.lists import list_users
from graphdef_ir.converter.ir.calls import CallSite, call_site
from graphdef_ir.converter.ir.graph import Graph
from graphdef_ir.converter.ir.interface import Arg
from graphdef_ir.converter.ir.node import Node, Value
from graphdef_ir.converter.targets.tfjs.inferred import constant_of, number_of, shape_of

SEE_LENGTH = ("TensorListLength", "TensorListStack")


class Reserved(NamedTuple):
    """A TensorListReserve, and the list ops that its list reaches."""

    node: Node
    users: list[Node]
    is_sequential: bool
    """Whether it is written index by index, and is measured only where its size is at hand."""
    item_shape: list[int] | None
    """The shape of every item, if that is fully known."""


class _LoopVariable(NamedTuple):
    initial: list[Value]
    """One for each loop that has this body."""
    next: Value


def reserved_lists(written: dict[Graph, list[Node]]) -> list[Reserved]:
    """Return the lists that are reserved with a size other than 0."""
    nodes = [node for nodes in written.values() for node in nodes]
    made = [node for node in nodes if node.op == "TensorListReserve" and _has_its_inputs(node)]
    if not made:
        return []
    is_written, order, found = set(nodes).__contains__, _WriteOrder(nodes), []
    for node, reached in list_users([*written], made).items():
        if number_of(node.inputs[1]) == 0:
            continue
        users = [user for user in reached if is_written(user) and _has_its_inputs(user)]
        item_shape = _item_shape(node, users)
        is_local = all(user.graph is node.graph for user in users if user.op in SEE_LENGTH)
        # A loop that counts down may stop before index 0, so zeros are better where possible.
        is_ordered = order.is_ascending(users) or (item_shape is None and order.counts_down(users))
        found.append(Reserved(node, users, is_local and is_ordered, item_shape))
    return found


def _has_its_inputs(node: Node) -> bool:
    return node.ports is not None and len(node.inputs) == node.ports.input_count


def _item_shape(reserve: Node, users: list[Node]) -> list[int] | None:
    declared = constant_of(reserve.inputs[0])
    if declared is not None and declared.ndim == 1 and (declared >= 0).all():
        return [*map(int, declared)]
    items = [shape_of(writer.inputs[2]) for writer in _writers(users)]
    if items and (first := items[0]) is not None and -1 not in first:
        return first if all(shape == first for shape in items) else None
    return None


class _WriteOrder:
    """Recognises the order in which a list is written, in v1 loops and in While nodes."""

    def __init__(self, nodes: list[Node]) -> None:
        self._loops: dict[Graph, list[CallSite]] = defaultdict(list)
        for site in filter(None, map(call_site, nodes)):
            if site.kind == "while":
                self._loops[site.returning[0]].append(site)

    def is_ascending(self, users: list[Node]) -> bool:
        """Return whether the first items get constant indices, and a loop goes on from there."""
        writers = _writers(users)
        looping = [writer for writer in writers if self._runs_in_every_pass(writer)]
        single = [writer for writer in writers if writer not in looping]
        written = {number_of(writer.inputs[1]) for writer in single}
        if written != {*range(len(written))} or len({writer.graph for writer in single}) > 1:
            return False
        if looping:
            return all(self._goes_on(writer.inputs[1], len(written)) for writer in looping)
        read = {number_of(user.inputs[1]) for user in users if user.op == "TensorListGetItem"}
        return read - {None} <= written

    def counts_down(self, users: list[Node]) -> bool:
        looping = [writer for writer in _writers(users) if self._runs_in_every_pass(writer)]
        return len(looping) == 1 and self._step(looping[0].inputs[1]) == -1

    def _runs_in_every_pass(self, writer: Node) -> bool:
        variable = self._loop_variable(writer.inputs[0])
        return variable is not None and behind_identities(variable.next).producer is writer

    def _goes_on(self, index: Value, written: int) -> bool:
        """Return whether a loop's index skips nothing after the first `written` items."""
        variable = self._loop_variable(index)
        starts = variable.initial if variable and self._step(index) == 1 else [index]
        return all(number_of(start) in range(written + 1) for start in starts)

    def _step(self, index: Value) -> float | None:
        """Return what each pass of the loop adds to `index`, if that is a constant."""
        variable = self._loop_variable(index)
        node = variable and behind_identities(variable.next).producer
        if not node or node.op not in ("Add", "AddV2", "Sub") or len(node.inputs) != 2:
            return None
        first, second = node.inputs
        if node.op != "Sub" and behind_identities(second) is behind_identities(index):
            first, second = second, first
        step = number_of(second) if behind_identities(first) is behind_identities(index) else None
        return -step if step and node.op == "Sub" else step

    def _loop_variable(self, value: Value) -> _LoopVariable | None:
        node = behind_identities(value).producer
        if isinstance(node, Arg) and (loops := self._loops.get(node.graph)):
            at = node.graph.args.index(node)
            following = node.graph.results[at].inputs[0]
            return _LoopVariable([loop.operands[at] for loop in loops], following)
        if node.op != "Switch" or not node.inputs:
            return None
        merged = {v.producer.op: v.producer.inputs for v in node.inputs[0].producer.inputs}
        if merged.get("Enter") and merged.get("NextIteration"):
            return _LoopVariable(merged["Enter"], merged["NextIteration"][0])
        return None


def _writers(users: list[Node]) -> list[Node]:
    return [user for user in users if user.op == "TensorListSetItem"]
