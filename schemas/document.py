"""The document: the root of the JSON IR."""

from typing import Any

from graphdef_ir.schemas.base import Int32, Record, always_written
from graphdef_ir.schemas.containers import MetaGraph, Packed, Signature
from graphdef_ir.schemas.diagnostics import Diagnostic
from graphdef_ir.schemas.graph import Function, Graph
from graphdef_ir.schemas.hints import DocumentHints, MessageHints
from graphdef_ir.schemas.options import Kind

IR_VERSION = 1
# Part of the format: it stays the same when a newer TensorFlow is bundled.
DEFAULT_PRODUCER = 2474


class Versions(Record, kw_only=True):
    """The GraphDef versions of the graph's writer and of those who may read it."""

    producer: Int32 = always_written(int)
    """The version that wrote the graph."""
    min_consumer: Int32 = 0
    """The oldest version that may read it."""
    bad_consumers: list[Int32] = []
    """Versions that may not read it."""


class Gradient(Record, kw_only=True):
    """A function's gradient."""

    function: str
    """The function's id."""
    gradient: str
    """The id of the function that computes its gradient."""
    hints: MessageHints | None = None
    """How the source spelled the entry."""


class RegisteredGradient(Record, kw_only=True):
    """A gradient that nodes ask for with `_gradient_op_type`."""

    op_type: str
    """The name that it is registered under."""
    gradient: str
    """The id of the function that computes it."""
    hints: MessageHints | None = None
    """How the source spelled the entry."""


class Document(Record, kw_only=True):
    """A TensorFlow graph, function, library, meta graph or SavedModel."""

    ir_version: int
    """The version of this format: 1."""
    kind: Kind = always_written(lambda: "graph_def")
    """What was imported, and what export writes by default."""
    versions: Versions | None = None
    """Left out, it means producer 2474."""
    graph: Graph | None = None
    """The top-level graph. Absent for `function_def` and `function_library`."""
    functions: list[Function] = always_written(list)
    """The library, in order."""
    gradients: list[Gradient] = []
    """The library's gradients."""
    registered_gradients: list[RegisteredGradient] = []
    """The library's registered gradients."""
    debug_info: Packed | None = None
    """The graph's stack traces: a `GraphDebugInfo`."""
    signatures: dict[str, Signature] = {}
    """The signatures of a meta graph, by key."""
    meta_graph: MetaGraph | None = None
    """The rest of a meta graph or SavedModel."""
    op_defs: list[str] = []
    """Custom ops, each an `OpDef` in protobuf text form. They are not exported."""
    diagnostics: list[Diagnostic] = always_written(list)
    """What import met on its way. Export ignores it."""
    metadata: Any = None
    """Any JSON of your own. Edits keep it and export ignores it."""
    hints: DocumentHints | None = None
    """How the source spelled the graph and what holds it."""
