"""Hands a model to TensorFlow, which restores the variables and fills the tables itself."""

import os
import re
from collections.abc import Callable, Iterator
from functools import partial

from graphdef_ir.converter.analysis.dataflow import needed_nodes
from graphdef_ir.converter.errors import UnreadableError
from graphdef_ir.converter.findings import quote
from graphdef_ir.converter.ir.graph import Graph
from graphdef_ir.converter.ir.node import Node, Value
from graphdef_ir.converter.ir.signatures import DEFAULT_SIGNATURE
from graphdef_ir.converter.model.model import Model
from graphdef_ir.converter.model.reading import read
from graphdef_ir.converter.model.sources import Sources
from graphdef_ir.converter.pipelines.freeze.load_steps import ASSIGN_OPS, anchored_under, init_ops
from graphdef_ir.converter.run.engines import Engines
from graphdef_ir.converter.run.guard import require_harmless
from graphdef_ir.converter.run.subject import Arrays
from graphdef_ir.converter.serde.checkpoints.reader import Checkpoint
from graphdef_ir.converter.serde.checkpoints.writer import (
    DATA_SUFFIX,
    INDEX_SUFFIX,
    CheckpointWriter,
)
from graphdef_ir.converter.serde.containers.assets import declared_assets
from graphdef_ir.converter.targets.table import export
from graphdef_ir.converter.targets.target import Copied, File, Streamed
from graphdef_ir.schemas.options import ExportOptions

_VARIABLES = "variables/variables"
_SUFFIX = re.compile(r"|\.index|\.data-\d+-of-\d+")


def load_in_tensorflow(model: Model, engines: Engines) -> tuple[str, Callable[[Arrays], Arrays]]:
    """Return the engine's name, and a function that runs the default signature. Uses `model` up."""
    sources, model.sources = model.sources, model.sources.copy()
    model.sources.variables, model.sources.changed_files = None, {}
    message = export(model, ExportOptions(kind="meta_graph", force=True)).model
    # What follows looks at the very bytes that TensorFlow gets.
    module = read(message, model.limits, kind="meta_graph", encoding="binary").module
    graph, signature = module.graph, module.signatures[DEFAULT_SIGNATURE]
    assert graph is not None and module.shell.meta_graph is not None
    ends = [v.producer for v in (*signature.inputs.values(), *signature.outputs.values())]
    init = init_ops(graph)
    computing = needed_nodes(module, ends)
    manual = [] if init else [node for node in initializers(graph) if node not in computing]
    manual = [node for node in manual if any(v.producer in computing for v in node.inputs[:1])]
    nodes = needed_nodes(module, [*ends, *init, *manual])

    state = [n for n in nodes if n.traits.variable or n.op.startswith("Mutable")]
    restore = anchored_under(graph, ("meta_graph", "saver", "restore_op")) if state else []
    by_name = [] if restore or init else _unassigned(graph, nodes, manual)
    files: dict[str, File] = {"model.meta": message}
    paths: dict[Node, str] = {}
    if restore or by_name:
        files |= _checkpoint_files(sources)
    if restore:
        prefix = anchored_under(graph, ("meta_graph", "saver", "filename_tensor"))
        nodes |= needed_nodes(module, [*restore, *prefix])
        paths |= dict.fromkeys(prefix, _VARIABLES)
    for id, name in declared_assets(module.shell.meta_graph):
        if (node := graph.by_id.get(id)) in nodes and node and node not in ends:
            paths[node] = f"assets/{len(paths)}"
            files[paths[node]] = asset_file(sources, name)
    if not engines.trusts:
        fed = {value.producer for value in signature.inputs.values()}
        require_harmless(module, nodes, paths.keys() - fed, by_name)

    folder = engines.stage(files)
    engine = engines.ask_tensorflow(
        "load",
        folder=str(folder),
        nodes={node.name for node in nodes if node.graph is graph},
        functions={node.graph.name for node in nodes if node.graph is not graph},
        paths={node.name: os.fsencode(folder / path) for node, path in paths.items()},
        restores=bool(restore),
        by_name=[node.name for node in by_name],
        initializers=[node.name for node in manual],
    )
    inputs, fetches = signature.inputs, {k: _name(v) for k, v in signature.outputs.items()}
    run = partial(engines.ask_tensorflow, "run", folder=str(folder), fetches=fetches)
    return engine, lambda feeds: run(feeds={_name(inputs[k]): x for k, x in feeds.items()})


def initializers(graph: Graph) -> list[Node]:
    """Return the nodes that fill tables and local variables, for a model with no init op."""
    local = anchored_under(graph, ("meta_graph", "collections", "local_variables"))
    fills = (n for n in graph.nodes if n.traits.initializes_table)
    tables = (n for n in fills if not any(v.producer.traits.saves for v in n.inputs))
    return [*tables, *(node for node in local if node.op in ASSIGN_OPS)]


def asset_file(sources: Sources, name: str) -> Copied:
    if (files := sources.files()) is None:
        message = f"The model needs the asset {quote(name)}. Give its whole folder or an archive."
        raise UnreadableError.of("missing-file", message)
    return Copied(files, f"assets/{name}")


def _unassigned(graph: Graph, nodes: set[Node], manual: list[Node]) -> list[Node]:
    assigned = {value.producer for node in manual for value in node.inputs[:1]}
    return [n for n in graph.nodes if n.traits.variable and n in nodes and n not in assigned]


def _checkpoint_files(sources: Sources) -> dict[str, File]:
    """Return the checkpoint's own files, unless its variables have been changed."""
    checkpoint = sources.checkpoint()
    if sources.variables is None and (own := dict(_files_of(checkpoint))):
        return {**own}
    writer = CheckpointWriter(checkpoint)
    return {
        _VARIABLES + DATA_SUFFIX: Streamed(writer.data_size, writer.data),
        _VARIABLES + INDEX_SUFFIX: Streamed(0, lambda: iter([writer.index])),
    }


def _files_of(checkpoint: Checkpoint) -> Iterator[tuple[str, Copied]]:
    folder, _, prefix = checkpoint.prefix.rpartition("/")
    files = checkpoint.files.under(folder)
    for name in files.listing().files:
        if name.startswith(prefix) and _SUFFIX.fullmatch(suffix := name[len(prefix) :]):
            yield _VARIABLES + suffix, Copied(files, name)


def _name(value: Value) -> str:
    return f"{value.producer.name}:{value.port}"
