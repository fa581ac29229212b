"""Finds the tensors that a signature's keys stand for.

A key comes before a node of the same name: Keras calls a layer's output and its variable alike.
That node is still reached by its edge, as in `embedding:0`.
"""

from graphdef_ir.converter.errors import Fault
from graphdef_ir.converter.findings import quote, quote_some
from graphdef_ir.converter.ir.graph import Graph
from graphdef_ir.converter.ir.node import Value
from graphdef_ir.schemas.containers import OPERATION_SIGNATURES

DEFAULT_SIGNATURE = "serving_default"


def keyed_values(graph: Graph, key: str, side: str) -> dict[str, Value]:
    """The tensor with that key among the `inputs` or `outputs`, for each signature that has it."""
    return {
        str(anchor.path[1]): anchor.inputs[0]
        for anchor in graph.anchors
        if anchor.path[0] == "signatures" and anchor.path[2:] == (side, key, "value")
        if anchor.inputs and anchor.path[1] not in OPERATION_SIGNATURES
    }


def keyed_on_either_side(graph: Graph, key: str, side: str) -> dict[str, Value]:
    """Looks on `side` first. An output can be cut at, and an input can be fetched."""
    other = "outputs" if side == "inputs" else "inputs"
    return keyed_values(graph, key, side) or keyed_values(graph, key, other)


def value_of_key(graph: Graph, key: str, side: str) -> Value | None:
    """The one tensor that the key means. Where signatures disagree, the default one decides."""
    values = keyed_on_either_side(graph, key, side)
    if DEFAULT_SIGNATURE not in values and len(set(values.values())) > 1:
        edges = quote_some([value.edge for value in values.values()], 5)
        message = (
            f"The signatures {quote_some(list(values), 5)} have different tensors with the key "
            f"{quote(key)}: {edges}. Name one of those, or choose a `signature`."
        )
        raise Fault("ambiguous-reference", message)
    return values.get(DEFAULT_SIGNATURE) or next(iter(values.values()), None)
