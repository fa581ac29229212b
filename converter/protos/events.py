"""Finds the graphs in a TensorBoard event file: `Event` messages in checksummed records."""

import struct
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from google.protobuf.message import DecodeError

from graphdef_ir.converter.errors import InvalidError, UnreadableError
from graphdef_ir.converter.findings import quote_some
from graphdef_ir.converter.protos import wire
from graphdef_ir.converter.protos.checksums import checksum
from graphdef_ir.converter.protos.messages import MESSAGE_NAMES, message_class, serialize
from graphdef_ir.schemas.options import Kind

WITHOUT_GRAPH = (
    "TensorBoard's log of a run that wrote no graph, as `tf.summary.graph` or `trace_export` would"
)
_HEADER, _FOOTER = struct.Struct("<QI"), struct.Struct("<I")
_MAX_NAMED = 8

# The numbers of the fields on the way to each part.
_GRAPHS: dict[Kind, int] = {"graph_def": 4, "meta_graph": 9}  # in an Event
_SUMMARY_VALUES = (5, 1)  # Event.summary.value
_TAG, _PLUGIN = (1,), (9, 1, 1)  # Value.tag, Value.metadata.plugin_data.plugin_name
_TRACED = (
    8,
    8,
    4,
    2,
)  # Value.tensor.string_val, RunMetadata.function_graphs.pre_optimization_graph
_TRACE_PLUGINS = (b"graph_run_metadata", b"graph_run_metadata_graph")


class LoggedGraph(NamedTuple):
    kind: Kind
    data: bytes
    tag: str = ""
    """The name that `trace_export` was given."""


def is_event_file(data: bytes) -> bool:
    """Whether it starts with a record that gives the version of the format."""
    return b"brain.Event:" in data[_HEADER.size : 64] and _size_at(data, 0) is not None


def holds_graph(data: bytes) -> bool:
    """True of a damaged event file too, so that reading it says what is wrong."""
    try:
        return is_event_file(data) and any(map(_graphs_of, _records(data)))
    except UnreadableError:
        return True


def logged_graph(data: bytes, kind: Kind | None, tag: str | None) -> LoggedGraph:
    """Return the only graph, or the one that `tag` names or numbers. Equal ones count once.

    TensorFlow 1 logs each graph again as a meta graph, which is taken only if `kind` asks for it.
    """
    found = [*dict.fromkeys(graph for record in _records(data) for graph in _graphs_of(record))]
    if not found:
        raise UnreadableError.of("not-a-model", f"This is {WITHOUT_GRAPH}.")
    found = [graph for graph in found if graph.kind == (kind or "graph_def")] or found
    if len(found) > 1:
        found = [*{_canonical(graph): graph for graph in found}.values()]
    tags = Counter(graph.tag for graph in found)
    numbered = {str(number): graph for number, graph in enumerate(found, 1)}
    named = {
        graph.tag if graph.tag and tags[graph.tag] == 1 else number: graph
        for number, graph in numbered.items()
    }
    listed = quote_some([*named], _MAX_NAMED)
    if tag is None and len(found) > 1:
        message = f"The event file holds {len(found)} graphs, oldest first: {listed}."
        raise UnreadableError.of("ambiguous-source", f"{message} Choose one with `tags`.")
    if (chosen := found[0] if tag is None else (numbered | named).get(tag)) is None:
        raise InvalidError.of("unknown-tags", f"The event file has only the graphs {listed}.")
    return chosen


def _canonical(graph: LoggedGraph) -> LoggedGraph:
    """A run that is started again logs the same graph with its attrs in another order."""
    try:
        message = message_class(MESSAGE_NAMES[graph.kind]).FromString(graph.data)
    except DecodeError:
        return graph
    return graph._replace(data=serialize(message))


def _records(data: bytes) -> Iterator[bytes]:
    """A last record that is cut short is passed over, unless it starts a graph.

    The log of a run that is still going, or was killed, often ends like that.
    """
    at = 0
    while at + _HEADER.size <= len(data):
        if (size := _size_at(data, at)) is None:
            raise _damaged(at, "fails its checksum")
        start = at + _HEADER.size
        record = data[start : (end := start + size)]
        if end + _FOOTER.size > len(data):
            if _graphs_of(record):
                raise _damaged(at, "holds a graph, and is cut short")
            return
        if (checksum(record),) != _FOOTER.unpack_from(data, end):
            raise _damaged(at, "fails its checksum")
        yield record
        at = end + _FOOTER.size


def _size_at(data: bytes, at: int) -> int | None:
    size, stated = _HEADER.unpack_from(data, at)
    return size if checksum(data[at : at + 8]) == stated else None


def _graphs_of(event: bytes) -> list[LoggedGraph]:
    found = [LoggedGraph(kind, data) for kind, n in _GRAPHS.items() for data in _under(event, n)]
    for value in _under(event, *_SUMMARY_VALUES) if _TRACE_PLUGINS[0] in event else ():
        if b"".join(_under(value, *_PLUGIN)) in _TRACE_PLUGINS:
            tag = b"".join(_under(value, *_TAG)).decode(errors="replace")
            found += [LoggedGraph("graph_def", data, tag) for data in _under(value, *_TRACED)]
    return [graph for graph in found if graph.data]


def _under(message: bytes, first: int, *rest: int) -> Iterator[bytes]:
    """Yield the payloads at a path of field numbers."""
    for number, wire_type, _, start, end in wire.fields(memoryview(message)):
        if (number, wire_type) == (first, wire.DELIMITED):
            yield from _under(message[start:end], *rest) if rest else [message[start:end]]


def _damaged(at: int, how: str) -> UnreadableError:
    return UnreadableError.of("damaged-file", f"The event file's record at byte {at:,} {how}.")
