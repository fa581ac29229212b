"""Finds the nodes that write each variable and table when TensorFlow loads the model.

Loading runs the restore op and then the init op. Both are copied into graphs of their own and
inlined there, so that each write is a plain node.
"""

import enum
from collections import defaultdict

from graphdef_ir.converter.analysis.contexts import Contexts
from graphdef_ir.converter.analysis.effects import Effect, Effects
from graphdef_ir.converter.ir.calls import CallGraph
from graphdef_ir.converter.ir.graph import Graph
from graphdef_ir.converter.ir.node import Node, Value
from graphdef_ir.converter.ir.order import reachable
from graphdef_ir.converter.ir.tensor import tensor_of
from graphdef_ir.converter.ir.values import dtypes
from graphdef_ir.converter.pipelines.freeze.handles import (
    Resource,
    constant_text,
    handed_on,
    is_handle,
    resource_of,
)
from graphdef_ir.converter.rewrite.builder import Builder
from graphdef_ir.converter.rewrite.inliner.inliner import Inliner
from graphdef_ir.converter.rewrite.rewriter import needs_ref

ASSIGN_OPS = ("Assign", "AssignVariableOp")
# They have no effect on what is read later, though TensorFlow's definitions do not say so.
INSPECTING_OPS = (
    *("IsVariableInitialized", "DisableCopyOnRead", "_ReadVariablesOp"),
    *("LookupTableFind", "LookupTableSize", "LookupTableExport", "LookupTableExportV2"),
)
_CHECKS = ("IsVariableInitialized", "VarIsInitializedOp")
# In the order in which TensorFlow's loaders look for them.
_INIT_OPS = (
    ("signatures", "__saved_model_init_op"),
    ("meta_graph", "collections", "saved_model_main_op"),
    ("meta_graph", "collections", "legacy_init_op"),
)


class Step(enum.Enum):
    RESTORE = enum.auto()
    INIT = enum.auto()
    MANUAL = enum.auto()
    """What a program has to run itself: the initialisers of tables and of local variables."""
    WARM_START = enum.auto()
    """The assignments that begin training from the weights of another checkpoint."""
    FIXED = enum.auto()
    """The initialisers of variables that the saver leaves out, and that nothing else changes."""


def is_restore(node: Node) -> bool:
    return node.traits.saves and node.op.startswith("Restore")


class LoadSteps:
    def __init__(self, graph: Graph) -> None:
        """Find the roots of each step. Call this while the graph still has its anchors."""
        self._graph = graph
        calls = CallGraph(graph.module)
        saver = anchored_under(graph, ("meta_graph", "saver", "restore_op"))
        init = init_ops(graph)
        nodes = graph.nodes
        restoring = calls.reaching(is_restore)
        filling = set() if init else calls.reaching(lambda node: node.traits.initializes_table)
        self._saver_paths = _saver_paths(graph)
        starts = [n for n in nodes if is_restore(n) or restoring.intersection(calls.callees(n))]
        warm = {node for node in starts if self.warm_start_path(node) is not None}
        restored = reachable((n for n in starts if n not in warm), lambda node: node.successors)
        warmed = [n for n in reachable(warm, lambda node: node.consumers) if n.op in ASSIGN_OPS]
        manual = [
            node
            for node in nodes
            if node.traits.initializes_table or filling.intersection(calls.callees(node))
            if node not in restored
        ]
        local = anchored_under(graph, ("meta_graph", "collections", "local_variables"))
        manual += [node for node in local if node.op in ASSIGN_OPS]
        self.has_saver = bool(saver)
        self._roots = {Step.RESTORE: saver or [*restored], Step.INIT: init, Step.MANUAL: manual}
        self._roots[Step.WARM_START] = warmed
        self._trainable = anchored_under(
            graph, ("meta_graph", "collections", "trainable_variables")
        )
        self._writers: dict[tuple[Step, Resource], list[Node]] = defaultdict(list)
        self.enclosed: set[Node] = set()
        """The copies that lie in a v1 branch or loop."""

    def warm_start_path(self, node: Node) -> str | None:
        """Return the fixed path that a restore op reads. None for a saver's, whose path is fed."""
        path = constant_text(node.inputs[0]) if is_restore(node) and node.inputs else None
        return None if path in self._saver_paths else path

    def decide_guards(self) -> bool:
        """Fold the initialisers' checks of restored variables to true. Return whether any was.

        TensorFlow builds `Variable(v * 2)` to read `v` if it has a value, or else its initial one.
        """
        needed = self._needed([*self._roots[Step.INIT], *self._roots[Step.MANUAL]])
        checks = [
            n for n in needed if n.op in _CHECKS and n.inputs and is_handle(n.inputs[0].producer)
        ]
        if not checks:
            return False
        effects = Effects(self._graph.module)
        handles = filter(is_handle, needed)
        written = {resource_of(h) for h in handles if not needed.isdisjoint(writers_of(h, effects))}
        checks = [node for node in checks if resource_of(node.inputs[0].producer) not in written]
        for node in checks:
            Builder(node).become("Const", value=tensor_of(True))
        return bool(checks)

    def copy_aside(self) -> None:
        """Copy and inline each step, and pin the functions it needs. Call this before pruning."""
        module = self._graph.module
        inliner, effects = Inliner(module, noinline=True, is_careful=True), Effects(module)
        for step in Step:
            roots = self._fixed_initialisers(effects) if step is Step.FIXED else self._roots[step]
            needed, aside = self._needed(roots), Graph(module)
            aside.clone((node for node in self._graph.nodes if node in needed), {})
            inliner.run(aside)
            self.enclosed.update(Contexts(aside).enclosed)
            for node in aside.nodes:
                module.anchored.update(id for _, id in node.attrs.functions if id in module.by_id)
                module.anchored.update({node.op} & module.by_id.keys())
                if is_handle(node):
                    self._writers[step, resource_of(node)] += writers_of(node, effects)

    def _needed(self, roots: list[Node]) -> set[Node]:
        return reachable(filter(None, (n.survivor for n in roots)), lambda node: node.predecessors)

    def _fixed_initialisers(self, effects: Effects) -> list[Node]:
        """Return the roots of `Step.FIXED`. Only a saver tells them from variables gone missing."""
        if not self._roots[Step.RESTORE]:
            return []
        trainable = {resource_of(node) for node in self._trainable if is_handle(node)}
        writers: dict[Resource, list[Node]] = defaultdict(list)
        for node in filter(is_handle, self._graph.nodes):
            resource = resource_of(node)
            if node.traits.variable and not (resource in trainable or self.touches(resource)):
                writers[resource] += writers_of(node, effects)
        return [own[0] for own in writers.values() if len(own) == 1 and own[0].op in ASSIGN_OPS]

    def writers(self, step: Step, resource: Resource) -> list[Node]:
        return self._writers.get((step, resource), [])

    def touches(self, resource: Resource) -> bool:
        return any(self.writers(step, resource) for step in Step)


def writers_of(handle: Node, effects: Effects) -> list[Node]:
    """Return the nodes in the handle's own graph that may write through it."""
    values = reachable(
        [handle.output()], lambda value: (v for use in value.uses for v in _aliases(*use))
    )
    found = {
        node
        for value in values
        for node, position in value.uses
        if needs_ref(node, position) or not dtypes.is_ref(value.dtype or "")
        if node.op not in INSPECTING_OPS and not handed_on(node, position)
        if type(node) is Node and effects.of(node) is Effect.WRITES
    }
    return sorted(found, key=lambda node: node.id)


def _aliases(node: Node, position: int) -> list[Value]:
    """Return the outputs that alias an input. A write to a ref variable returns that variable."""
    refs = [value for value in node.outputs if dtypes.is_ref(value.dtype or "")]
    return handed_on(node, position) or (refs if needs_ref(node, position) else [])


def _saver_paths(graph: Graph) -> set[str]:
    """Return the default paths of savers. Before TensorFlow 1.13, such a path was a plain Const."""
    values = [v for n in graph.nodes if n.traits.saves and not is_restore(n) for v in n.inputs[:1]]
    fed = (a for a in graph.anchors if a.lies_under("meta_graph", "saver", "filename_tensor"))
    values += [value for anchor in fed for value in anchor.inputs]
    # Where the save ops were stripped, only the name and the default value are left to tell.
    values += [
        node.inputs[0]
        for node in graph.nodes
        if is_restore(node) and node.inputs and node.inputs[0].producer.name.endswith("/Const")
        if constant_text(node.inputs[0]) == "model"
    ]
    return {text for value in values if (text := constant_text(value)) is not None}


def init_ops(graph: Graph) -> list[Node]:
    """Return what a loader runs after it has restored the variables."""
    return next(filter(None, (anchored_under(graph, path) for path in _INIT_OPS)), [])


def anchored_under(graph: Graph, path: tuple[str, ...]) -> list[Node]:
    """Return the nodes that a part of the document names."""
    anchors = (anchor for anchor in graph.anchors if anchor.lies_under(*path))
    return [node for anchor in anchors for node in anchor.predecessors]
