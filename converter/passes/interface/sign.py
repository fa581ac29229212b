"""Gives a graph its signature, and takes it out of its meta graph."""

from collections.abc import Iterable
from typing import NamedTuple

from graphdef_ir.converter.analysis.interface import data_inputs, evident_outputs
from graphdef_ir.converter.analysis.shapes.inference import Shapes
from graphdef_ir.converter.ir.graph import Graph
from graphdef_ir.converter.ir.interface import SIDES
from graphdef_ir.converter.ir.module import Module
from graphdef_ir.converter.ir.node import Value
from graphdef_ir.converter.ir.ops.definitions import listed_op_defs
from graphdef_ir.converter.ir.signatures import DEFAULT_SIGNATURE, Signature
from graphdef_ir.converter.ir.values import dtypes
from graphdef_ir.converter.passes.interface.unlift import unlift
from graphdef_ir.converter.rewrite.rewriter import Rewriter


class Ends(NamedTuple):
    """Inputs and outputs by key, in order."""

    inputs: dict[str, Value]
    outputs: dict[str, Value]


def tensor_name(value: Value) -> str:
    """Return the name that TensorFlow will know the tensor by, without `:0`."""
    return value.producer.name + value.edge[len(value.producer.id) :]


def by_name(values: Iterable[Value]) -> dict[str, Value]:
    """Key each tensor by its name, or by its edge where two have one name."""
    keyed: dict[str, Value] = {}
    for value in values:
        name = tensor_name(value)
        keyed[value.edge if name in keyed else name] = value
    return keyed


def default_among(names: Iterable[str]) -> str | None:
    """Return the name of the signature to take: `serving_default`, or else the only one."""
    names = [*names]
    return (
        DEFAULT_SIGNATURE if DEFAULT_SIGNATURE in names else names[0] if len(names) == 1 else None
    )


def sign(graph: Graph, ends: Ends) -> Signature:
    """Add `serving_default` to a graph that has no such signature."""
    signature = Signature.create(graph)
    for side, values in zip(SIDES, ends, strict=True):
        for key, value in values.items():
            signature.add(side, key, value)
    return signature


def ensure_signature(module: Module) -> None:
    """Make a graph fit to be served: with Placeholders for its args, and with a signature.

    A graph that has none gets one, of its inputs and its results or evident outputs.
    """
    if (graph := module.graph) is None:
        return
    results = [node.output() for node in unlift(graph)[1]]
    if not module.signatures:
        inputs = by_name(node.output() for node in data_inputs(graph))
        sign(graph, Ends(inputs, by_name(results or evident_outputs(graph))))
    for signature in module.signatures.values():
        record_types(signature)


def record_types(signature: Signature) -> None:
    """Record each entry's dtype, and its inferred shape where it has none."""
    module = signature.graph.module
    for anchor in (anchor for side in SIDES for anchor in signature.anchors(side).values()):
        value, info = anchor.inputs[0], anchor.info
        assert info is not None
        info.dtype = dtypes.base(value.dtype or "") or info.dtype
        if info.shape == "unknown":
            info.shape = module.analysis(Shapes, module).shape(value)


def leave_container(rewriter: Rewriter, *, keeps_signatures: bool = False) -> None:
    """Make the document a `graph_def`, which still knows its custom ops."""
    module, shell = rewriter.module, rewriter.module.shell
    for graph in module.graphs:
        graph.erase(a for a in graph.anchors if not (keeps_signatures and a.entry))
    module.anchored = set()
    if shell.meta_graph and shell.meta_graph.op_list:
        shell.op_defs = listed_op_defs(shell.meta_graph.op_list) + shell.op_defs
    if shell.meta_graph:
        rewriter.note("Left the rest of the meta graph behind.")
    shell.kind, shell.meta_graph = "graph_def", None
    shell.signatures = shell.signatures if keeps_signatures else {}
    if shell.hints is not None:
        shell.hints.top_level_digest = ""
