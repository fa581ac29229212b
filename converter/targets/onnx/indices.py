"""Arithmetic on sizes, axes and indices, which the lowerings of array ops share."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from graphdef_ir.converter.targets.onnx.builder import Builder, Operand
from graphdef_ir.converter.targets.onnx.graph import Tensor, UnsupportedError

END, BEFORE_START = 2**63 - 1, -(2**63)
"""Ends of a Slice that goes as far as it can, forwards and backwards."""


def with_rank(x: Tensor, rank: int) -> Tensor:
    return replace(x, shape=(None,) * rank)


def one_int(x: Tensor, role: str) -> int:
    """The value of a constant scalar, or of a constant vector of one element."""
    value = x.constant(role)
    return int(value[0] if isinstance(value, list) else value)


def length_of(vector: Tensor, role: str, axis: int = 0) -> int:
    """The size of an axis, for a lowering that cannot do without it."""
    length = vector.dims[axis]
    if not isinstance(length, int):
        raise UnsupportedError(f"The size of the input `{role}` is not known.")
    return length


def item(b: Builder, x: Tensor, index: int | Sequence[int], axis: int = 0) -> Tensor:
    """`np.take` of a small integer tensor, as int64. It is a constant where it can be."""
    if x.array is not None:
        return b.const(x.array.take(index, axis), "int64")
    taken = b.Gather(b.cast(x, "int64"), index, axis=axis)
    is_vector = x.shape is not None and x.rank == 1
    return with_rank(taken, int(not isinstance(index, int))) if is_vector else taken


def size(b: Builder, x: Tensor, axis: int) -> Tensor:
    """`x.shape[axis]` as an int64 scalar."""
    return item(b, b.sizes(x, axis, axis + 1 or None), 0)


def rank_of(b: Builder, x: Tensor) -> Tensor:
    """An int64 scalar, which is a constant where it can be."""
    return b.Size(b.Shape(x)) if x.shape is None else b.const(x.rank, "int64")


def product(b: Builder, sizes: Tensor) -> Tensor:
    """The product of an int64 vector, as a scalar."""
    if sizes.array is not None:
        return b.const(sizes.array.prod(), "int64")
    return b.ReduceProd(b.vector(sizes, 1), keepdims=0)


def iota(b: Builder, count: Operand) -> Tensor:
    """0, 1, … up to `count`, as int64."""
    return with_rank(b.Range(0, b.cast(b.tensor(count, "int64"), "int64"), 1), 1)


def filled(b: Builder, value: Operand, dtype: str, *sizes: Operand) -> Tensor:
    return b.Expand(b.tensor(value, dtype), b.vector(*sizes))


def zeros(b: Builder, dtype: str, *sizes: Operand) -> Tensor:
    return filled(b, zero(b, dtype), dtype, *sizes)


def largest(b: Builder, *pieces: Operand) -> Tensor:
    """The largest of all integers in `pieces`, as an int64 scalar."""
    return b.ReduceMax(b.vector(*pieces), keepdims=0)


def zero(b: Builder, dtype: str) -> Tensor:
    return b.const(b"" if dtype == "string" else 0, dtype)


def flatten(b: Builder, x: Tensor, count: int) -> Tensor:
    """Joins the first `count` axes into one. -1 would not do for an empty tensor."""
    joined = x if count == 1 else b.reshape(x, product(b, b.sizes(x, 0, count)), b.sizes(x, count))
    if count == 1 or x.shape is None:
        return joined
    return replace(joined, shape=(None, *x.shape[count:]))


def append_axes(b: Builder, x: Tensor, count: int) -> Tensor:
    """Adds axes of size 1 at the end, so that `x` broadcasts against the first axes of another."""
    return b.Unsqueeze(x, list(range(-count, 0))) if count else x


def ones_after(b: Builder, count: Tensor, total: Tensor) -> Tensor:
    """The sizes of 1 that fill a shape of `count` axes up to `total` axes."""
    if count.array is None or total.array is None:
        return filled(b, 1, "int64", b.Sub(total, count))
    return b.vector([1] * int(total.array - count.array))


def move_axis(b: Builder, x: Tensor, source: int, target: int) -> Tensor:
    perm = list(range(x.rank))
    perm.insert(target % x.rank, perm.pop(source))
    return b.transpose(x, perm)


def swap_last_two(b: Builder, x: Tensor) -> Tensor:
    return move_axis(b, x, -1, -2)


def cut(b: Builder, x: Tensor, start: Operand, end: Operand, axis: int) -> Tensor:
    """`x[start:end]` along one axis."""
    return b.Slice(x, b.vector(start), b.vector(end), [axis])


def flat_indices(b: Builder, indices: Tensor, sizes: Tensor, policy: str | None = None) -> Tensor:
    """For coordinates along the last axis of `indices`, the place in an array of `sizes`."""
    if policy == "IGNORE":
        raise UnsupportedError("ONNX cannot skip bad indices, as `bad_indices_policy` asks.")
    depth = length_of(indices, "indices", -1)
    if depth == 0:
        return filled(b, 0, "int64", b.sizes(indices, 0, -1))
    places = item(b, indices, 0, -1)
    for axis in range(1, depth):
        places = b.Add(b.Mul(places, item(b, sizes, axis)), item(b, indices, axis, -1))
    return with_rank(places, indices.rank - 1)


def repeat(
    b: Builder, count: Operand, step: Callable[..., Sequence[Tensor]], *state: Tensor
) -> list[Tensor]:
    """A Loop that does `state = step(index, *state)` for each index below `count`.

    Returns the last state. What `step` gives beyond the state is stacked, and follows it.
    """
    index, go_on = b.const(0, "int64"), b.const(True, "bool")
    body = b.subgraph(lambda at, on, *held: [on, *step(at, *held)], index, go_on, *state)
    inputs = [b.tensor(count, "int64"), go_on, *state]
    return b.add("Loop", inputs, [x.dtype for x in body.outputs[1:]], body=body)
