"""Gives a merged SavedModel the variables, tables and assets of its parts.

The result has no object graph. So `tf.saved_model.load` runs its top-level graph, as the session
loader does, and the two cannot differ.
"""

from collections import Counter
from collections.abc import Mapping

from graphdef_ir.converter.errors import Fault
from graphdef_ir.converter.findings import quote
from graphdef_ir.converter.ir.graph import Graph
from graphdef_ir.converter.ir.interface import SIDES
from graphdef_ir.converter.ir.module import Module
from graphdef_ir.converter.ir.names import NameMaker
from graphdef_ir.converter.ir.node import Node
from graphdef_ir.converter.ir.ops.edges import producer
from graphdef_ir.converter.ir.order import reachable
from graphdef_ir.converter.ir.signatures import Signature
from graphdef_ir.converter.ir.values import dtypes
from graphdef_ir.converter.model.model import Model
from graphdef_ir.converter.model.tags import SERVE
from graphdef_ir.converter.pipelines.freeze.load_steps import ASSIGN_OPS, anchored_under, init_ops
from graphdef_ir.converter.pipelines.loaders.restored_copies import read_restored_copies
from graphdef_ir.converter.pipelines.saver import SaverOps, checkpoint_to_change, targets_of
from graphdef_ir.converter.rewrite.dead_code import erase_unreachable, erase_unused_functions
from graphdef_ir.converter.rewrite.rewriter import Rewriter
from graphdef_ir.converter.serde.checkpoints.index import Entry
from graphdef_ir.converter.serde.checkpoints.reader import Checkpoint
from graphdef_ir.converter.serde.containers.assets import Files, declared_assets
from graphdef_ir.converter.serde.containers.collections import variable_collection
from graphdef_ir.converter.serde.from_core import top_level
from graphdef_ir.converter.serde.to_core import changing_container
from graphdef_ir.schemas.containers import Asset, Collection, MetaGraph, Saver, TensorInfo
from graphdef_ir.schemas.values import AttrValue

_CHECKPOINT_FORMAT = 2


class State:
    """What loads the parts. It holds ids, since joining the parts may rebuild their nodes."""

    def __init__(self) -> None:
        self._checkpoint: Checkpoint | None = None
        self._entries: dict[str, Entry] = {}
        self._files: dict[str, tuple[Files, str]] = {}
        self._file_names = NameMaker([])
        self._assets: list[Asset] = []
        self._savers: list[Saver] = []
        self._init_ops: list[str] = []

    def take(self, rewriter: Rewriter, model: Model, prefix: str) -> None:
        """Note the state of a part that has its prefix, and is still in its meta graph."""
        graph, shell = rewriter.graph(), model.module.shell
        local = anchored_under(graph, ("meta_graph", "collections", "local_variables"))
        # For a model without an init op, `tf.saved_model.load` runs these.
        by_default = anchored_under(graph, ("meta_graph", "collections", "table_initializer"))
        by_default += [node for node in local if node.op in ASSIGN_OPS]
        self._init_ops += [node.id for node in init_ops(graph) or by_default]
        if shell.meta_graph and shell.meta_graph.saver:
            read_restored_copies(rewriter)
            self._take_variables(SaverOps(graph), model, prefix)
        # Gradients capture tensors through the object graph, which is left behind.
        shell.registered_gradients = []
        meta = top_level(model.module).meta_graph or MetaGraph()
        self._savers += [meta.saver] if meta.saver else []
        self._take_assets(rewriter, model, meta, prefix)

    def _take_variables(self, saver: SaverOps, model: Model, prefix: str) -> None:
        restored = {one.key for one in saver.restored if one.value.uses}
        saver.rekey(lambda key: prefix + key if key in restored else None)
        saver.write_save_op()
        if not restored:
            return
        self._checkpoint = checkpoint = checkpoint_to_change(model)
        for key in sorted(restored):
            if prefix + key in self._entries:
                message = f"An earlier part has the variable {quote(prefix + key)}."
                raise Fault("merge-conflict", f"{message} Choose another prefix.", "prefix")
            self._entries[prefix + key] = checkpoint.entry(key)._replace(key=prefix + key)

    def _take_assets(self, rewriter: Rewriter, model: Model, meta: MetaGraph, prefix: str) -> None:
        files, declared = model.sources.files(), [*declared_assets(meta)]
        held = (
            {name: (files, f"assets/{name}") for name in files.under("assets").walk()}
            if files
            else {}
        )
        if missing := {name for _, name in declared} - held.keys():
            message = (
                f"It needs the asset {quote(min(missing))}. Give the SavedModel's whole folder."
            )
            raise Fault("missing-file", message)
        names = {}
        for name in sorted(held):
            wanted = name if self._file_names.is_free(name) else prefix.replace("/", "_") + name
            names[name] = new = self._file_names.fresh(wanted)
            self._files[f"assets/{new}"] = held[name]
            if new != name:
                rewriter.note(f"The asset {quote(name)} is now {quote(new)}.")
        for id, name in declared:
            self._assets.append(Asset(filename=names[name], tensor=TensorInfo(value=id)))

    def install(self, model: Model) -> None:
        """Make the joined parts a SavedModel, with only what its signature and its loaders need."""
        module = model.module
        graph = module.graph
        assert graph is not None
        with changing_container(module):
            meta = MetaGraph(tags=[SERVE], assets=self._assets)
            module.shell.kind, module.shell.meta_graph = "saved_model", meta
            if self._init_ops:
                init = _group(graph, "init", self._init_ops)
                meta.collections["saved_model_main_op"] = Collection(nodes=[init.id])
            if self._entries:
                meta.saver = self._joined_saver(graph)
        if meta.saver:
            saver = SaverOps(graph)
            saver.write_save_op()
            with changing_container(module):
                # Without this list, a loaded model would be saved again without its variables.
                if reads := _snapshots(graph, saver):
                    listed = variable_collection(reads, meta.saver.restore_op)
                    meta.collections["variables"] = listed
        erase_unreachable(graph, graph.anchors)
        erase_unused_functions(module)
        if self._checkpoint:
            model.set_variables(self._checkpoint.with_entries(self._entries.values()))
        model.change_files(self._files)

    def _joined_saver(self, graph: Graph) -> Saver:
        """Return a saver that runs those of the parts, all with one path."""
        string = {"dtype": AttrValue(type="string"), "shape": AttrValue(shape=[])}
        path = graph.add("Placeholder", (), string, id="save/filename")
        graph.replace({graph.by_id[producer(one.filename_tensor)]: path for one in self._savers})
        restore = _group(graph, "save/restore_all", [one.restore_op for one in self._savers])
        save = _group(graph, "save/parts", [producer(one.save_tensor) for one in self._savers])
        done = graph.add("Identity", [path.output()])
        done.add_control_inputs([save])
        return Saver(
            filename_tensor=path.id,
            save_tensor=done.id,
            restore_op=restore.id,
            version=_CHECKPOINT_FORMAT,
        )


def feed_through_placeholders(signature: Signature) -> None:
    """Give each input that is a computed tensor a Placeholder, so that it can be connected."""
    graph = signature.graph
    others: list[Node] = [a for a in graph.anchors if a.lies_under("meta_graph", "saver")]
    loading = reachable([*others, *init_ops(graph)], lambda node: node.predecessors)
    for anchor in signature.anchors("inputs").values():
        value, info = anchor.inputs[0], anchor.info
        node = value.producer
        if info and not (node.traits.input or node.traits.optional_input or node in loading):
            shape = info.shape if info.value and info.shape is not None else "unknown"
            dtype = dtypes.base(value.dtype or info.dtype or "")
            attrs = {"dtype": AttrValue(type=dtype), "shape": AttrValue(shape=shape)}
            fed = graph.add("Placeholder", (), attrs, id=f"{node.id}/input")
            value.replace_all_uses_with(fed.output())


def shorten_keys(module: Module, short: Mapping[str, str]) -> None:
    """Take the prefix off each key of the signature, unless two would then be equal."""
    for signature in module.signatures.values():
        for side in SIDES:
            keys = [*signature.anchors(side)]
            counts = Counter(name for key in keys for name in {key, short.get(key, key)})
            for key in keys:
                if key in short and counts[short[key]] == 1 and short[key] != key:
                    signature.rename_key(side, key, short[key])


def _snapshots(graph: Graph, saver: SaverOps) -> dict[str, str]:
    """Add a read for each variable that `tf.saved_model.load` can make an object of."""
    everywhere = (node for body in graph.module.graphs for node in body.nodes)
    counts = Counter(node.attr("shared_name") for node in everywhere if node.op == "VarHandleOp")
    reads = {}
    for node in dict.fromkeys(node for one in saver.restored for node in targets_of(one.value)):
        # The loader gives a listed handle new storage, which a second handle would not share.
        if node.op == "VarHandleOp" and counts[node.attr("shared_name")] == 1:
            dtype = {"dtype": AttrValue(type=node.attr("dtype"))}
            reads[node.id] = graph.add(
                "ReadVariableOp", node.outputs, dtype, id=f"{node.id}/read"
            ).id
    return reads


def _group(graph: Graph, id: str, ids: list[str]) -> Node:
    node = graph.add("NoOp", id=id)
    node.add_control_inputs(graph.by_id[one] for one in ids)
    return node
