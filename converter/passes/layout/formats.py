"""Rewrites the ops that have a `data_format` to the other one."""

from typing import NamedTuple

from graphdef_ir.converter.analysis.evaluation.kernel import require
from graphdef_ir.converter.ir.families import BATCH_NORMS, CONVOLUTIONS
from graphdef_ir.converter.passes.layout.layout import Move
from graphdef_ir.schemas.values import AttrValue


class _Ports(NamedTuple):
    images: tuple[int, ...] = (0,)
    """The inputs that are images."""
    sizes: tuple[int, ...] = ()
    """The inputs that have one number for each axis."""
    gives_image: bool = True


FORMATTED = {
    **{op: _Ports((c.image,), (0,) if c.image else ()) for op, c in CONVOLUTIONS.items()},
    **dict.fromkeys(("AvgPool", "MaxPool", "AvgPool3D", "MaxPool3D", "BiasAdd"), _Ports()),
    **dict.fromkeys((*BATCH_NORMS, "DepthToSpace", "SpaceToDepth"), _Ports()),
    "MaxPoolV2": _Ports(sizes=(1, 2)),
    "DepthwiseConv2dNativeBackpropInput": _Ports((2,), (0,)),
    **dict.fromkeys(
        ("Conv2DBackpropFilter", "Conv3DBackpropFilterV2", "DepthwiseConv2dNativeBackpropFilter"),
        _Ports((0, 2), gives_image=False),
    ),
    **dict.fromkeys(("AvgPoolGrad", "AvgPool3DGrad"), _Ports((1,), (0,))),
    **dict.fromkeys(("MaxPoolGrad", "MaxPool3DGrad"), _Ports((0, 1, 2))),
    **{op.replace("Norm", "NormGrad"): _Ports((0, 1)) for op in BATCH_NORMS},
    "BiasAddGrad": _Ports(gives_image=False),
}
_TO_FIRST = {"NHWC": "NCHW", "NDHWC": "NCDHW"}
_TO_LAST = {first: last for last, first in _TO_FIRST.items()}


def switch_format(m: Move) -> None:
    node, ports, old = m.node, FORMATTED[m.node.op], m.node.attr("data_format")
    formats = _TO_FIRST if m.layout.to_first else _TO_LAST
    require(old in formats)
    rank = len(m.layout.dims(node.inputs[0]) if node.op.startswith("BiasAdd") else old)
    perm, inputs = m.layout.perm(rank), list(node.inputs)
    changes = {"data_format": AttrValue(string=formats[old])}
    for name, width in {"strides": 1, "dilations": 1, "ksize": 1, "explicit_paddings": 2}.items():
        if name in node.attrs and (sizes := node.attr(name)):
            require(len(sizes) == rank * width)
            ints = [sizes[axis * width + side] for axis in perm for side in range(width)]
            changes[name] = AttrValue(ints=ints)
    for index in ports.sizes:
        # A transposed convolution may be given only its height and width.
        if m.layout.dims(inputs[index]) != (2,):
            inputs[index] = m.reordered(inputs[index], perm)
    for index in ports.images if rank > 2 else ():
        shape = m.layout.shapes.type(inputs[index]).shape
        require(shape is None or len(shape) == rank)
        inputs[index] = m.image(inputs[index], rank)
    m.finish(m.copy(*inputs, **changes), rank, ports.gives_image)
