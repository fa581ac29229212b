"""Tracks which tensors of a graph also exist in the new layout, and rewrites one node to use it."""

from collections.abc import Collection, Sequence

from graphdef_ir.converter.analysis.evaluation.constants import Evaluator
from graphdef_ir.converter.analysis.evaluation.kernel import Unsure, axis_in, integers, require
from graphdef_ir.converter.analysis.shapes.dims import Dims
from graphdef_ir.converter.analysis.shapes.inference import Shapes
from graphdef_ir.converter.ir.node import Node, Value
from graphdef_ir.converter.ir.shapes import OUTPUT_SHAPES
from graphdef_ir.converter.ir.values.elements import Array
from graphdef_ir.converter.rewrite.builder import Builder, v1_guards
from graphdef_ir.schemas.values import AttrValue

Perm = list[int]


def channels_first_perm(rank: int) -> Perm:
    """Return the permutation from NHWC to NCHW, for any number of spatial axes."""
    return [0, rank - 1, *range(1, rank - 1)] if rank > 2 else [*range(rank)]


def inverse(perm: Sequence[int]) -> Perm:
    return sorted(range(len(perm)), key=perm.__getitem__)


class Layout:
    """The state of one graph. Every tensor keeps its value and its shape until the pass ends."""

    def __init__(
        self,
        shapes: Shapes,
        evaluator: Evaluator,
        to_first: bool,
        leading: Collection[Node],
        arriving: Collection[Value],
    ) -> None:
        self.shapes, self.evaluator, self.to_first = shapes, evaluator, to_first
        self.leading = leading
        """The nodes from which a Transpose can sink down to a convolution, a pool or the like."""
        self.arriving = arriving
        """The inputs whose Transpose into the new layout costs nothing."""
        self.moved: dict[Value, Value] = {}
        """The tensors that are computed in the new layout, each with that form of it."""
        self.transposed: dict[tuple[Value, str], Value] = {}
        """The Transposes into the new layout, by what they read and their device."""
        self.copies: dict[Node, Node] = {}
        """Each rewritten node, which is now an Identity, and the node that does its work."""

    def perm(self, rank: int) -> Perm:
        """Return the permutation from the old layout to the new one."""
        first = channels_first_perm(rank)
        return first if self.to_first else inverse(first)

    def channel_axis(self, rank: int) -> int:
        """Return where the old layout has its channels."""
        return rank - 1 if self.to_first else 1

    def dims(self, value: Value) -> Dims:
        shape = self.shapes.type(value).shape
        if shape is None:
            raise Unsure
        return shape

    def array(self, value: Value) -> Array | None:
        """Return the elements of a stored constant."""
        try:
            return self.evaluator.array(value) if self.evaluator.constants.tensor(value) else None
        except Unsure:
            return None

    def is_private(self, *nodes: Node) -> bool:
        """Whether no caller feeds these nodes, and no op overwrites their outputs."""
        return all(map(self.evaluator.constants.is_never_fed_or_overwritten, nodes))

    def before_transpose(self, value: Value) -> Value | None:
        """Return the input of the graph's own Transpose, if it leads out of the new layout."""
        node = value.producer
        if node.op != "Transpose" or len(node.inputs) != 2 or node.control_inputs:
            return None
        source, order = node.inputs
        perm = None if order.producer.control_inputs else self.array(order)
        if perm is None or perm.size < 3 or not self.is_private(node, source.producer):
            return None
        return source if perm.tolist() == inverse(self.perm(perm.size)) else None


class Move:
    """Rewrites one node. A method raises `Unsure` where the node must keep its layout."""

    def __init__(self, layout: Layout, node: Node) -> None:
        self.layout, self.node, self.b = layout, node, Builder(node)
        self.is_leading = node in layout.leading

    def source(self, value: Value) -> Value | None:
        """Return `value` in the new layout, if that takes no Transpose."""
        layout = self.layout
        # A Shape or a Transpose absorbs the Transpose before it, wherever it lies.
        if value in layout.moved or not (self.is_leading or self.node.op in ("Shape", "Transpose")):
            return layout.moved.get(value)
        if value in layout.arriving:
            return self.b.Transpose(value, layout.perm(len(layout.dims(value))))
        return layout.before_transpose(value)

    def moved(self, value: Value) -> tuple[Value, int]:
        """Return `value` in the new layout, and its rank, provided that takes no Transpose."""
        source = self.source(value)
        if source is None:
            raise Unsure
        return source, len(self.layout.dims(value))

    def image(self, value: Value, rank: int) -> Value:
        """Return `value` in the new layout. One of a lower rank is first broadcast to `rank`."""
        layout, node, perm = self.layout, self.node, self.layout.perm(rank)
        shape = layout.shapes.type(value).shape
        missing = 0 if shape is None else rank - len(shape)
        if not missing and (source := self.source(value)):
            return source
        if (array := self.array(value)) is not None:
            array = array.reshape((1,) * missing + array.shape).transpose(perm)
            return self.b.const(array, value.dtype)
        key = value, node.device
        can_share = not (missing or node.control_inputs)
        if can_share and key in layout.transposed:
            return layout.transposed[key]
        # Another Transpose pays only if it saves one before a later convolution.
        require(self.is_leading or missing)
        b = Builder(node, after=v1_guards(node, [value]))
        for _ in range(missing):
            value = b.ExpandDims(value, 0)
        result = b.Transpose(value, perm)
        if can_share:
            layout.transposed[key] = result
        return result

    def array(self, value: Value) -> Array | None:
        """Return the elements of a constant that is about to be replaced."""
        array = self.layout.array(value)
        if array is not None:
            self.node.add_control_inputs(value.producer.control_inputs)
        return array

    def integers(self, value: Value) -> list[int]:
        array = self.array(value)
        if array is None:
            raise Unsure
        return integers(array, 0, 1)

    def axes(self, value: Value, rank: int) -> list[int]:
        """Return the axes that a constant names, as they are numbered in the new layout."""
        return [self.layout.perm(rank).index(axis_in(a, rank)) for a in self.integers(value)]

    def reordered(self, value: Value, perm: Perm) -> Value:
        """Reorder a tensor that has one row for each axis, such as sizes or paddings."""
        require(self.layout.dims(value)[:1] == (len(perm),))
        if (array := self.array(value)) is not None:
            return self.b.const(array[perm], value.dtype)
        pack = value.producer
        is_plain = not (pack.control_inputs or pack.attr("axis")) and self.layout.is_private(pack)
        if pack.op == "Pack" and is_plain:
            return self.b.Pack(*(pack.inputs[axis] for axis in perm))
        return self.b.GatherV2(value, perm, 0)

    def copy(self, *inputs: Value, **changes: AttrValue) -> Node:
        """Add a node like this one, with other inputs and some other attrs."""
        node = self.node
        attrs = node.attrs.updated({OUTPUT_SHAPES: None, **changes})
        copy = node.graph.add(node.op, inputs, attrs, id=f"{node.id}/{node.op}", before=node)
        copy.copy_fields(node)
        copy.full_type = None
        copy.add_control_inputs(node.control_inputs)
        return copy

    def finish(self, copy: Node, rank: int, count: int = 1) -> None:
        """Let `copy` do the work. Its first `count` outputs are images in the new layout."""
        self.finish_with(copy, [inverse(self.layout.perm(rank))] * count)

    def finish_with(self, copy: Node, perms: Sequence[Perm]) -> None:
        """Let `copy` do the work. `perms` take its first outputs back to the old layout."""
        layout, outputs = self.layout, copy.outputs
        for port, perm in enumerate(perms):
            if perm == sorted(perm):
                continue
            if perm == inverse(layout.perm(len(perm))) and layout.is_private(self.node):
                layout.moved[self.node.output(port)] = outputs[port]
            outputs[port] = self.b.Transpose(outputs[port], perm)
        self.become_identity(outputs, copy)

    def become_identity(self, outputs: list[Value], worker: Node) -> None:
        """The pass removes the Identity at its end, unless the node is an output."""
        node = self.node
        # Reading the spare outputs of a batch norm would keep a target from writing it.
        read = [value.port for value in node.outputs if value.uses]
        if spare := range(max(read) + 1, len(outputs)) if read else ():
            node.remove_outputs(spare)
            outputs = outputs[: spare[0]]
        kept = {k: v for k, v in node.attrs.items() if k == OUTPUT_SHAPES and not spare}
        node.become("IdentityN" if outputs[1:] else "Identity", outputs, kept)
        node.remove_control_inputs(node.control_inputs)
        self.layout.copies[node] = worker
