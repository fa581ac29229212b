"""Finds the nodes that apply a constant size, bound or count to an axis whose size changes."""

import math
from collections.abc import Callable, Iterator

from graphdef_ir.converter.analysis.shapes.context import RuleContext
from graphdef_ir.converter.analysis.shapes.dims import Dims, known, product, quotient
from graphdef_ir.converter.analysis.shapes.rules.array_slices import Span, strided_spans
from graphdef_ir.converter.errors import Fault
from graphdef_ir.converter.ir.families import (
    POOLS,
    TRANSPOSED_CONVOLUTIONS,
    spatial_axes,
)
from graphdef_ir.converter.ir.node import Node, Value
from graphdef_ir.converter.passes.shapes.size_changes import SizeChanges, Suspect
from graphdef_ir.converter.passes.shapes.size_constants import AXIS_INPUTS, input_name, is_broadcast

Suspects = Iterator[Suspect]
_MAX_STEPS = 4
_RESIZES = (
    *("ResizeBilinear", "ResizeNearestNeighbor", "ResizeBicubic", "ResizeArea"),
    *("QuantizedResizeBilinear", "ScaleAndTranslate"),
)
# Their constants are right for any size that they can run on, or are judged elsewhere.
_ANY_SIZE_INPUTS = AXIS_INPUTS | {"x", "y", "block_shape", "paddings", "crops", "multiples"}
_ANY_SIZE_INPUTS |= {"element_shape", "values", "t", "e", "data"}
_ALWAYS_SIZES = {"size", "shape", "fft_length", "size_splits", "shift", "indices", "box_ind"}


def constant_operands(changes: SizeChanges) -> Suspects:
    # A size that no rule looks for can only be a later input.
    for node in (n for n in changes.nodes if n.op in _RULES or len(n.inputs) > 1):
        is_plain = type(node) is Node and not node.traits.call and node.op != "Reshape"
        ports = node.ports
        is_whole = ports is not None and ports.input_count == len(node.inputs)
        if is_plain and is_whole and any(map(changes.axes, node.inputs)):
            yield from _RULES.get(node.op, _any_op)(changes, node)


def stale_reshapes(changes: SizeChanges) -> Iterator[Node]:
    """Find the Reshapes whose constant sizes include an axis that changes."""
    for node in changes.nodes:
        if node.op == "Reshape" and len(node.inputs) == 2 and changes.axes(node.inputs[0]):
            sizes = changes.fixed(node.inputs[1])
            if any(size not in (None, -1) for size in sizes) and not _absorbs(changes, node, sizes):
                yield node


def _absorbs(changes: SizeChanges, node: Node, sizes: list[int | None]) -> bool:
    """Whether the axes that change all end up in those that are -1 or computed."""
    before, after = changes.old_shape(node.inputs[0]), changes.old_shape(node.output())
    axes = changes.axes(node.inputs[0])
    follows = [
        axis
        for axis in changes.axes(node.output())
        if len(sizes) == len(after) and sizes[axis] in (None, -1)
    ]
    if not before or not follows:
        return False
    first, last = follows[0], follows[-1] + 1
    while first and sizes[first - 1] in (None, -1):
        first -= 1
    while last < len(sizes) and sizes[last] in (None, -1):
        last += 1
    kept = [size for axis, size in enumerate(before) if axis not in axes]
    return (
        quotient(product(before[: axes[0]]), product(after[:first])) is not None
        and quotient(product(before[axes[-1] + 1 :]), product(after[last:])) is not None
        # A 1 divides everything, and the sizes between two open axes were not compared.
        and not any(
            (size == 1 or size in sizes[first:last]) and sizes.count(size) > kept.count(size)
            for size in changes.old_sizes(node.inputs[0])
        )
    )


def reshape_suspect(changes: SizeChanges, node: Node, batch_axis: int | None) -> Suspect:
    """Suspect the shape of a Reshape, and work out the one that its new input needs."""
    before, after = changes.old_shape(node.inputs[0]), changes.old_shape(node.output())
    new = changes.new_shape(node.inputs[0])
    if new is None or not after:
        return Suspect(node, node.inputs[1])
    needed, start = list[int](), 0
    for axis, size in enumerate(after):
        # An axis that is made of whole axes of the input gets their new product.
        ends = range(start + 1, len(before) + 1)
        end = next((e for e in ends if product(before[:e]) == product(after[: axis + 1])), start)
        is_whole = end > start and product(before[start:end]) == size
        options = changes.new_sizes.get(known(size) or 0, set()) - {-1}
        if is_whole and (len(after) <= len(before) or len(options) < 2):
            needed.append(-1 if -1 in new[start:end] else math.prod(new[start:end]))
        elif axis == batch_axis:
            needed.append(-1)
        else:
            # The larger options have the batch merged in.
            needed.append(min(options) if options and size != 1 else known(size) or -1)
        if needed[-1] == -1 and axis != batch_axis and len(options) == 1 and size != 1:
            needed[-1] = min(options)
        start = end
    return Suspect(node, node.inputs[1], needed if needed.count(-1) <= 1 else None)


def _strided_slice(changes: SizeChanges, node: Node) -> Suspects:
    data, begin, end = node.inputs[:3]
    shape, new = changes.old_shape(data), changes.new_shape(data)
    types = [changes.free.type(value) for value in node.inputs]
    try:
        context = RuleContext(node, types, lambda *_: None)
        spans = [s for s in strided_spans(context, len(shape)) or () if s] if shape else []
    except Fault:
        spans = []
    if not spans:
        yield from (Suspect(node, value) for value in (begin, end) if any(changes.fixed(value)))
        return
    starts, stops = ([size or 0 for size in changes.fixed(value)] for value in (begin, end))
    is_suspect = False
    is_known = bool(starts and stops) and not node.attr("new_axis_mask")
    ellipsis = node.attr("ellipsis_mask").bit_length() - 1
    for axis in changes.axes(data):
        span, size = spans[axis], known(shape[axis])
        if _is_relative(span, size):
            continue
        is_suspect = True
        # The bounds after an ellipsis are for the last axes.
        at = axis - len(shape) + len(starts) if 0 <= ellipsis <= axis else axis
        if is_known and new and size and new[axis] != -1 and not span.is_index:
            starts[at], stops[at] = _moved(starts[at], stops[at], size, new[axis])
        elif is_known and size and span.start == size - 1 > 0 and len(data.uses) == 1:
            starts[at], stops[at] = -1, 0
        else:
            is_known = False
    if is_suspect:
        yield from _bounds(changes, node, {begin: starts, end: stops}, is_known)


def _bounds(
    changes: SizeChanges, node: Node, needed_by_input: dict[Value, list[int]], is_known: bool
) -> Suspects:
    """Suspect the bounds that need another value, or all of them if that is not known."""
    moved = [value for value, needed in needed_by_input.items() if needed != changes.fixed(value)]
    for value in moved if is_known and moved else needed_by_input:
        yield Suspect(node, value, needed_by_input[value] if is_known else None)


def _is_relative(span: Span, size: int | None) -> bool:
    """Whether `span` suits any size: it takes the first or last element, or all but a margin."""
    start, stop = (end if isinstance(end, int) else None for end in span[:2])
    if span.is_index:
        return start in (None, -1) or (start == 0 and size != 1)
    if span.step != 1 and (known(span.step) or 1) < 0:
        return start in (None, -1) and stop is None
    if (start or 0) < 0 or (stop is not None and 0 <= stop < 2**31 - 1):
        return False
    # Half of the axis or more, cut from one end, is no margin: it may be `size // 2`.
    margins = [start or 0, -min(stop or 0, 0)]
    return max(margins) <= 1 or min(margins) > 0 or max(margins) < (size or 0) // 2


def _moved(start: int, stop: int, old: int, new: int) -> tuple[int, int]:
    """Move the bounds of a slice to an axis of another size. A centred slice stays centred."""
    if 0 < start < stop < old and abs(old - stop - start) <= 1:
        shift = (new - (stop - start)) // 2 - start
        return start + shift, stop + shift
    like = {old // 2: new // 2, old - 1: new - 1, old: new, 0: 0}
    return like.get(start, start), like.get(stop, stop)


def _slice(changes: SizeChanges, node: Node) -> Suspects:
    data, begin, size = node.inputs
    shape, new = changes.old_shape(data), changes.new_shape(data)
    starts, lengths = (changes.fixed(value) or [None] * len(shape) for value in (begin, size))
    if not shape or not len(shape) == len(starts) == len(lengths):
        yield from _any_op(changes, node)
        return
    needed_by_input = {begin: [n or 0 for n in starts], size: [n or 0 for n in lengths]}
    is_suspect, is_known = False, None not in starts + lengths
    for axis in changes.axes(data):
        start, length, old = starts[axis], lengths[axis], known(shape[axis])
        if length in (None, -1) and _is_relative(Span(start, ..., 1), old):
            continue
        is_suspect = True
        if start is None or length is None or not old or not new:
            is_known = False
        elif new[axis] == -1:
            needed_by_input[size][axis], is_known = -1, is_known and length == old
        else:
            start, stop = _moved(start, old if length == -1 else start + length, old, new[axis])
            needed_by_input[begin][axis], needed_by_input[size][axis] = start, stop - start
    if is_suspect:
        yield from _bounds(changes, node, needed_by_input, is_known)


def _pad(changes: SizeChanges, node: Node) -> Suspects:
    """Find uneven padding, which may fill up to a size. That for a window suits any size."""
    amounts, rank = changes.fixed(node.inputs[1]), len(changes.old_shape(node.inputs[0]))
    axes = changes.axes(node.inputs[0]) if rank else range(len(amounts) // 2)
    pairs = [amounts[2 * axis : 2 * axis + 2] for axis in axes if 2 * axis + 1 < len(amounts)]
    is_uneven = any(abs((before or 0) - (after or 0)) > 1 for before, after in pairs)
    if is_uneven and not any("padding" in reader.attrs for reader in _near_readers(node)):
        yield Suspect(node, node.inputs[1])


def _near_readers(node: Node) -> list[Node]:
    """Return the nodes that read `node`, or do so through a few others."""
    found, level = list[Node](), [node]
    for _ in range(_MAX_STEPS):
        level = [reader for one in level if "padding" not in one.attrs for reader in one.consumers]
        level = [*dict.fromkeys(level)]
        found += level
    return found


def _output_sizes(changes: SizeChanges, node: Node) -> Suspects:
    """Find the constant output size of a resize or of a transposed convolution."""
    is_transposed = node.op in TRANSPOSED_CONVOLUTIONS
    image, given = (node.inputs[2], node.inputs[0]) if is_transposed else node.inputs[:2]
    shape, new = changes.old_shape(image), changes.new_shape(image)
    needed = changes.fixed(given)
    # The axis that the first size is for. A convolution may list all, or just a height and a width.
    offset = 0 if is_transposed and len(needed) != 2 else spatial_axes(node, 4).start
    # A transposed convolution follows the batch by itself.
    axes = [a for a in changes.axes(image) if a and 0 <= a - offset < len(needed)]
    axes = [axis for axis in axes if needed[axis - offset] is not None]
    is_known = bool(shape)
    for axis in axes:
        size, old = needed[axis - offset] or 0, known(shape[axis])
        if not old or not new or new[axis] == -1:
            is_known = False
        elif is_transposed:
            needed[axis - offset] = size + (new[axis] - old) * node.attr("strides")[axis]
        elif size % old == 0 or old % size == 0:
            needed[axis - offset] = size * new[axis] // old
    if offset == 0 and new and needed and needed[0] and new[0] != -1:
        needed[0] = new[0]
    if axes or (not shape and any(needed)):
        yield Suspect(node, given, [size or -1 for size in needed] if is_known else None)


def _gather(changes: SizeChanges, node: Node) -> Suspects:
    """Find constant indices into an axis that changes. The first of several suits any size."""
    data, indices = node.inputs[:2]
    shape, axis = changes.old_shape(data), changes.gather_axis(node)
    is_first = changes.fixed(indices) == [0] and shape and shape[axis] != 1
    is_hit = axis in changes.axes(data) if shape else changes.axes(data)
    if is_hit and not is_first and changes.is_constant(indices):
        yield Suspect(node, indices)


def _changed_sizes(changes: SizeChanges, data: Value, axes: Value) -> Dims:
    """Return the traced size of each of `axes` that changes in `data`."""
    shape = changes.old_shape(data)
    listed = [axis % len(shape) for axis in changes.fixed(axes) if axis is not None and shape]
    return tuple(shape[axis] for axis in listed if axis in changes.axes(data))


def _split(changes: SizeChanges, node: Node) -> Suspects:
    """Find a split into pieces of size 1, whose number was the size of the axis."""
    if node.attr("num_split") in _changed_sizes(changes, node.inputs[1], node.inputs[0]):
        yield Suspect(node, None)


def _sizes_along_axis(changes: SizeChanges, node: Node) -> Suspects:
    data, sizes, axes = node.inputs
    is_hit = _changed_sizes(changes, data, axes) or not changes.old_shape(data)
    if is_hit and any(size not in (None, -1) for size in changes.fixed(sizes)):
        yield Suspect(node, sizes)


def _pool(changes: SizeChanges, node: Node) -> Suspects:
    """Find a global pool: a window over a whole axis, and larger than the usual 2."""
    shape, window = changes.old_shape(node.inputs[0]), node.attr("ksize") or ()
    axes = changes.axes(node.inputs[0]) if len(shape) == len(window) else ()
    is_global = any(shape[axis] == window[axis] > 2 for axis in axes)
    if is_global and node.attr("padding") == "VALID":
        yield Suspect(node, None)


def _reduction(changes: SizeChanges, node: Node) -> Suspects:
    """Find the count that turns a Sum into a mean, or that takes the index of an ArgMax apart."""
    data = node.inputs[0]
    shape, new = changes.old_shape(data), changes.new_shape(data)
    axes = [a % len(shape) for a in changes.fixed(node.inputs[1]) if a is not None and shape]
    if set(axes).isdisjoint(changes.axes(data)):
        return
    counts = {size: -1 for size in changes.new_sizes if size > 1} if node.op != "Sum" else {}
    for group in (axes, *([axis] for axis in axes if axis in changes.axes(data))):
        if old := known(product(shape[axis] for axis in group)):
            sizes = [new[axis] for axis in group] if new else [-1]
            counts[old] = -1 if -1 in sizes else math.prod(sizes)
    for reader in _near_readers(node):
        for value in reader.inputs if is_broadcast(reader) else ():
            number = changes.free.constant(value)
            if number is None or number.size != 1 or number.dtype.kind not in "iuf":
                continue
            if number == changes.old.constant(value) and _is_count(reader, number.item(), counts):
                needed = counts.get(number.item(), -1)
                yield Suspect(reader, value, None if needed == -1 else [needed])


def _is_count(reader: Node, number: float, counts: dict[int, int]) -> bool:
    if reader.op == "Mul":
        return any(count > 1 and math.isclose(number * count, 1, rel_tol=1e-4) for count in counts)
    is_division = "Div" in reader.op or "Mod" in reader.op
    return is_division and any(number in (count, count - 1) for count in counts)


def _broadcast_to(changes: SizeChanges, node: Node) -> Suspects:
    data, target = node.inputs
    rank, sizes = len(changes.old_shape(data)), changes.fixed(target)
    if any(sizes[a - rank] is not None for a in changes.axes(data) if 0 < rank - a <= len(sizes)):
        yield Suspect(node, target)


def _any_op(changes: SizeChanges, node: Node) -> Suspects:
    """Suspect an integer constant that is a size by its name, or equals a size that changes."""
    olds = {size for value in node.inputs for size in changes.old_sizes(value)}
    for index, value in enumerate(node.inputs[1:], 1):
        name = input_name(node, index)
        if name in _ANY_SIZE_INPUTS or value.dtype not in ("int32", "int64"):
            continue
        is_size = name in _ALWAYS_SIZES and _concerns_changed_axis(changes, node, name, value)
        if (is_size or (olds - {1}) & {*changes.fixed(value)}) and changes.is_constant(value):
            yield Suspect(node, value)


def failing_lists(changes: SizeChanges) -> Suspects:
    """Find the tensor lists that can no longer run, since their items have an old size."""
    for node in (fault.node for fault in changes.new_faults):
        for index, value in enumerate(node.inputs):
            olds = changes.new_sizes.keys() - {1}
            if input_name(node, index) == "element_shape" and olds & {*changes.fixed(value)}:
                yield Suspect(node, value)


def _concerns_changed_axis(changes: SizeChanges, node: Node, name: str, value: Value) -> bool:
    """Whether the size input `value` concerns an axis that changes."""
    data = node.inputs[2 if node.op.startswith("TensorArrayScatter") else 0]
    shape: Dims = changes.old_shape(data)
    axes, given = changes.axes(data), changes.old_shape(value)
    if not shape or not axes:
        return bool(axes) or name == "shape"
    if name == "fft_length":
        return axes[-1] >= len(shape) - len(changes.fixed(value))
    if name == "indices" and given and ("Nd" in node.op or node.op.startswith("TensorScatter")):
        return axes[0] < (known(given[-1]) or len(shape))
    return axes[0] == 0 or name not in ("indices", "box_ind")


_RULES: dict[str, Callable[[SizeChanges, Node], Suspects]] = {
    "StridedSlice": _strided_slice,
    "Slice": _slice,
    "BroadcastTo": _broadcast_to,
    "Split": _split,
    **dict.fromkeys(("SplitV", "Roll"), _sizes_along_axis),
    **dict.fromkeys(("Gather", "GatherV2"), _gather),
    **dict.fromkeys(("Pad", "PadV2", "MirrorPad"), _pad),
    **dict.fromkeys(POOLS, _pool),
    **dict.fromkeys(("Sum", "ArgMax", "ArgMin"), _reduction),
    **dict.fromkeys((*TRANSPOSED_CONVOLUTIONS, *_RESIZES), _output_sizes),
}
