"""Follows the channels of a convolution or a MatMul through the nodes after it."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from graphdef_ir.converter.analysis.evaluation.kernel import axis_in, integers, require
from graphdef_ir.converter.ir import families
from graphdef_ir.converter.ir.families import BATCH_NORMS
from graphdef_ir.converter.ir.node import Node, Value
from graphdef_ir.converter.ir.values.elements import Array
from graphdef_ir.converter.passes.folding.inferred_values import InferredValues

BIAS_ADDS = ("BiasAdd", "Add", "AddV2")
SCALES = ("Mul", "RealDiv", *BATCH_NORMS)
AFFINE = (*BIAS_ADDS, "Sub", *SCALES)


class Channels(NamedTuple):
    """Where the channels of a tensor lie."""

    size: int
    axis: int
    """Counted from the end, so it is negative."""
    rank: int | None

    @property
    def data_format(self) -> str | None:
        """The `data_format` of a BiasAdd along these channels, or None if there is none."""
        if self.rank is not None and not 2 <= self.rank <= 5:
            return None
        return "NHWC" if self.axis == -1 else "NCHW" if self.rank == 1 - self.axis else None

    def vector(self, array: Array) -> Array:
        """Return one number for each channel, from an operand that varies only by channel."""
        require(-self.axis <= array.ndim <= (self.rank or 2))
        require(array.shape[self.axis] == array.size == self.size)
        return array.reshape(-1).astype(np.float64)

    def require_format(self, node: Node) -> None:
        """Require that `node` works along the channels. In a matrix, that is the last axis."""
        require(
            self.data_format == ("NCHW" if is_channels_first(node) and self.rank != 2 else "NHWC")
        )


class Affine(NamedTuple):
    """`x * scale + shift`, for each channel."""

    scale: Array
    shift: Array

    def then(self, other: "Affine") -> "Affine":
        return Affine(self.scale * other.scale, self.shift * other.scale + other.shift)


def is_channels_first(node: Node) -> bool:
    """Whether the channels follow the batch. Raise `Unsure` for an unusual layout."""
    require(node.attr("data_format") in (None, "NHWC", "NDHWC", "NCHW", "NCDHW"))
    return families.is_channels_first(node)


def affine_of(node: Node, channels: Channels, operands: list[Array]) -> Affine:
    """Return what an `AFFINE` node computes with these constant operands, or raise `Unsure`."""
    ones, zeros = np.ones(channels.size), np.zeros(channels.size)
    if node.op == "BiasAdd" or node.op in BATCH_NORMS:
        channels.require_format(node)
        require(all(array.shape == (channels.size,) for array in operands))
        vectors = [array.astype(np.float64) for array in operands]
    else:
        vectors = [channels.vector(array) for array in operands]
    if node.op in BATCH_NORMS:
        require(node.attr("is_training") is False and channels.rank in (4, 5))
        gamma, beta, mean, variance = vectors
        scale = gamma / np.sqrt(variance + node.attr("epsilon"))
        return Affine(scale, beta - mean * scale)
    [vector] = vectors
    if node.op in SCALES:
        return Affine(vector if node.op == "Mul" else 1 / vector, zeros)
    return Affine(ones, -vector if node.op == "Sub" else vector)


class Move(NamedTuple):
    """A node that moves the elements of its input 0, and changes none."""

    node: Node
    constant: Callable[[Value], Array]
    inferred: InferredValues


def _squeeze(move: Move, at: Channels) -> Channels:
    rank = at.rank or 0
    gone = {axis_in(axis, rank) - rank for axis in move.node.attr("squeeze_dims") or ()}
    require(gone and at.axis not in gone)
    return Channels(at.size, at.axis + sum(axis > at.axis for axis in gone), rank - len(gone))


def _expand_dims(move: Move, at: Channels) -> Channels:
    axes, rank = integers(move.constant(move.node.inputs[1]), 0, 1), (at.rank or 0) + 1
    require(at.rank and len(axes) == 1)
    return Channels(at.size, at.axis - (axis_in(axes[0], rank) - rank >= at.axis), rank)


def _transpose(move: Move, at: Channels) -> Channels:
    axes = integers(move.constant(move.node.inputs[1]), 1)
    require(at.rank == len(axes) and sorted(axes) == [*range(len(axes))])
    return at._replace(axis=axes.index(at.axis + len(axes)) - len(axes))


def _reshape(move: Move, at: Channels) -> Channels:
    shape = move.inferred.shape(move.node.output())
    require(at.axis == -1 and shape[-1:] == [at.size])
    return at._replace(rank=len(shape))


def _batch_to_space(move: Move, at: Channels) -> Channels:
    """Follow the channels through the BatchToSpaceND that ends a dilated convolution."""
    require(move.constant(move.node.inputs[1]).size < (at.rank or 0) + at.axis)
    return at


MOVES: dict[str, Callable[[Move, Channels], Channels]] = {
    "Identity": lambda _, at: at,
    "Squeeze": _squeeze,
    "ExpandDims": _expand_dims,
    "Transpose": _transpose,
    "Reshape": _reshape,
    "BatchToSpaceND": _batch_to_space,
}
