"""Reports what cannot be written as ONNX, with one diagnostic for each cause."""

import shlex
from collections import defaultdict
from collections.abc import Mapping

from graphdef_ir.converter.errors import Fault
from graphdef_ir.converter.findings import Findings, Place, quote, quote_some
from graphdef_ir.converter.ir.module import Module
from graphdef_ir.converter.ir.node import Node
from graphdef_ir.converter.targets.onnx.graph import UNSUPPORTED
from graphdef_ir.converter.targets.onnx.lowering import Lowering

MAX_NAMED = 5
_CHECKS = ("Assert", "CheckNumerics", "CheckNumericsV2")
_PARSERS = ("ParseExample", "ParseSingleExample", "ParseSequenceExample", "ParseSingleSequence")


def report(
    module: Module, lowering: Lowering, places: Mapping[Node, Place], findings: Findings
) -> None:
    def place_of(node: Node) -> Place:
        return places.get(node, Place(node=node.id))

    alike = defaultdict(list)
    reasons = {node: _parser_advice(node) or why.message for node, why in lowering.refusals.items()}
    # Such a write changes what others read, even if only a control edge leads to it.
    nodes = [node for graph in module.graphs for node in graph.nodes]
    reasons |= {node: "ONNX cannot write into a tensor." for node in nodes if node.traits.in_place}
    for node, reason in reasons.items():
        alike[node.op, reason].append(node)
    for (op, reason), group in alike.items():
        findings.fatal(place_of(group[0]), Fault(UNSUPPORTED, f"{op}: {reason} {_named(group)}"))
    if narrowed := list(lowering.narrowed):
        ops = ", ".join(sorted(set().union(*lowering.narrowed.values())))
        message = f"ONNX Runtime has no float64 kernel for {ops}. With `force`, float32 is used."
        findings.error("onnx-narrowing", place_of(narrowed[0]), f"{message} {_named(narrowed)}")
    if nodes := [node for node in nodes if _is_unsorted(node, lowering)]:
        message = "TensorFlow leaves the order of these top k open. With `force`, ONNX sorts them."
        findings.error("onnx-sorted-top-k", place_of(nodes[0]), f"{message} {_named(nodes)}")


def _is_unsorted(node: Node, lowering: Lowering) -> bool:
    """Even with `sorted=False`, TensorFlow sorts if it takes a whole row."""
    if node.op != "TopKV2" or node.attr("sorted"):
        return False
    k, dims = lowering.shapes.constant(node.inputs[1]), lowering.shapes.type(node.inputs[0]).shape
    return k is None or k.item() not in (0, 1, *(dims or ())[-1:])


def report_checks(module: Module, places: Mapping[Node, Place], findings: Findings) -> None:
    """Warns of the nodes that stop TensorFlow on bad data. They change no value."""
    if nodes := [node for graph in module.graphs for node in graph.nodes if node.op in _CHECKS]:
        message = "ONNX has no assertions, so the file goes on where TensorFlow would stop."
        place = places.get(nodes[0], Place(node=nodes[0].id))
        findings.warning("onnx-dropped-check", place, f"{message} {_named(nodes)}")


def _named(nodes: list[Node]) -> str:
    names = quote_some([node.name for node in nodes], MAX_NAMED)
    return f"{'Nodes' if nodes[1:] else 'Node'}: {names}."


def _parser_advice(node: Node) -> str | None:
    """The flags that make an input of each feature that a parser of tf.Examples gives."""
    if not node.op.startswith(_PARSERS) or node.graph is not node.graph.module.graph:
        return None
    ports, features = [value.port for value in node.outputs if value.uses], _features(node)
    flags = " ".join(f"--input {shlex.quote(f'{node.name}:{port}')}" for port in ports)
    advice = f"ONNX cannot parse tf.Examples. To feed the features instead, freeze with `{flags}`."
    if not ports or ports[-1] >= len(features):
        return advice
    return f"{advice} In that order, they are {', '.join(features[port] for port in ports)}."


def _features(parser: Node) -> list[str]:
    """What the first outputs of a parser hold, as far as its keys are constants."""
    if parser.op == "ParseExample":
        count = parser.attr("Nsparse")
        inputs = parser.inputs[2 : 2 + count + parser.attr("Ndense")]
    elif parser.op == "ParseExampleV2":
        count, inputs = parser.attr("num_sparse"), parser.inputs[2:4]
    else:
        return []
    held = [value.constant for value in inputs if value.constant]
    keys = [quote(key.decode(errors="replace")) for one in held for key in one.numpy().flat]
    parts = ("indices", "values", "shape")
    sparse = [f"the {part} of {key}" for part in parts for key in keys[:count]]
    return sparse + keys[count:] if len(held) == len(inputs) else []
