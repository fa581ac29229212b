"""A window that slides over an image, as in a convolution or a pool."""

from collections.abc import Sequence
from typing import NamedTuple

from graphdef_ir.converter.analysis.shapes.combinators import MISMATCH, divide, fail, require
from graphdef_ir.converter.analysis.shapes.context import RuleContext
from graphdef_ir.converter.analysis.shapes.dims import Dim, Dims, add, known, multiply, quotient
from graphdef_ir.converter.ir.families import is_channels_first, spatial_axes

# TensorFlow loads these even with a window that is up to a stride larger than the image.
_MAY_BE_EMPTY = {"Dilation2D", "ExtractImagePatches", "ExtractVolumePatches"}


class Layout(NamedTuple):
    """Where the axes of an image lie. The batch is always first."""

    rank: int
    channels: int
    space: range

    def shape(self, batch: Dim, space: Sequence[Dim], channels: Dim) -> Dims:
        return (batch, channels, *space) if self.channels == 1 else (batch, *space, channels)


def layout_of(c: RuleContext, rank: int) -> Layout:
    return Layout(rank, 1 if is_channels_first(c.node) else rank - 1, spatial_axes(c.node, rank))


def is_vectorized(c: RuleContext) -> bool:
    """Such an image has a fifth axis, which holds a part of its channels."""
    return bool(c.attr("data_format") == "NCHW_VECT_C")


def unvectorized(shape: Dims) -> Dims:
    """With the fifth axis of an image, or of a filter, back among its channels."""
    return shape[0], multiply(shape[1], shape[4]), *shape[2:4]


def vectorized(shape: Dims, lanes: Dim) -> Dims:
    # TensorFlow declares 4 lanes even for an input with 32, and only a GPU could tell the truth.
    lanes = 4 if lanes == 4 else None
    return shape[0], divide(shape[1], lanes), *shape[2:], lanes


def per_axis(c: RuleContext, name: str, rank: int) -> Sequence[int]:
    """An attr with a number for each axis. Each is 1 if the op has no such attr."""
    numbers: list[int] | None = c.attr(name)
    if numbers is None:
        return [1] * rank
    if len(numbers) != rank:
        fail(f"`{name}` must have {rank} numbers, one for each axis, but is {numbers}")
    return numbers


def slide(
    c: RuleContext,
    image: Dims,
    axes: Sequence[int],
    window: Sequence[Dim],
    strides: Sequence[Dim],
    dilations: Sequence[int] | None = None,
) -> list[Dim]:
    """How many places the window has on each of `axes`, with the node's padding.

    `window` has a size for each of `axes`. The others have one for every axis of the image.
    """
    padding = c.attr("padding")
    pads = [0] * 2 * len(image)
    if padding == "EXPLICIT":
        pads = c.attr("explicit_paddings") or []
        require(len(pads) == 2 * len(image), "`explicit_paddings` must have 2 numbers an axis")
        require(min(pads) >= 0, "`explicit_paddings` must not be negative")
        space = layout_of(c, len(image)).space
        is_inside = not any(pad for place, pad in enumerate(pads) if place // 2 not in space)
        require(is_inside, "`explicit_paddings` must not pad the batch or the channels")
    return [
        places(
            add(image[axis], pads[2 * axis] + pads[2 * axis + 1]),
            1 if padding == "SAME" else known(size),
            known(strides[axis]),
            dilations[axis] if dilations else 1,
            may_be_empty=c.node.op in _MAY_BE_EMPTY,
        )
        for axis, size in zip(axes, window, strict=True)
    ]


def places(
    size: Dim, window: int | None, stride: int | None, dilation: int, *, may_be_empty: bool
) -> Dim:
    """How many places a window has on an axis that is padded already."""
    require(stride is None or stride > 0, "a stride must be positive")
    require(dilation > 0, "a dilation must be positive")
    if window is None or stride is None:
        return None
    reach = (window - 1) * dilation + 1
    if not isinstance(size, int):
        return quotient(size, stride) if reach == 1 else None
    if size + (stride if may_be_empty else 0) < reach and reach > 1:
        fail(f"a window of {reach} does not fit in a size of {size}", MISMATCH)
    return (size - reach) // stride + 1
