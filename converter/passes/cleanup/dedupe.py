"""The edits `dedupe_constants` and `dedupe_nodes`: merge nodes that give equal outputs."""

from collections import Counter
from collections.abc import Callable, Hashable

from graphdef_ir.converter.analysis.effects import Effect, Effects, written_in_place
from graphdef_ir.converter.findings import quote
from graphdef_ir.converter.ir.attrs import Attrs
from graphdef_ir.converter.ir.graph import Function, Graph
from graphdef_ir.converter.ir.node import Node
from graphdef_ir.converter.ir.order import topological_order
from graphdef_ir.converter.ir.shapes import OUTPUT_SHAPES
from graphdef_ir.converter.ir.values import dtypes
from graphdef_ir.converter.ir.values.canonical import canonical_key
from graphdef_ir.converter.rewrite.rewriter import Rewriter
from graphdef_ir.schemas.edits import DedupeConstants
from graphdef_ir.schemas.simplifying import DedupeNodes
from graphdef_ir.schemas.values import AttrValue

# A constant's tensor already holds its dtype and shape.
_DERIVED_ATTRS = ("dtype", OUTPUT_SHAPES)
_COMPARED_BYTES = 64


def dedupe_constants(rewriter: Rewriter, _: DedupeConstants) -> None:
    _dedupe(rewriter, lambda node: node.traits.constant)


def dedupe_nodes(rewriter: Rewriter, _: DedupeNodes) -> None:
    effects = Effects(rewriter.module)

    def is_pure(node: Node) -> bool:
        if not (node.traits.pure or node.traits.call) or effects.of(node) is not Effect.NONE:
            return False
        # What it reads of a ref variable depends on when it runs.
        return not any(dtypes.is_ref(value.dtype or "") for value in node.inputs)

    _dedupe(rewriter, is_pure)


def _dedupe(rewriter: Rewriter, is_chosen: Callable[[Node], bool]) -> None:
    """Keep the first of each set of equal nodes. `is_chosen` must choose only pure nodes."""
    written, keys = written_in_place(rewriter.module), _Keys()
    for graph in rewriter.module.graphs:
        firsts: dict[Hashable, Node] = {}
        # A node's inputs are merged before it is looked at. Of constants, the first listed stays.
        sources = [node for node in graph.nodes if not (node.inputs or node.control_inputs)]
        order, unique = graph.module.analysis(topological_order, graph), _unique_weights(graph)
        for node in dict.fromkeys([*sources, *order.members]):
            if type(node) is not Node or node in unique or not is_chosen(node):
                continue
            # One that must stay may be fed, as a saver's file name is, so it stands for no other.
            if node in written or _must_stay(node):
                continue
            if (first := firsts.setdefault(keys.of(node), node)) is not node:
                noun = "constant" if node.traits.constant else "node"
                rewriter.note(f"Replaced by the equal {noun} {quote(first.id)}.", node)
                _replace(node, first)


def _unique_weights(graph: Graph) -> set[Node]:
    """Return the constants whose first bytes tell them from all others, so they need no hash."""
    starts: dict[Node, tuple[tuple[int, ...], bytes | None]] = {}
    for node in graph.nodes:
        if node.traits.constant and (tensor := node.output().constant):
            data = tensor.record.data if tensor.record.detached is None else None
            starts[node] = tuple(tensor.record.shape), data and data[:_COMPARED_BYTES]
    counts = Counter(starts.values())
    # A tensor in another form may hold the same elements as any of its shape.
    return {n for n, key in starts.items() if counts[key] == 1 and (key[0], None) not in counts}


def _must_stay(node: Node) -> bool:
    is_output = not (isinstance(node.graph, Function) or node.is_read)
    return is_output or node.is_anchored or node.metadata is not None or not node.has_plain_edges


def _replace(node: Node, first: Node) -> None:
    # TensorFlow trusts a record, so a stale one must not reach more readers.
    recorded = first.attrs.get(OUTPUT_SHAPES)
    if recorded and recorded != node.attrs.get(OUTPUT_SHAPES) and not node.traits.constant:
        first.update_attrs({OUTPUT_SHAPES: None})
    node.graph.replace({node: first})


class _Keys:
    def __init__(self) -> None:
        # Each holds the attrs too, so that no other object can get that id.
        self._of_attrs: dict[tuple[str, int], tuple[Attrs, Hashable]] = {}
        self._of_values: dict[int, Hashable] = {}

    def of(self, node: Node) -> Hashable:
        """Return a key that equal nodes share. Control inputs count: they set loop and branch."""
        # A complex product is rounded differently with its factors swapped.
        commutes = node.traits.commutative and "complex" not in (node.output_type(0) or "")
        inputs = frozenset(node.inputs) if commutes else tuple(node.inputs)
        edges = frozenset(node.control_inputs), frozenset(node.colocations)
        return node.op, node.device, inputs, edges, self._attrs(node)

    def _attrs(self, node: Node) -> Hashable:
        if (key := (node.op, id(node.attrs))) not in self._of_attrs:
            attrs = {**node.graph.module.defaults(node.op), **node.attrs}
            ignored = _DERIVED_ATTRS if node.traits.constant else (OUTPUT_SHAPES,)
            stated = [(k, self._value(attrs[k])) for k in sorted(attrs) if k not in ignored]
            self._of_attrs[key] = node.attrs, tuple(stated)
        return self._of_attrs[key][1]

    def _value(self, value: AttrValue) -> Hashable:
        if id(value) not in self._of_values:
            self._of_values[id(value)] = canonical_key(value)
        return self._of_values[id(value)]
