"""Makes Reshapes, transposed convolutions, additions and recurrent layers follow a new batch size.

What takes the place of a constant gives the same numbers for the old size.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from typing import NamedTuple

from graphdef_ir.converter.analysis.identities import is_loop_invariant
from graphdef_ir.converter.analysis.shapes.dims import Dim, Dims, multiply, product, quotient
from graphdef_ir.converter.analysis.shapes.inference import Shapes
from graphdef_ir.converter.analysis.shapes.types import Type
from graphdef_ir.converter.ir.calls import CallGraph, call_site
from graphdef_ir.converter.ir.families import TRANSPOSED_CONVOLUTIONS, is_channels_first
from graphdef_ir.converter.ir.node import Node, Value
from graphdef_ir.converter.passes.shapes.size_changes import differ
from graphdef_ir.converter.passes.shapes.size_constants import (
    constants_behind,
    replace_input,
    replacing,
    small_integers,
    uniform_element,
)
from graphdef_ir.converter.rewrite.dead_code import erase_unused
from graphdef_ir.converter.rewrite.rewriter import Rewriter
from graphdef_ir.schemas.values import AttrValue, Tensor

# The input that holds the shape of an element.
_ELEMENT_SHAPES = {
    "TensorListFromTensor": 1,
    "TensorListReserve": 0,
    "TensorListGetItem": 2,
    "TensorListStack": 1,
}


class _Layout(NamedTuple):
    """Where the batch lies in an axis, which a Reshape may have merged from several."""

    outer: Dim
    """The product of the sizes that were merged in before the batch."""
    batch: int


class BatchPlan:
    """Finds the nodes that can follow the batch, during a run of inference with an open batch."""

    def __init__(self, old: Shapes, batches: Iterable[int]) -> None:
        self._old = old
        self._layouts: dict[Dim, set[_Layout | None]] = defaultdict(set)
        """By the traced size of an axis. None stands for a layout that is not known."""
        for batch in batches:
            self._layouts[batch].add(_Layout(1, batch))
        self.reshapes: dict[Node, list[int]] = {}
        """The shape that each Reshape gets, with -1 for the axis that holds the batch."""
        self.axes: dict[Node, int] = {}
        """The axis of each Reshape's output that holds the batch, where that is clear."""
        self.convolutions: dict[Node, None] = {}
        self.unclear: dict[Node, None] = {}
        """The Reshapes that take the batch, and for which no axis is sure to hold it."""

    def discover(self, node: Node, types: list[Type]) -> list[Type]:
        """Add `node` to the plan if it takes the batch. Use this as the `adjust` of `Shapes`."""
        if node.op == "Reshape" and len(types) == 2:
            self._plan_reshape(node, types)
        elif node.op in TRANSPOSED_CONVOLUTIONS and len(types) == 3:
            # The sizes may also be just a height and a width, which hold no batch.
            sizes = self._fixed_sizes(node.inputs[0], types[0])
            if sizes and len(sizes) > 2 and self._changed(node.inputs[2], types[2])[:1] == [0]:
                self.convolutions[node] = None
        return self.adjust(node, types)

    def skip_reassigned(self, reassigned: Collection[Node], calls: CallGraph) -> None:
        """Take the Reshapes out of the plan whose shapes the user has set."""
        for node in [*self.reshapes] if reassigned else ():
            if any(one in reassigned for one in constants_behind(node.inputs[1], calls)):
                del self.reshapes[node]
                self.unclear[node] = None

    def adjust(self, node: Node, types: list[Type]) -> list[Type]:
        """Return the types that the inputs of `node` will have once the plan is applied."""
        if sizes := self.reshapes.get(node):
            return [types[0], Type((len(sizes),), tuple(sizes))]
        if node in self.convolutions and types[0].elements and types[2].shape:
            elements = (types[2].shape[0], *types[0].elements[1:])
            return [types[0]._replace(elements=elements), *types[1:]]
        return types

    def apply(self, rewriter: Rewriter, new: Shapes) -> None:
        replaced = [node.inputs[0].producer for node in self.convolutions]
        for node, sizes in self.reshapes.items():
            was = list(self._old.type(node.inputs[1]).elements or ())
            replaced.append(replace_input(node, 1, sizes))
            rewriter.note(f"Reshapes to {sizes} in place of {was}, so it follows the batch.", node)
        for node in self.convolutions:
            if (given := new.constant(node.inputs[0])) is not None:
                _free_convolution(rewriter, node, given.tolist())
        erase_unused(replaced)

    def _changed(self, value: Value, type: Type) -> list[int]:
        old = self._old.type(value).shape
        if old is None or type.shape is None or len(old) != len(type.shape):
            return []
        return [axis for axis, size in enumerate(old) if differ(size, type.shape[axis])]

    def _fixed_sizes(self, value: Value, type: Type) -> list[int] | None:
        """Return the elements of `value`, if they are numbers that the batch does not change."""
        sizes = [size for size in type.elements or () if isinstance(size, int)]
        return sizes if tuple(sizes) == self._old.type(value).elements else None

    def _plan_reshape(self, node: Node, types: list[Type]) -> None:
        axes = self._changed(node.inputs[0], types[0])
        if not axes:
            return
        before, after = (self._old.type(v).shape or () for v in (node.inputs[0], node.output()))
        was, now = (type.elements or () for type in (self._old.type(node.inputs[1]), types[1]))
        layouts = self._layouts.get(before[axes[0]], {None})
        layout = next(iter(layouts)) if len(axes) == len(layouts) == 1 else None
        place = layout and _place_of_batch(before[: axes[0]], layout, after, was)
        if place:
            self.axes[node] = place[0]
            self._layouts[after[place[0]]].add(place[1])
        is_computed = len(was) != len(now) or any(
            isinstance(one, int) and one != other for one, other in zip(was, now, strict=True)
        )
        if is_computed or not was or (place and not _is_size(was[place[0]])):
            return
        sizes = [size for size in after if isinstance(size, int)]
        if place and len(sizes) == len(after) and self._fixed_sizes(node.inputs[1], types[1]):
            sizes[place[0]] = -1
            self.reshapes[node] = sizes
        else:
            self.unclear[node] = None


def _is_size(element: object) -> bool:
    return isinstance(element, int) and element != -1


def _place_of_batch(
    leading: Dims, layout: _Layout, shape: Dims, written: tuple[object, ...]
) -> tuple[int, _Layout] | None:
    """Return the axis of a Reshape's output `shape` that holds the batch, if only one can.

    `leading` are the sizes of the input's axes before the one that holds the batch.
    """
    outer = multiply(product(leading), layout.outer)
    fitting: dict[int, _Layout] = {}
    for axis, size in enumerate(shape):
        within = quotient(outer, product(shape[:axis]))
        if quotient(size, multiply(within, layout.batch)) is not None:
            fitting[axis] = _Layout(within, layout.batch)
    # A batch of 1 fits on either side of a boundary. An axis of just its size is meant for it.
    exact = [axis for axis in fitting if shape[axis] == layout.batch]
    opened = [axis for axis in fitting if axis < len(written) and not _is_size(written[axis])]
    chosen = [axis for axis in exact if axis in opened] or exact or opened
    if chosen or len(fitting) == 1:
        axis = (chosen or [*fitting])[0]
        return axis, fitting[axis]
    return None


def _free_convolution(rewriter: Rewriter, node: Node, sizes: list[int]) -> None:
    """Make a transposed convolution take the batch size of its output from its input."""
    given, _, image = node.inputs
    b = replacing(node, given)
    shape = b.Shape(image, out_type=given.dtype or "int32")
    node.set_input(0, b.Pack(b.StridedSlice(shape, [0], [1], [1], shrink_axis_mask=1), *sizes[1:]))
    rewriter.note(f"Takes the first size of {sizes} from its input, so it follows the batch.", node)


def free_additions(rewriter: Rewriter, nodes: Collection[Node], old: Shapes) -> None:
    """Turn `BiasAdd(x, Squeeze(y))` back into `x + y`, where `y` is among the outputs of `nodes`.

    Keras writes an addition in that way if all sizes of `y` but the channels are 1.
    """
    for node in [n for n in nodes if n.op == "BiasAdd" and len(n.inputs) == 2]:
        squeeze = node.inputs[1].producer
        if squeeze.op != "Squeeze" or squeeze not in nodes or len(squeeze.inputs) != 1:
            continue
        x, y = node.inputs[0], squeeze.inputs[0]
        shape, bias, target = map(old.shape, (y, squeeze.output(), x))
        if "unknown" in (shape, target) or len(shape) > len(target) or squeeze.control_inputs:
            continue
        # Counted from the end, as broadcasting aligns the axes.
        axis = 1 - len(target) if is_channels_first(node) else -1
        if -axis <= len(shape) and [shape[axis]] == bias:
            kept = {key: value for key, value in node.attrs.items() if key != "data_format"}
            node.become("AddV2", [x, y], kept)
            erase_unused([squeeze])
            rewriter.note("Is now an AddV2, whose second operand may have any size.", node)


def free_recurrences(
    rewriter: Rewriter,
    nodes: Iterable[Node],
    old: Shapes,
    batches: Collection[int],
    infer_open: Callable[[], Shapes],
) -> None:
    """Open the batch size of each While that steps through a tensor of [steps, batch, ...]."""
    states: dict[tuple[Node, int], Value] = {}
    for loop in nodes:
        site = call_site(loop)
        if site is None or site.kind != "while":
            continue
        before = [value.producer for value in loop.inputs]
        sequences = [n.inputs[0] for n in before if n.op == "TensorListFromTensor" and n.inputs]
        rows = {n for one in sequences for n in (old.type(one).shape or ())[1:2] if n in batches}
        around = [*before, *site.callees[1].nodes, *loop.consumers]
        if sum(_free_list(node, rows) for node in around):
            rewriter.note("Its lists take any batch size.", loop)
        for index, value in enumerate(loop.inputs):
            is_state = not is_loop_invariant(site.callees[1], index)
            if is_state and (row := _one_row(old, value, rows - {1})):
                states[loop, index] = value
                replace_input(loop, index, row)
    # One row is enough for a first state that the loop's arithmetic broadcasts to the batch.
    shapes = infer_open() if states else old
    for (loop, index), value in states.items():
        row_node = loop.inputs[index].producer
        if shapes.shape(loop.output(index))[:1] == [-1]:
            rewriter.note("Its first state is one row, for any batch size.", loop)
        else:
            loop.set_input(index, value)
        erase_unused([value.producer, row_node])


def _one_row(old: Shapes, state: Value, batches: Collection[Dim]) -> Tensor | None:
    """Return the first row of a state that is one number throughout."""
    shape, node = old.shape(state), state.producer
    if shape == "unknown" or len(shape) < 2 or shape[0] not in batches or -1 in shape:
        return None
    fill = uniform_element(node.inputs[1] if node.op == "Fill" else state)
    is_number = isinstance(fill, int | float)
    return Tensor(dtype=state.dtype or "", shape=[1, *shape[1:]], fill=fill) if is_number else None


def _free_list(node: Node, batches: Collection[Dim]) -> bool:
    index = _ELEMENT_SHAPES.get(node.op, len(node.inputs))
    sizes = small_integers(node.inputs[index]) if index < len(node.inputs) else None
    if not sizes or sizes[0] not in batches:
        return False
    given, opened = node.inputs[index], [-1, *sizes[1:]]
    if given.constant and len(given.uses) == 1:
        # It keeps its id, by which a refusal may name it.
        tensor = Tensor(dtype=given.dtype or "", shape=[len(sizes)], values=[*opened])
        given.producer.update_attrs({"value": AttrValue(tensor=tensor)})
    else:
        erase_unused([replace_input(node, index, opened)])
    return True
