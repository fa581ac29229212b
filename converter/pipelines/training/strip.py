"""The edit `strip_training`."""

from collections.abc import Callable, Iterable

import numpy as np

from graphdef_ir.converter.analysis.training import Training
from graphdef_ir.converter.errors import Fault
from graphdef_ir.converter.findings import counted, quote
from graphdef_ir.converter.ir.calls import CallGraph
from graphdef_ir.converter.ir.graph import Graph
from graphdef_ir.converter.ir.node import Node
from graphdef_ir.converter.ir.order import reachable
from graphdef_ir.converter.model.model import Model
from graphdef_ir.converter.pipelines.freeze.load_steps import init_ops
from graphdef_ir.converter.pipelines.loaders.restored_copies import read_restored_copies
from graphdef_ir.converter.pipelines.saver import (
    SaverOps,
    checkpoint_to_change,
    holds_state,
    targets_of,
)
from graphdef_ir.converter.pipelines.training.collections import is_fixed, reduced
from graphdef_ir.converter.pipelines.training.objects import Objects
from graphdef_ir.converter.protos.messages import message_class, parse_stored, serialize
from graphdef_ir.converter.rewrite.dead_code import erase_unreachable, erase_unused_functions
from graphdef_ir.converter.rewrite.rewriter import Rewriter
from graphdef_ir.converter.serde.checkpoints.names import object_graph, object_graph_entry
from graphdef_ir.converter.serde.checkpoints.reader import OBJECT_GRAPH, Checkpoint
from graphdef_ir.converter.serde.containers.object_graph import ObjectGraph
from graphdef_ir.converter.serde.containers.packed import pack
from graphdef_ir.converter.serde.to_core import changing_container
from graphdef_ir.schemas.containers import MetaGraph
from graphdef_ir.schemas.edits import StripTraining

_TRAIN_OP = "__saved_model_train_op"
_TRAINING_TAGS = {"train", "eval"}
_NewKey = Callable[[str], str | None]


def strip_training(rewriter: Rewriter, _: StripTraining) -> None:
    if (model := rewriter.model) is None:
        return
    module, graph = rewriter.module, rewriter.graph()
    shell, training = module.shell, Training(module)
    meta = shell.meta_graph or MetaGraph()
    has_checkpoint = meta.saver and (shell.kind == "saved_model" or meta.object_graph)
    checkpoint = checkpoint_to_change(model) if has_checkpoint else None
    ids, function_count = set(graph.by_id), len(module.functions)
    dropped = [name for name, one in module.signatures.items() if training.is_purpose_of(one)]
    has_init_op = bool(init_ops(graph))
    read_restored_copies(rewriter)

    with changing_container(module):
        for name in (*dropped, _TRAIN_OP):
            if shell.signatures.pop(name, None):
                rewriter.note(f"Removed the signature {quote(name)}, which is for training.")
        objects = _objects(graph, meta, checkpoint, training)
        if not (module.signatures or (objects and objects.has_inference())):
            message = "The model has no signature for inference, which would tell what to keep."
            raise Fault("no-outputs", f"{message} Use `extract` or `freeze`, and name the outputs.")
        _drop_training_meta_graphs(rewriter, meta)
        # Without an init op, `tf.saved_model.load` runs the initializers of the tables.
        collections, also_fixed = meta.collections, None if has_init_op else "table_initializer"
        meta.collections = {
            n: c for n, c in collections.items() if is_fixed(n, c) or n == also_fixed
        }
    with changing_container(module):
        new_key = _reduce_state(graph, meta, objects)
    with changing_container(module):
        rest = {name: one for name, one in collections.items() if name not in meta.collections}
        meta.collections |= reduced(rest, graph)
    erase_unreachable(graph, graph.anchors)
    shell.gradients, shell.registered_gradients = [], []
    erase_unused_functions(module)

    counts = {
        "node": len(ids - graph.by_id.keys()),
        "function": function_count - len(module.functions),
    }
    if removed := [counted(count, noun) for noun, count in counts.items() if count]:
        rewriter.note(f"Removed {' and '.join(removed)}.")
    if checkpoint and meta.saver:
        _reduce_checkpoint(rewriter, model, checkpoint, new_key, objects)


def _objects(
    graph: Graph, meta: MetaGraph, checkpoint: Checkpoint | None, training: Training
) -> Objects | None:
    if meta.object_graph is None:
        return None
    stored = (checkpoint and object_graph(checkpoint)) or message_class("TrackableObjectGraph")()
    by_id = graph.module.by_id
    objects = Objects(
        ObjectGraph(graph.module),
        stored,
        lambda id: id in by_id and training.is_done_by(by_id[id].nodes),
    )
    objects.keep_signatures(graph.module.signatures)
    return objects


def _drop_training_meta_graphs(rewriter: Rewriter, meta: MetaGraph) -> None:
    for index in reversed(range(len(meta.others))):
        tags = parse_stored("MetaGraphDef", meta.others[index]).meta_info_def.tags
        if _TRAINING_TAGS.intersection(tags) and "serve" not in tags:
            del meta.others[index]
            meta.position -= index < meta.position
            rewriter.note(f"Removed the meta graph {quote(','.join(tags))}.")


def _reduce_state(graph: Graph, meta: MetaGraph, objects: Objects | None) -> _NewKey:
    """Reduce the saver and the objects. Return what gives a tensor's new key, or None."""
    saver = SaverOps(graph) if meta.saver and (not objects or objects.loses_state()) else None
    roots: list[Node] = [a for a in graph.anchors if not a.lies_under("meta_graph", "saver")]
    inference = reachable(roots, lambda node: node.predecessors)
    needed = _needed_keys(graph, saver, inference) if saver else set()
    called = {id for node in inference for _, id in node.attrs.functions}
    new_key = objects.prune(needed, called) if objects else {key: key for key in needed}.get
    if objects:
        meta.object_graph = pack(objects.saved)
    if saver and any(new_key(one.key) != one.key for one in saver.restored):
        saver.rekey(new_key)
        for index, one in enumerate(saver.saved):
            if objects and one.key == OBJECT_GRAPH:
                held = np.array(serialize(objects.stored), object)
                value = graph.add_constant(held, "string", id="save/object_graph").output()
                saver.saved[index] = one._replace(value=value)
        saver.write_save_op()
    return new_key


def _needed_keys(graph: Graph, saver: SaverOps, inference: set[Node]) -> set[str]:
    """Return the keys that are restored into what the signatures and the init op use."""
    calls = CallGraph(graph.module)
    used = _resources(
        reachable(inference, lambda n: (m for f in calls.callees(n) for m in f.nodes))
    )
    targets = [(one.key, _resources(targets_of(one.value))) for one in saver.restored]
    return {key for key, names in targets if not names or names & used}


def _resources(nodes: Iterable[Node]) -> set[str]:
    """Return the names of the handles among `nodes`. Handles of one name may share their state."""
    return {node.attr("shared_name") or node.name for node in nodes if holds_state(node)}


def _reduce_checkpoint(
    rewriter: Rewriter, model: Model, old: Checkpoint, new_key: _NewKey, objects: Objects | None
) -> None:
    others = model.shell.meta_graph.others if model.shell.meta_graph else []
    entries, gone = [], []
    for key, entry in old.entries.items():
        if (new := new_key(key)) is not None:
            entries.append(entry._replace(key=new))
        if new != key and any(key.encode() in other for other in others):
            entries.append(entry)  # Another meta graph may restore it.
        elif new is None:
            gone.append(entry)
    is_changed = [entry.key for entry in entries] != [*old.entries]
    if objects and OBJECT_GRAPH in old.entries and objects.stored != object_graph(old):
        entries, is_changed = [*entries, object_graph_entry(objects.stored)], True
    if is_changed:
        model.set_variables(old.with_entries(entries))
    if gone:
        size = counted(sum(entry.size for entry in gone), "byte")
        rewriter.note(f"Removed {counted(len(gone), 'tensor')} of {size} from the checkpoint.")
