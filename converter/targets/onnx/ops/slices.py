"""Ops that slice, join, split, pad and reverse tensors."""

from graphdef_ir.converter.targets.onnx.builder import Operand
from graphdef_ir.converter.targets.onnx.graph import Tensor
from graphdef_ir.converter.targets.onnx.indices import (
    BEFORE_START,
    END,
    filled,
    iota,
    item,
    length_of,
    one_int,
    size,
)
from graphdef_ir.converter.targets.onnx.lowering import NodeBuilder, lowers


@lowers("StridedSlice")
def strided_slice(b: NodeBuilder, x: Tensor, begin: Tensor, end: Tensor, strides: Tensor) -> Tensor:
    """Slices the ranges, gathers the single indices, and then adds the new axes."""
    entries = range(length_of(strides if strides.array is not None else begin, "begin"))

    def marked(mask: str) -> set[int]:
        return {at for at in entries if b.node.attr(f"{mask}_mask") >> at & 1}

    ellipsis = min(marked("ellipsis"), default=len(entries))
    added = marked("new_axis") - {ellipsis}
    single = marked("shrink_axis") - added - {ellipsis}

    def axes(without: set[int]) -> dict[int, int]:
        """The axis of each entry. Those after the ellipsis count from the end."""
        kept = [at for at in entries if at not in without]
        return {at: i - len(kept) * (at > ellipsis) for i, at in enumerate(kept) if at != ellipsis}

    ranges, from_start, to_end = [], marked("begin"), marked("end")
    for at, axis in axes(added).items():
        step = item(b, strides, at)
        if at not in single and not (at in from_start & to_end and step.array == 1):
            start = None if at in from_start else item(b, begin, at)
            stop = None if at in to_end else item(b, end, at)
            ranges.append(_range(b, x, start, stop, axis, step))
    if ranges:
        x = b.Slice(x, *(b.vector(*column) for column in zip(*ranges, strict=True)))
    # The innermost go first, so that the axes of the others stay as they are.
    for at, axis in sorted(axes(added).items(), key=lambda entry: -abs(entry[1])):
        if at in single:
            x = b.Gather(x, item(b, begin, at), axis=axis)
    return b.Unsqueeze(x, [axes(single)[at] for at in sorted(added)]) if added else x


def _range(
    b: NodeBuilder, x: Tensor, start: Tensor | None, end: Tensor | None, axis: int, step: Tensor
) -> tuple[Operand, ...]:
    """The start, end, axis and step of a Slice. None is a bound that is left open."""
    if x.shape and x.shape[axis] == 0:  # onnx 1.17 infers a wrong size for it reversed.
        return 0, END, axis, 1
    if step.array is not None and step.array > 0:
        return start or 0, end or END, axis, step
    if step.array is not None and not start and not end:
        return -1, BEFORE_START, axis, step
    count, is_back = size(b, x, axis), b.Less(step, 0)
    # ONNX Runtime reads the largest integer as an open end, even when it goes backwards.
    end = b.Min(end, count) if end else b.Where(is_back, BEFORE_START, count)
    if start:  # Backwards from before the first element, ONNX still takes that element.
        end = b.Where(b.And(is_back, b.Less(start, b.Neg(count))), 0, end)
    return start or b.Where(is_back, -1, 0), end, axis, step


@lowers("Slice")
def slice_(b: NodeBuilder, x: Tensor, begin: Tensor, sizes: Tensor) -> Tensor:
    if begin.shape == (0,):
        return x
    begin, sizes = b.vector(begin), b.vector(sizes)
    if begin.array is None or sizes.array is None:
        return b.Slice(x, begin, b.Where(b.Less(sizes, 0), END, b.Add(begin, sizes)))
    pairs = zip(begin.array, sizes.array, strict=True)
    return b.Slice(x, begin, [END if count < 0 else start + count for start, count in pairs])


@lowers("ConcatV2")
def concat(b: NodeBuilder, *inputs: Tensor) -> Tensor:
    return b.Concat(*inputs[:-1], axis=one_int(inputs[-1], "axis"))


@lowers("Concat")
def concat_v1(b: NodeBuilder, axis: Tensor, *inputs: Tensor) -> Tensor:
    return concat(b, *inputs, axis)


@lowers("ParallelConcat")
def parallel_concat(b: NodeBuilder, *inputs: Tensor) -> Tensor:
    return b.Concat(*inputs, axis=0)


@lowers("Pack")
def pack(b: NodeBuilder, *inputs: Tensor, axis: int) -> Tensor:
    rows = [b.Unsqueeze(x, [axis]) for x in inputs]
    return rows[0] if len(rows) == 1 else b.Concat(*rows, axis=axis)


@lowers("Unpack")
def unpack(b: NodeBuilder, x: Tensor, *, num: int, axis: int) -> list[Tensor]:
    return [b.Squeeze(row, [axis]) for row in b.op("Split", num, x, [1] * num, axis=axis)]


@lowers("Split")
def split(b: NodeBuilder, axis: Tensor, x: Tensor, *, num_split: int) -> list[Tensor]:
    """States the sizes, since ONNX Runtime's `num_outputs` fails on an empty axis."""
    along = one_int(axis, "split_dim")
    total = size(b, x, along)
    if total.array is None:
        sizes = filled(b, b.Div(total, num_split), "int64", num_split)
    else:
        sizes = b.vector([total.array // num_split] * num_split)
    return b.op("Split", num_split, x, sizes, axis=along)


@lowers("SplitV")
def split_v(
    b: NodeBuilder, x: Tensor, sizes: Tensor, axis: Tensor, *, num_split: int
) -> list[Tensor]:
    along, sizes = one_int(axis, "split_dim"), b.vector(sizes)
    if sizes.array is None or -1 in sizes.array:
        rest = b.Sub(size(b, x, along), b.ReduceSum(b.Max(sizes, 0)))
        sizes = b.Where(b.Less(sizes, 0), rest, sizes)
    return b.op("Split", num_split, x, sizes, axis=along)


@lowers("Pad", "PadV2")
def pad(b: NodeBuilder, x: Tensor, paddings: Tensor, value: Tensor | None = None) -> Tensor:
    if paddings.shape == (0, 2):
        return x
    return b.Pad(x, _pads(b, paddings), *filter(None, [value]))


@lowers("MirrorPad")
def mirror_pad(b: NodeBuilder, x: Tensor, paddings: Tensor, *, mode: str) -> Tensor:
    rank = length_of(paddings, "paddings") if x.shape is None else x.rank
    if mode == "REFLECT" and rank and x.dtype != "string":
        return b.Pad(x, _pads(b, paddings), mode="reflect")
    edge, padded = int(mode == "SYMMETRIC"), x
    for axis in range(rank):
        row, count = item(b, paddings, axis), size(b, x, axis)
        if row.array is None or row.array.any():
            places = b.Range(b.Neg(item(b, row, 0)), b.Add(count, item(b, row, 1)), 1)
            places = b.Max(places, b.Sub(-edge, places))
            places = b.Min(places, b.Sub(b.Add(b.Mul(count, 2), edge - 2), places))
            padded = b.Gather(padded, places, axis=axis)
    return padded


def _pads(b: NodeBuilder, paddings: Tensor) -> Tensor:
    """ONNX lists what comes before each axis, and then what comes after each."""
    return b.reshape(b.transpose(b.cast(paddings, "int64"), [1, 0]), -1)


@lowers("ReverseV2")
def reverse(b: NodeBuilder, x: Tensor, axes: Tensor) -> Tensor:
    if axes.shape == (0,) or x.shape == () or 0 in (x.shape or ()):
        return x
    count = length_of(axes, "axis")
    return b.Slice(x, [-1] * count, [BEFORE_START] * count, b.vector(axes), [-1] * count)


@lowers("Reverse")
def reverse_v1(b: NodeBuilder, x: Tensor, dims: Tensor) -> Tensor:
    return reverse(b, x, b.vector([axis for axis, on in enumerate(dims.constant("dims")) if on]))


@lowers("ReverseSequence")
def reverse_sequence(
    b: NodeBuilder, x: Tensor, lengths: Tensor, *, seq_dim: int, batch_dim: int
) -> Tensor:
    """ONNX Runtime's ReverseSequence zeroes a row of length 0, so that length becomes 1."""
    perm = [batch_dim, seq_dim, *(a for a in range(x.rank) if a not in (batch_dim, seq_dim))]
    lengths = b.Min(b.Max(b.cast(lengths, "int64"), 1), size(b, x, seq_dim))
    turned = b.ReverseSequence(b.transpose(x, perm), lengths, batch_axis=0, time_axis=1)
    return b.transpose(turned, [perm.index(axis) for axis in range(x.rank)])


@lowers("Roll")
def roll(b: NodeBuilder, x: Tensor, shifts: Tensor, axes: Tensor) -> Tensor:
    rolled, shifts = x, b.vector(shifts)
    for at, axis in enumerate(b.vector(axes).constant("axis")):
        count = size(b, x, axis)
        places = b.Mod(b.Sub(iota(b, count), item(b, shifts, at)), b.Max(count, 1))
        rolled = b.Gather(rolled, places, axis=axis)
    return rolled
