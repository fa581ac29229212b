"""Joins the nodes with which TensorFlow spells one image op, so that its layout can change."""

from contextlib import suppress

import numpy as np

from graphdef_ir.converter.analysis.evaluation.constants import Evaluator
from graphdef_ir.converter.analysis.evaluation.kernel import Unsure, axis_in, integers, require
from graphdef_ir.converter.analysis.shapes.dims import multiply
from graphdef_ir.converter.analysis.shapes.inference import Shapes
from graphdef_ir.converter.ir.families import CONVOLUTIONS, is_channels_first
from graphdef_ir.converter.ir.module import Module
from graphdef_ir.converter.ir.node import Node, Value
from graphdef_ir.converter.rewrite.builder import Builder
from graphdef_ir.converter.rewrite.dead_code import erase_unused
from graphdef_ir.converter.targets.onnx.layer_norms import producer_of


def join_image_idioms(module: Module) -> None:
    """The nodes must be sorted."""
    nodes = [node for graph in module.graphs for node in graph.nodes]
    if not any(node.op in ("Tile", "BatchToSpaceND") for node in nodes):
        return
    joiner, replaced = _Joiner(module), list[Node]()
    rules = {"Reshape": joiner.upsampling, "BatchToSpaceND": joiner.dilated_convolution}
    for node in (node for node in nodes if node.op in rules):
        with suppress(Unsure):
            before = node.predecessors
            rules[node.op](node)
            replaced += before
    erase_unused(replaced)


class _Joiner:
    """Each rule rewrites the last node of its idiom, or raises `Unsure`."""

    def __init__(self, module: Module) -> None:
        self._shapes, self._evaluator = module.analysis(Shapes, module), Evaluator(module)
        self._upsampled: dict[Value, tuple[Value, list[int]]] = {}

    def upsampling(self, reshape: Node) -> None:
        """`tf.repeat` of rows or columns is Keras' nearest UpSampling2D."""
        tile = producer_of(reshape.inputs[0], "Tile")
        x, axis = producer_of(tile.inputs[0], "ExpandDims").inputs
        dims = self._shapes.type(x).shape or ()
        require(len(dims) == 4 and None not in dims and 0 not in dims and x.dtype == "float32")
        [added], counts = self._integers(axis), self._integers(tile.inputs[1])
        added = axis_in(added, 5)
        require(added in (2, 3) and len(counts) == 5)
        count = counts.pop(added)
        factors = [count if at == added - 1 else 1 for at in range(4)]
        require(count > 1 and counts == [1] * 4)
        require(self._shapes.type(reshape.output()).shape == tuple(map(multiply, dims, factors)))
        x, earlier = self._upsampled.get(x, (x, [1, 1]))
        factors = np.multiply(factors[1:3], earlier).tolist()
        self._upsampled[reshape.output()] = x, factors
        b = Builder(reshape)
        size = b.Mul(b.StridedSlice(b.Shape(x), [1], [3], [1]), factors)
        b.become("ResizeNearestNeighbor", x, size, half_pixel_centers=True)

    def dilated_convolution(self, to_space: Node) -> None:
        """A convolution between SpaceToBatchND and BatchToSpaceND is a dilated one."""
        y, block, crops = to_space.inputs
        rates = self._integers(block)
        squeeze = y.producer if y.producer.op == "Squeeze" else None
        conv = squeeze.inputs[0].producer if squeeze else y.producer
        require(conv.op in CONVOLUTIONS and not CONVOLUTIONS[conv.op].image)
        require(conv.attr("padding") == "VALID" and not is_channels_first(conv))
        require({*conv.attr("strides"), *conv.attr("dilations")} == {1})
        image, dilations = conv.inputs[0], [1, *rates, 1]
        if squeeze:
            # A convolution along one axis works on an image of one row.
            image, axis = producer_of(image, "ExpandDims").inputs
            require(self._integers(axis) in ([1], [-3]))
            require(squeeze.attr("squeeze_dims") in ([1], [-3]))
            dilations.insert(1, 1)
        x, same_block, paddings = producer_of(image, "SpaceToBatchND").inputs
        require(self._integers(same_block) == rates)
        require(len(dilations) == CONVOLUTIONS[conv.op].rank)

        b, net = Builder(to_space), self._difference(paddings, crops)
        x = b.Pad(x, _for_all_axes(b, paddings) if net is None else [[0, 0], *net, [0, 0]])
        x = b.ExpandDims(x, 1) if squeeze else x
        attrs = {"strides": conv.attr("strides"), "dilations": dilations, "padding": "VALID"}
        y = b.add(conv.op, x, conv.inputs[1], **attrs)
        y = b.Squeeze(y, squeeze_dims=[1]) if squeeze else y
        if net is None:
            crops = _for_all_axes(b, crops)
            sizes = b.Sub(b.Shape(y), b.Sum(crops, 1))
            whole = [True, *[False] * len(rates), True]
            b.become("Slice", y, b.GatherV2(crops, 0, 1), b.SelectV2(whole, -1, sizes))
        else:
            b.become("Identity", y)

    def _difference(self, paddings: Value, crops: Value) -> list[list[int]] | None:
        """Return the padding that leaves nothing to crop, if there is a constant one."""
        with suppress(Unsure):
            net = np.subtract(self._integers(paddings), self._integers(crops)).reshape(-1, 2)
            return net.tolist() if net.min() >= 0 else None
        return None

    def _integers(self, value: Value) -> list[int]:
        require(self._evaluator.constants.tensor(value))
        return integers(self._evaluator.array(value), 0, 1, 2)


def _for_all_axes(b: Builder, edges: Value) -> Value:
    """Add a row of zeros for the batch and one for the channels."""
    return b.Pad(b.cast(edges, "int32"), [[1, 1], [0, 0]])
