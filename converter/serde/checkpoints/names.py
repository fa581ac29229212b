"""The names of variables, which TensorFlow 2 stores apart from their keys."""

import numpy as np
from google.protobuf.message import DecodeError

from graphdef_ir.converter.protos.messages import Proto, message_class
from graphdef_ir.converter.serde.checkpoints.index import Entry
from graphdef_ir.converter.serde.checkpoints.reader import OBJECT_GRAPH, Checkpoint, new_entry


def variable_names(checkpoint: Checkpoint) -> dict[str, str | None]:
    """The key of every variable, and its name if the checkpoint has one."""
    graph = object_graph(checkpoint)
    nodes = graph.nodes if graph else ()
    names = {held.checkpoint_key: held.full_name for node in nodes for held in node.attributes}
    return {key: names.get(key) or None for key in checkpoint.entries if key != OBJECT_GRAPH}


def object_graph(checkpoint: Checkpoint) -> Proto | None:
    """Return the checkpoint's `TrackableObjectGraph`, if it has one."""
    entry = checkpoint.entries.get(OBJECT_GRAPH)
    if entry is None or (entry.dtype, entry.shape) != ("string", []):
        return None
    try:
        return message_class("TrackableObjectGraph").FromString(checkpoint.numpy(entry.key).item())
    except DecodeError:
        return None  # Its checksum holds, so it was written like this. The keys serve without it.


def object_graph_entry(graph: Proto) -> Entry:
    return new_entry(OBJECT_GRAPH, "string", np.array(graph.SerializeToString(), object))
