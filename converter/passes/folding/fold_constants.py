"""The edit `fold_constants`: replaces the nodes that compute constants with their results."""

from graphdef_ir.converter.analysis.evaluation.budget import FREE_BYTES, Budget, stored_bytes
from graphdef_ir.converter.analysis.evaluation.constants import Constants
from graphdef_ir.converter.analysis.evaluation.kernel import (
    INDEXES,
    MAX_RANK,
    Detached,
    TooLarge,
    TooSlow,
    Unsure,
    require,
)
from graphdef_ir.converter.analysis.evaluation.kernel_table import KERNELS, is_well_formed
from graphdef_ir.converter.ir.families import SHAPE_READERS
from graphdef_ir.converter.ir.graph import Function, Graph
from graphdef_ir.converter.ir.node import Node, Value
from graphdef_ir.converter.ir.order import reachable, topological_order
from graphdef_ir.converter.ir.tensor import LazyTensor
from graphdef_ir.converter.passes.folding.dependencies import Dependencies
from graphdef_ir.converter.passes.folding.inferred_values import InferredValues
from graphdef_ir.converter.passes.folding.size_limit import SizeLimit
from graphdef_ir.converter.rewrite.dead_code import become_no_op
from graphdef_ir.converter.rewrite.rewriter import Rewriter
from graphdef_ir.schemas.simplifying import FoldConstants
from graphdef_ir.schemas.values import AttrValue, Tensor

# The notes on what was left alone. They name no node, so they can be counted.
KEPT_DETACHED = "Kept: it needs a detached tensor. Give the model as `weights`."
KEPT_LARGE = "Kept: its result would be too large."
KEPT_SLOW = "Kept: folding has taken all the time that it may. A second run may go further."
_MAX_SHARERS = 16


def fold_constants(rewriter: Rewriter, _: FoldConstants) -> None:
    module, version, budget = rewriter.module, None, Budget(rewriter.module)
    # A folded value may tell a shape, or reach a function that has had its turn.
    while version != module.version:
        version, folder = module.version, _Folder(rewriter, budget)
        for graph in module.graphs:
            folder.fold(graph)
    for node, message in folder.kept.items():
        rewriter.note(message, node)


class _Folder:
    """Runs one round of folding over a module."""

    def __init__(self, rewriter: Rewriter, budget: Budget) -> None:
        module = rewriter.module
        self._rewriter, self._budget = rewriter, budget
        self._constants = Constants(module)
        self._dependencies = Dependencies(module, self._constants.written)
        self._inferred = InferredValues(module, self._constants.written)
        self._size_limit = SizeLimit(module)
        self._static: set[Node] = set()
        """The nodes that are computed from constants and shapes alone."""
        self._needs_exact: set[Node] = set()
        """The static nodes whose last digit may decide a rounding or a comparison."""
        self.kept: dict[Node, str] = {}

    def fold(self, graph: Graph) -> None:
        order = graph.module.analysis(topological_order, graph)
        if order.cyclic or (isinstance(graph, Function) and graph.is_generic):
            return
        static = self._find_static(order.members)
        for node in order.members:
            if node in static and not node.is_erased:
                self._fold_node(node)
            elif node.op == "Reshape" and not node.is_erased:
                self._fold_target(node)

    def _find_static(self, nodes: list[Node]) -> set[Node]:
        static, constants = set[Node](), self._constants
        for node in nodes:
            if node.op in SHAPE_READERS:
                if constants.is_never_fed_or_overwritten(node) and is_well_formed(node):
                    static.add(node)
            elif node.op in KERNELS:
                known = (v.producer in static or constants.tensor(v) for v in node.inputs)
                if all(known) and constants.can_compute(node):
                    static.add(node)
        steps = [node for node in static if _is_discontinuous(node)]
        self._needs_exact = reachable(
            (value.producer for node in steps for value in node.inputs),
            lambda n: (v.producer for v in n.inputs if n in static and n.op not in SHAPE_READERS),
        )
        self._static = static
        return static

    def _fold_node(self, node: Node) -> None:
        try:
            records = self._computed(node)
        except Unsure as reason:
            if message := note_for(reason):
                self.kept[node] = message
            records = {}
        if records:
            self._replace(node, records)
        if not (node.is_erased or node.traits.constant):
            self._dependencies.redirect_to_inputs(node)

    def _computed(self, node: Node) -> dict[Value, Tensor]:
        tensors = [tensor for value in node.inputs if (tensor := self._constants.tensor(value))]
        if len(tensors) < len(node.inputs) or node.op in SHAPE_READERS:
            require(node.output_count == 1 or not node.is_anchored)
            return self._inferred.outputs(node)
        freed = sum(
            self._freed(v, t) for v, t in dict(zip(node.inputs, tensors, strict=True)).items()
        )
        if node.traits.pass_through:
            # The bytes are not needed for this, and are not worth a copy.
            require(stored_bytes(tensors[0]) <= freed + FREE_BYTES)
            return {node.output(): tensors[0].record}
        if node.output_count != 1:
            # An output that nothing reads may be one that users fetch, unless it is a size.
            is_read = isinstance(node.graph, Function) or all(v.uses for v in node.outputs)
            is_shape = tensors[0].size <= MAX_RANK and node.inputs[0].dtype in INDEXES
            require((is_read or (is_shape and node.consumers)) and not node.is_anchored)
        arrays = self._budget.evaluate(node, [*map(self._budget.read, tensors)])
        is_approximate = KERNELS[node.op].approximate and arrays[0].dtype.kind != "i"
        require(not (is_approximate and node in self._needs_exact))
        return dict(zip(node.outputs, self._size_limit.records(arrays, freed), strict=True))

    def _fold_target(self, node: Node) -> None:
        """Give a Reshape a constant target, if its target is computed from other shapes."""
        old = node.inputs[-1] if is_well_formed(node) else None
        if old is None or old.constant or old.producer not in self._static:
            return
        if record := self._inferred.reshape_target(node):
            needs = self._dependencies.of_value(old)
            node.set_input(1, self._dependencies.add_constant(record, node, "shape", needs))
            self._dependencies.erase_unused([old.producer])
            self._rewriter.note("Folded its shape.", node)

    def _freed(self, value: Value, tensor: LazyTensor) -> int:
        """Return one reader's share of the bytes that are freed once all readers are folded."""
        size = stored_bytes(tensor)
        if not value.constant or value.producer.is_anchored or len(value.uses) > _MAX_SHARERS:
            return 0
        readers = value.consumers
        return size // len(readers) if self._static.issuperset(readers) else 0

    def _replace(self, node: Node, records: dict[Value, Tensor]) -> None:
        needs, before = self._dependencies.of_inputs(node), node.predecessors
        self._rewriter.note("Folded.", node)
        if node.output_count == 1:
            held = AttrValue(tensor=records[node.output()])
            node.become("Const", (), {**node.attrs.private(), "value": held})
            self._dependencies.add_to(node, needs)
            self._dependencies.erase_unused(before)
            return
        for value, record in records.items():
            if value.uses:
                new = self._dependencies.add_constant(record, node, str(value.port), needs)
                value.replace_all_uses_with(new)
        if node.control_outputs and not node.consumers:
            become_no_op(node, waits=())
            self._dependencies.add_to(node, needs)
        self._dependencies.erase_unused([*before, node])


def _is_discontinuous(node: Node) -> bool:
    """Whether the last digit of an input can change the result by a whole step."""
    is_between_floats = node.op == "Cast" and "float" in (node.output().dtype or "")
    return node.op in KERNELS and KERNELS[node.op].steps and not is_between_floats


def note_for(reason: Unsure) -> str | None:
    """Return the note for a reason that the user can cure or would wonder about, or None."""
    return {Detached: KEPT_DETACHED, TooLarge: KEPT_LARGE, TooSlow: KEPT_SLOW}.get(type(reason))
