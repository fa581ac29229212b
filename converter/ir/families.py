"""Families of ops that passes treat alike, and where the image ops keep their channels."""

from typing import NamedTuple

from graphdef_ir.converter.ir.node import Operation

ADDS = ("Add", "AddV2")
SHAPE_READERS = ("Shape", "ShapeN", "Size", "Rank")


class Convolution(NamedTuple):
    """Input 1 is the filter, and output 0 is an image."""

    rank: int
    """The rank of the images and of the filter."""
    output_axes: tuple[int, ...]
    """The axes of the filter that span the output channels."""
    image: int = 0
    """The input that is an image. A transposed convolution takes its output's sizes first."""


CONVOLUTIONS = {
    "Conv2D": Convolution(4, (3,)),
    "Conv3D": Convolution(5, (4,)),
    "DepthwiseConv2dNative": Convolution(4, (2, 3)),
    "Conv2DBackpropInput": Convolution(4, (2,), image=2),
    "Conv3DBackpropInputV2": Convolution(5, (3,), image=2),
}
TRANSPOSED_CONVOLUTIONS = tuple(op for op, kind in CONVOLUTIONS.items() if kind.image)
FUSED_CONVOLUTIONS = {
    "_FusedConv2D": "Conv2D",
    "_FusedConv3D": "Conv3D",
    "_FusedDepthwiseConv2dNative": "DepthwiseConv2dNative",
    "FusedDepthwiseConv2dNative": "DepthwiseConv2dNative",
}
"""The convolution that each fused op starts with."""
POOLS = {"AvgPool": 4, "MaxPool": 4, "MaxPoolWithArgmax": 4, "AvgPool3D": 5, "MaxPool3D": 5}
"""The pools whose window is an attr, with the rank of their images. Input 0 is the image."""
BATCH_NORMS = ("FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3")
"""Input 0 is the image. The other inputs have one number for each channel."""


def is_channels_first(node: Operation) -> bool:
    """Whether the node's `data_format` puts the channels right after the batch."""
    return node.attr("data_format") in ("NCHW", "NCHW_VECT_C", "NCDHW", "CHANNELS_FIRST")


def spatial_axes(node: Operation, rank: int) -> range:
    """Return the axes of the node's images that are neither the batch nor the channels."""
    return range(2, rank) if is_channels_first(node) else range(1, rank - 1)
