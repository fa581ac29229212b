"""Serializes a whole document as the message of its kind."""

import heapq

from graphdef_ir.converter.errors import TooLargeError
from graphdef_ir.converter.findings import Findings, quote
from graphdef_ir.converter.ir.values.attrs import AttrWriter
from graphdef_ir.converter.ir.values.tensors import Weights
from graphdef_ir.converter.protos import wire
from graphdef_ir.converter.serde.containers.meta_graphs import write_meta_graph, write_saved_model
from graphdef_ir.converter.serde.exporting.functions import FunctionWriter
from graphdef_ir.converter.serde.exporting.graphs import write_graph
from graphdef_ir.converter.serde.exporting.nodes import NodeWriter
from graphdef_ir.converter.serde.exporting.selection import Selection
from graphdef_ir.schemas.document import Document

MAX_MESSAGE_BYTES = 2**31 - 1


def write_message(
    document: Document, selection: Selection, weights: Weights, findings: Findings
) -> wire.Pieces:
    kind, attrs = document.kind, AttrWriter(weights)
    nodes = NodeWriter(attrs)
    functions = FunctionWriter(attrs, nodes, findings)
    if selection.main is None:
        return functions.library(document, selection.library)
    if kind == "function_def":
        return functions.write(selection.main)
    library = functions.library(document, selection.library)
    pieces = write_graph(document, selection.main, library, nodes, findings)
    if kind != "graph_def":
        pieces = write_meta_graph(document, pieces, attrs, findings)
    return write_saved_model(document, pieces, findings) if kind == "saved_model" else pieces


def enforce_size(pieces: wire.Pieces, selection: Selection, weights: Weights) -> None:
    size = sum(map(len, pieces))
    if size <= MAX_MESSAGE_BYTES:
        return
    tensors = [
        (len(value.tensor.data or weights.get(value.tensor.detached or "", b"")), node.id)
        for symbols in selection.written
        for node in symbols.body.nodes
        for value in node.attrs.values()
        if value.tensor is not None
    ]
    largest = ", ".join(f"{quote(id)} ({size:,} bytes)" for size, id in heapq.nlargest(5, tensors))
    raise TooLargeError.of(
        "result-too-large",
        f"The model would take {size:,} bytes, and a protobuf message holds less than 2 GiB. "
        f"The largest tensors are {largest}.",
    )
