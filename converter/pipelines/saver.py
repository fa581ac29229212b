"""Renames and drops the tensors that a meta graph's saver writes and restores."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from graphdef_ir.converter.analysis.identities import behind_identities
from graphdef_ir.converter.errors import Fault
from graphdef_ir.converter.findings import quote
from graphdef_ir.converter.ir.graph import Graph
from graphdef_ir.converter.ir.node import Node, Value
from graphdef_ir.converter.ir.order import reachable
from graphdef_ir.converter.ir.shapes import OUTPUT_SHAPES
from graphdef_ir.converter.model.model import Model
from graphdef_ir.converter.rewrite.inliner.inliner import Inliner, is_call
from graphdef_ir.converter.serde.checkpoints.reader import Checkpoint
from graphdef_ir.schemas.values import AttrValue


class Stored(NamedTuple):
    """A tensor on its way to or from the checkpoint."""

    key: str
    spec: str
    """Which slice it is. Empty for the whole tensor."""
    value: Value


class SaverOps:
    """The save and restore ops of a graph that has a saver."""

    def __init__(self, graph: Graph) -> None:
        """Inline the functions in which TensorFlow 2 keeps those ops."""
        self._graph = graph
        while calls := {node for node in self.nodes() if is_call(node)}:
            inliner = Inliner(graph.module, noinline=True)
            if not inliner.run(graph, calls):
                raise _unsupported(min(inliner.kept, key=lambda node: node.id))
        own = self.nodes()
        ops = [n for n in graph.nodes if n in own and (n.traits.saves or n.traits.call)]
        for node in ops:
            if node.op not in ("SaveV2", "RestoreV2", "MergeV2Checkpoints"):
                raise _unsupported(node)
        self.saved = [one for n in ops if n.op == "SaveV2" for one in _stored(n, n.inputs[3:])]
        self._restores = {n: _stored(n, n.outputs) for n in ops if n.op == "RestoreV2"}

    @property
    def restored(self) -> list[Stored]:
        return [one for listed in self._restores.values() for one in listed]

    def nodes(self) -> set[Node]:
        """Return all that runs in order to save or to restore."""
        anchors: list[Node] = [
            a for a in self._graph.anchors if a.lies_under("meta_graph", "saver")
        ]
        return reachable(anchors, lambda node: node.predecessors)

    def rekey(self, new_key: Callable[[str], str | None]) -> None:
        """Give each tensor its new key, or for None, erase the nodes that restore it.

        The save ops stay as they are until `write_save_op`.
        """
        dropped = [one.value for one in self.restored if new_key(one.key) is None]
        own = self.nodes()
        # An inlined call waits for all its operands, which would keep the dropped ones alive.
        unused = reachable((h for v in dropped for h in targets_of(v)), lambda n: n.consumers)
        for node in unused:
            for waiting in own.intersection(node.control_outputs) - unused:
                waiting.remove_control_inputs([node])
        self._graph.erase(_readers(dropped))
        self.saved = _rekeyed(self.saved, new_key)
        self._restores = {n: _rekeyed(listed, new_key) for n, listed in self._restores.items()}
        for node, kept in self._restores.items():
            if not kept:
                self._graph.erase([node])
                continue
            types = AttrValue(types=[one.value.dtype or "" for one in kept])
            node.remove_outputs({*range(len(node.outputs))} - {one.value.port for one in kept})
            node.set_inputs([node.inputs[0], *_constants(self._graph, kept, node.id, node)])
            node.update_attrs({"dtypes": types, OUTPUT_SHAPES: None})

    def write_save_op(self) -> None:
        """Make the saver run one new op that saves `saved`. The old ones are left unused."""
        graph, meta = self._graph, self._graph.module.shell.meta_graph
        assert meta is not None and meta.saver is not None
        anchors = {a.path[-1]: a for a in graph.anchors if a.lies_under("meta_graph", "saver")}
        if not anchors.keys() >= {"filename_tensor", "save_tensor"}:
            raise Fault("invalid-edit", "The saver lacks a tensor for its path. Use `freeze`.")
        [path] = anchors["filename_tensor"].inputs
        done = graph.add("Identity", [path], id=f"{path.producer.id}/saved")
        if self.saved:
            listed = _constants(graph, self.saved, done.id, done)
            operands = [path, *listed, *(one.value for one in self.saved)]
            save = graph.add("SaveV2", operands, id=f"{done.id}/SaveV2", before=done)
            done.add_control_inputs([save])
        anchors["save_tensor"].set_inputs([done.output()])
        meta.saver.sharded = False


def checkpoint_to_change(model: Model) -> Checkpoint:
    if model.sources.owner is None and model.sources.variables is None:
        message = "A document lacks the values of its variables. Give the SavedModel's folder."
        raise Fault("no-checkpoint", message)
    return model.sources.checkpoint()


def targets_of(restored: Value) -> list[Node]:
    """Return the handles of the variables and tables that a restored tensor goes into."""
    operands = reachable(_readers([restored]), lambda node: (v.producer for v in node.inputs))
    return [node for node in operands if holds_state(node)]


def holds_state(node: Node) -> bool:
    is_resource = type(node) is Node and not node.inputs and node.output_type(0) == "resource"
    return node.traits.variable or node.traits.table or is_resource


def _readers(values: Iterable[Value]) -> set[Node]:
    return reachable((node for v in values for node in v.consumers), lambda node: node.consumers)


def _stored(op: Node, values: list[Value]) -> list[Stored]:
    texts = []
    for operand in op.inputs[1:3]:
        held = behind_identities(operand).constant
        if held is None or held.record.dtype != "string" or held.size != len(values):
            raise _unsupported(op)
        texts.append([text.decode(errors="surrogateescape") for text in held.numpy().flat])
    if len(texts) != 2:
        raise _unsupported(op)
    return [*map(Stored, texts[0], texts[1], values)]


def _rekeyed(listed: list[Stored], new_key: Callable[[str], str | None]) -> list[Stored]:
    return [one._replace(key=key) for one in listed if (key := new_key(one.key)) is not None]


def _constants(graph: Graph, listed: list[Stored], scope: str, before: Node) -> list[Value]:
    """Add the two operands that list the keys and the slices."""
    columns = {"keys": [one.key for one in listed], "slices": [one.spec for one in listed]}
    operands = []
    for name, texts in columns.items():
        array = np.array([text.encode(errors="surrogateescape") for text in texts], object)
        operands.append(graph.add_constant(array, "string", id=f"{scope}/{name}", before=before))
    return [node.output() for node in operands]


def _unsupported(node: Node) -> Fault:
    return Fault(
        "invalid-edit",
        f"The saver cannot be changed: its {node.op} {quote(node.id)} is no SaveV2 or RestoreV2 "
        "with constant keys. Use `freeze`.",
    )
