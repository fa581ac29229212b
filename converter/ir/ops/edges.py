"""The syntax of edges, and the tensors that one picks among a node's outputs.

An edge is `id`, `id:N`, or a FunctionDef's `id:output` or `id:output:N`.
"""

import bisect
import re
from typing import Generic, NamedTuple, TypeVar

from graphdef_ir.converter.errors import Fault
from graphdef_ir.converter.findings import counted, quote
from graphdef_ir.converter.ir.ops.ports import Ports, Span, Spans

M = TypeVar("M", covariant=True)
T = TypeVar("T")
# An output's name may hold `:`, as those of TFLite's custom ops do.
_EDGE = re.compile(r"([^:]+)(?::([^:0-9-][^:]*|[^:].*(?=:)))?(?::([0-9]{1,10}))?")


class Edge(NamedTuple):
    id: str
    output: str | None
    number: int | None


class Selection(NamedTuple, Generic[M]):
    """What an edge picks. None stands for what the definitions do not tell."""

    member: M
    port: int | None
    """The flat number of the tensor, or of the first of a whole list."""
    span: Span | None = None
    position: int = 0
    """Which of the op's outputs `span` is."""
    element: int | None = 0
    """The index in `span`; None for the whole of it."""

    def carried(self) -> Span:
        """The tensors that the edge carries."""
        if self.element is not None:
            if self.span is not None and not self.span.is_list:
                return self.span
            return Span("", 1, False, self.span.dtype_at(self.element) if self.span else None)
        return self.span or Span("", None, True, None)


def parse_edge(text: str) -> Edge:
    match = _EDGE.fullmatch(text)
    if match is None:
        raise Fault(
            "invalid-edge",
            f"{quote(text)} is not an edge. Write `id` for output 0, and `id:N` for output N.",
        )
    return Edge(match[1], match[2], None if match[3] is None else int(match[3]))


def flat_edge(id: str, port: int) -> str:
    return f"{id}:{port}" if port else id


def producer(edge: str) -> str:
    """The id that an edge of any spelling reads from."""
    return edge.partition(":")[0]


def without_zero(edge: str) -> str:
    """`x` for `x:0`."""
    id, _, port = edge.partition(":")
    return id if id and port == "0" else edge


def names_output(edge: str) -> bool:
    """Whether it has a FunctionDef's spelling, not `id` or `id:N`."""
    return not (edge.partition(":")[2] or "0").isdecimal()


def with_port(edge: str) -> str:
    """`x:0` for `x`."""
    return edge if ":" in edge or not edge else f"{edge}:0"


def select(member: T, ports: Ports | None, edge: Edge) -> Selection[T]:
    """Return the output of `member` that `edge` names, or raise a `Fault` that says why not.

    `ports` is None for an unknown op.
    """
    if ports is not None:
        return (_by_number if edge.output is None else _by_name)(member, ports.outputs, edge)
    if edge.output is None:
        return Selection(member, edge.number or 0)
    return Selection(member, None, element=edge.number)


def select_in_arg(member: T, span: Span, edge: Edge) -> Selection[T]:
    """The bare id of a list arg is the whole list."""
    span = span._replace(name="output")
    if edge.output is None and edge.number is None and span.is_list:
        return Selection(member, 0, span, element=None)
    return (_by_number if edge.output is None else _by_name)(member, Spans([span]), edge)


def _by_number(member: T, spans: Spans, edge: Edge) -> Selection[T]:
    id, port = edge.id, edge.number or 0
    position = bisect.bisect_right(spans.starts, port) - 1
    start = spans.starts[position]
    if position == len(spans):
        cure = " To wait for it, use `control_inputs`." if not start else ""
        message = f"{quote(id)} has {counted(start, 'output')}, so there is no output {port}."
        raise Fault("port-out-of-range", message + cure)
    if spans[position].size is None and position < len(spans) - 1:
        return Selection(member, port)
    return Selection(member, port, spans[position], position, port - start)


def _by_name(member: T, spans: Spans, edge: Edge) -> Selection[T]:
    # `p:out:1` is all of an output that is named `out:1`, if there is one.
    if edge.number is not None and f"{edge.output}:{edge.number}" in spans.positions:
        edge = Edge(edge.id, f"{edge.output}:{edge.number}", None)
    position = spans.positions.get(edge.output or "")
    if position is None:
        message = f"{quote(edge.id)} has no output {quote(edge.output)}."
        raise Fault("unknown-output", message, near=(edge.output or "", spans.positions))
    span = spans[position]
    if edge.number is not None and span.size is not None and edge.number >= span.size:
        raise Fault(
            "port-out-of-range",
            f"The output {quote(span.name)} of {quote(edge.id)} has "
            f"{counted(span.size, 'element')}, so there is no element {edge.number}.",
        )
    port = spans.starts[position] + (edge.number or 0) if position < len(spans.starts) else None
    return Selection(member, port, span, position, edge.number)
