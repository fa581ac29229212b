"""Reports what cannot be written as ONNX, with one diagnostic for each cause."""

import shlex
from collections import defaultdict
from collections.abc import Mapping

from graphdef_ir.converter.errors import Fault
from graphdef_ir.converter.findings import Findings, Place, quote_some
from graphdef_ir.converter.ir.node import Node
from graphdef_ir.converter.targets.onnx.graph import UNSUPPORTED
from graphdef_ir.converter.targets.onnx.lowering import Lowering

MAX_NAMED = 5
_PARSERS = ("ParseExample", "ParseSingleExample", "ParseSequenceExample", "ParseSingleSequence")


def report(lowering: Lowering, places: Mapping[Node, Place], findings: Findings) -> None:
    def place_of(node: Node) -> Place:
        return places.get(node, Place(node=node.id))

    alike = defaultdict(list)
    for node, fault in lowering.refusals.items():
        alike[node.op, _parser_advice(node) or fault.message].append(node)
    for (op, reason), nodes in alike.items():
        findings.fatal(place_of(nodes[0]), Fault(UNSUPPORTED, f"{op}: {reason} {_named(nodes)}"))
    if nodes := list(lowering.narrowed):
        ops = ", ".join(sorted(set().union(*lowering.narrowed.values())))
        message = f"ONNX Runtime has no float64 kernel for {ops}. With `force`, float32 is used."
        findings.error("onnx-narrowing", place_of(nodes[0]), f"{message} {_named(nodes)}")


def _named(nodes: list[Node]) -> str:
    names = quote_some([node.name for node in nodes], MAX_NAMED)
    return f"{'Nodes' if nodes[1:] else 'Node'}: {names}."


def _parser_advice(node: Node) -> str | None:
    """The flags that make an input of each feature that a parser of tf.Examples gives."""
    if not node.op.startswith(_PARSERS) or node.graph is not node.graph.module.graph:
        return None
    edges = (f"{node.name}:{value.port}" for value in node.outputs if value.uses)
    flags = " ".join(f"--input {shlex.quote(edge)}" for edge in edges)
    return f"ONNX cannot parse tf.Examples. To feed the features instead, freeze with `{flags}`."
