"""The outputs that a model declares, or else a ranked list of guesses for a person to choose from.

No edit acts on these guesses. `analysis/interface.py` has the rule that edits follow.
"""

import itertools
import re
from collections.abc import Iterator

from graphdef_ir.converter.analysis.contexts import Contexts
from graphdef_ir.converter.analysis.interface import savers
from graphdef_ir.converter.findings import counted, quote
from graphdef_ir.converter.ir.graph import Graph
from graphdef_ir.converter.ir.interface import Arg
from graphdef_ir.converter.ir.node import NO_PORT, Node, Value
from graphdef_ir.converter.ir.order import reachable, topological_order
from graphdef_ir.converter.ir.traits import CALL_KINDS, PLACEHOLDER_OPS
from graphdef_ir.converter.serde.from_core import spelled_inputs
from graphdef_ir.converter.views.shapes import inferred_shape
from graphdef_ir.schemas.inspection import LikelyOutput

_MAX_GUESSES = 20
_STATE_PREFIXES = ("Assign", "Apply", "SparseApply", "IsVariableInit", "VarIsInit")
GRADIENT_SCOPE = re.compile(r"(^|/)gradient(s(_\d+)?|_tape)/")

# The edge as the document spells it, what it reads, and why it is listed.
_Output = tuple[str, Value, str]


def output_values(graph: Graph) -> list[Value]:
    """Return the declared outputs, or else all the guesses."""
    found = [*_declared(graph)] or _guesses(graph)
    return [*dict.fromkeys(value for _, value, _ in found)]


def likely_outputs(graph: Graph) -> list[LikelyOutput]:
    declared: dict[str, _Output] = {}
    for output in _declared(graph):
        declared.setdefault(output[0], output)
    listed = declared.values() or itertools.islice(_guesses(graph), _MAX_GUESSES)
    return [
        LikelyOutput(
            value=edge,
            op=value.producer.op,
            dtype=value.dtype,
            shape=inferred_shape(value),
            guess=not declared,
            reason=reason,
        )
        for edge, value, reason in listed
    ]


def _declared(graph: Graph) -> Iterator[_Output]:
    for name, signature in graph.module.signatures.items():
        for key, anchor in signature.anchors("outputs").items():
            if anchor.info and anchor.info.value:
                reason = f"output {quote(key)} of the signature {quote(name)}"
                yield anchor.info.value, anchor.inputs[0], reason
    for node in [*graph.results, *graph.nodes]:
        if node.traits.result and node.inputs:
            yield spelled_inputs(node)[0], node.inputs[0], f"the result {quote(node.name)}"


def _guesses(graph: Graph) -> Iterator[_Output]:
    unlikely = {*reachable(savers(graph), lambda node: node.successors), *Contexts(graph).enclosed}
    unread = {
        node: values
        for node in graph.nodes
        if _is_final(node) and node not in unlikely and graph.by_id[node.id] is node
        if _may_be_output(node) and (values := _unread_outputs(node))
    }
    depths, fed, stored = _provenance(graph)
    # Each kind of unlikely sink is listed only where there is nothing better.
    sinks = [node for node in unread if node not in stored] or list(unread)
    sinks = [node for node in sinks if not GRADIENT_SCOPE.search(node.id)] or sinks
    sinks = [node for node in sinks if Node not in map(type, node.control_outputs)] or sinks
    sinks = [node for node in sinks if node in fed] or sinks
    sinks = [node for node in sinks if not node.traits.exit] or sinks
    for node in sorted(sinks, key=lambda node: -depths[node]):
        reason = f"unread, at the end of a chain of {counted(depths[node], 'node')}"
        yield from ((value.edge, value, reason) for value in unread[node])


def _is_input(node: Node) -> bool:
    """A node with an arg's op is left over from a rewrite, and tells nothing of the outputs."""
    return isinstance(node, Arg) or node.traits.optional_input or node.op in PLACEHOLDER_OPS


def _may_be_output(node: Node) -> bool:
    """Whether the node is no input, does not initialise, train or log, and guards no assertion."""
    sets_state = node.op.startswith(_STATE_PREFIXES) or node.traits.initializes_table
    return not (_is_input(node) or sets_state or "Summary" in node.op or "AssertGuard" in node.id)


def _unread_outputs(node: Node) -> list[Value]:
    read = {value.port for value in node.values.values() if _is_read(value)}
    count = 0 if NO_PORT in read else node.output_count
    # The other outputs of these are for TensorFlow's own use.
    if count is None or node.traits.merge or node.op.startswith("FusedBatchNorm"):
        count = 1
    values = (node.output(p) for p in range(min(count, _MAX_GUESSES + len(read))) if p not in read)
    return [value for value in values if value.dtype not in ("resource", "variant")]


def _is_final(node: Node) -> bool:
    """Whether its outputs are at most given a name, or are the results of a function."""
    if node.traits.call and CALL_KINDS.get(node.op) != "while":
        return True
    may_be_named = not (node.traits.call or node.traits.iterates)
    for value in node.values.values():
        for reader, _ in value.uses:
            is_name = may_be_named and reader.op == "Identity" and not _is_read(reader.output())
            if type(reader) is Node and not is_name:
                return False
    return True


def _is_read(value: Value) -> bool:
    """By an operation. A collection names many tensors that nothing reads."""
    return Node in [type(node) for node, _ in value.uses]


def _provenance(graph: Graph) -> tuple[dict[Node, int], set[Node], set[Node]]:
    """The longest chain to each node, those that depend on an input, and those that only store.

    A constant or a variable stores a value, and so does what only reads one.
    """
    depths: dict[Node, int] = {}
    fed, stored = set[Node](), set[Node]()
    for node in topological_order(graph).members:
        read = [value.producer for value in node.inputs if value.producer in depths]
        depths[node] = 1 + max(map(depths.__getitem__, read)) if read else 1
        if not fed.isdisjoint(read) or _is_input(node):
            fed.add(node)
        only_reads = node.op in ("Identity", "ReadVariableOp") and stored.issuperset(read)
        if only_reads or node.traits.constant or node.traits.variable:
            stored.add(node)
    return depths, fed, stored
