"""The edits `dedupe_constants` and `dedupe_nodes`: merge nodes that give equal outputs."""

from collections.abc import Callable, Hashable

from graphdef_ir.converter.analysis.effects import Effect, Effects, written_in_place
from graphdef_ir.converter.findings import quote
from graphdef_ir.converter.ir.attrs import Attrs
from graphdef_ir.converter.ir.graph import Function
from graphdef_ir.converter.ir.node import Node
from graphdef_ir.converter.ir.order import topological_order
from graphdef_ir.converter.ir.shapes import OUTPUT_SHAPES
from graphdef_ir.converter.ir.values import dtypes
from graphdef_ir.converter.ir.values.canonical import canonical_key
from graphdef_ir.converter.rewrite.rewriter import Rewriter
from graphdef_ir.schemas.edits import DedupeConstants
from graphdef_ir.schemas.simplifying import DedupeNodes

# A constant's tensor already holds its dtype and shape.
_DERIVED_ATTRS = ("dtype", OUTPUT_SHAPES)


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
        for node in dict.fromkeys([*sources, *topological_order(graph).members]):
            # One that must stay may be fed, as a saver's file name is, so it stands for no other.
            if type(node) is not Node or not is_chosen(node) or node in written or _must_stay(node):
                continue
            if (first := firsts.setdefault(keys.of(node), node)) is not node:
                noun = "constant" if node.traits.constant else "node"
                rewriter.note(f"Replaced by the equal {noun} {quote(first.id)}.", node)
                _replace(node, first)


def _must_stay(node: Node) -> bool:
    is_output = not (isinstance(node.graph, Function) or node.consumers)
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
            stated = ((k, canonical_key(attrs[k])) for k in sorted(attrs) if k not in ignored)
            self._of_attrs[key] = node.attrs, tuple(stated)
        return self._of_attrs[key][1]
