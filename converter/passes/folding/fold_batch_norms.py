"""The edit `fold_batch_norms`."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from graphdef_ir.converter.analysis.evaluation.budget import Work
from graphdef_ir.converter.analysis.evaluation.constants import Constants, note_for
from graphdef_ir.converter.analysis.evaluation.evaluator import is_well_formed
from graphdef_ir.converter.analysis.evaluation.kernel import FLOATS, TooLarge, Unsure, require
from graphdef_ir.converter.findings import quote
from graphdef_ir.converter.ir.module import Module
from graphdef_ir.converter.ir.node import Node, Value
from graphdef_ir.converter.ir.shapes import OUTPUT_SHAPES
from graphdef_ir.converter.ir.tensor import tensor_of
from graphdef_ir.converter.ir.values.elements import Array
from graphdef_ir.converter.passes.folding.affine import (
    ADDS,
    AFFINE,
    MOVES,
    SCALES,
    Affine,
    Channels,
    Move,
    affine_of,
    is_channels_first,
)
from graphdef_ir.converter.passes.folding.dependencies import Tie, Ties
from graphdef_ir.converter.passes.folding.inferred_values import SHAPE_READERS, Inferred
from graphdef_ir.converter.passes.folding.operands import Operands
from graphdef_ir.converter.passes.folding.size_limit import FREE_BYTES
from graphdef_ir.converter.rewrite.rewriter import Rewriter
from graphdef_ir.schemas.simplifying import FoldBatchNorms
from graphdef_ir.schemas.values import AttrValue

# Input 1 of each is its weights. These are their rank, and the axes that span the output channels.
_LINEAR = {
    "Conv2D": (4, [3]),
    "Conv3D": (5, [4]),
    "DepthwiseConv2dNative": (4, [2, 3]),
    "Conv2DBackpropInput": (4, [2]),
    "Conv3DBackpropInputV2": (5, [3]),
    **dict.fromkeys(("MatMul", "BatchMatMul", "BatchMatMulV2", "BatchMatMulV3"), (2, [1])),
}
_EITHER_SIDE = ("Add", "AddV2", "Mul")
# Each reader of shared weights gets a copy. Detectors share theirs between five scales.
_MAX_COPIES = 8
# Beside such a bias, a result near 1 loses a little over half of its digits.
_MAX_BIAS = {"bfloat16": 2**5, "float16": 2**7, "float32": 2**13, "float64": 2**28}


class _Step(NamedTuple):
    node: Node
    position: int
    """The input that comes from the linear op."""
    channels: Channels
    affine: Affine
    """Of all steps up to this one."""


class _Plan(NamedTuple):
    linear: Node
    steps: list[_Step]
    weights: Array | None
    """None if they stay."""
    bias: Array


def fold_batch_norms(rewriter: Rewriter, _: FoldBatchNorms) -> None:
    module = rewriter.module
    nodes = [node for graph in module.graphs for node in graph.nodes if node.op in _LINEAR]
    folder = _Folder(module) if nodes else None
    for node in nodes:
        assert folder
        try:
            with np.errstate(all="ignore"):
                plan = folder.plan(node)
        except Unsure as reason:
            if message := note_for(reason):
                rewriter.note(message, node)
            continue
        last = plan.steps[-1].node
        what = "Turned into a BiasAdd after" if plan.weights is None else "Folded into"
        rewriter.note(f"{what} {quote(node.id)}.", last)
        folder.apply(plan)


class _Folder:
    def __init__(self, module: Module) -> None:
        constants = Constants(module)
        self._ties = Ties(module, constants.written)
        self._operands = Operands(constants, self._ties, Work(module))
        self._inferred = Inferred(module, constants.written)

    def plan(self, linear: Node) -> _Plan:
        """Or else `Unsure`."""
        self._operands.forget()
        require(not linear.is_erased and is_well_formed(linear))
        require(self._operands.is_constant(linear.inputs[1]))
        chain = [*self._chain(linear)]
        require([node.op for node, _ in chain if node.op in AFFINE] not in ([], ["BiasAdd"]))
        weights, (rank, axes) = self._operands.array(linear.inputs[1]), _LINEAR[linear.op]
        require(weights.ndim == rank and weights.size)
        require(weights.dtype.name in FLOATS and weights.dtype.name == linear.output().dtype)
        axes = [0] if linear.attr("transpose_b") or linear.attr("adj_y") else axes
        spread = [size if axis in axes else 1 for axis, size in enumerate(weights.shape)]
        steps = _batch_norm(self._steps(chain, self._channels(linear, int(np.prod(spread)))))
        scale, shift = steps[-1].affine
        bias = shift.astype(weights.dtype)
        if len(steps) == 1 and steps[0].node.op in ADDS:
            require(steps[0].node.op != "BiasAdd")
            # Not `shift`, in which a -0.0 has been added to 0.0.
            given = steps[0].node.inputs[1 - steps[0].position]
            return _Plan(linear, steps, None, self._operands.array(given).reshape(-1))
        stored, readers = self._operands.source(linear.inputs[1])
        if weights.nbytes > FREE_BYTES + (stored if readers <= _MAX_COPIES else 0):
            raise TooLarge
        exact = weights.astype(np.float64) * scale.reshape(spread)
        scaled = exact.astype(weights.dtype)
        require(np.isfinite(scaled).all())
        # The products would have to cancel a large bias, and would keep few digits or overflow.
        require((np.abs(shift) <= _MAX_BIAS[weights.dtype.name]).all())
        if weights.dtype == np.float16:
            # Only its denormals are large enough to matter, and they have few digits.
            largest = np.abs(exact).max(tuple(axis for axis in range(rank) if axis not in axes))
            require(((largest == 0) | (largest >= np.finfo(np.float16).tiny)).all())
        return _Plan(linear, steps, scaled, bias)

    def _channels(self, linear: Node, size: int) -> Channels:
        rank = _LINEAR[linear.op][0]
        if linear.op.startswith("Batch"):
            shape = self._inferred.shape(linear.output())
            return Channels(size, -1, None if shape == "unknown" else len(shape))
        channels = Channels(size, 1 - rank if is_channels_first(linear) else -1, rank)
        if size == 1 and "Backprop" in linear.op:
            # With groups it has more channels than its weights show, and one number fits them all.
            shape = self._inferred.shape(linear.output())
            require(len(shape) == rank and shape[channels.axis] == 1)
        return channels

    def _chain(self, node: Node) -> Iterator[tuple[Node, int]]:
        """The nodes that alone see the value of the one before, each with the input that does."""
        seen = {node}
        while not node.is_anchored and node.id not in node.graph.ambiguous:
            uses = [use for use in node.output().uses if use[0].op not in SHAPE_READERS]
            if len(uses) != 1 or (node.op in AFFINE and node.control_outputs):
                return
            [(node, index)] = uses
            if node in seen or not self._can_join(node, index):
                return
            seen.add(node)
            yield node, index

    def _can_join(self, node: Node, index: int) -> bool:
        if index and node.op not in _EITHER_SIDE:
            return False
        if node.op in AFFINE:
            others = [value for at, value in enumerate(node.inputs) if at != index]
            if not all(map(self._operands.is_constant, others)):
                return False
        elif node.op not in MOVES:
            return False
        return is_well_formed(node) and not any(v.port and v.uses for v in node.values.values())

    def _steps(self, chain: list[tuple[Node, int]], channels: Channels) -> list[_Step]:
        """As far as each node treats all elements of a channel alike."""
        steps, array = list[_Step](), self._operands.array
        total = Affine(np.ones(channels.size), np.zeros(channels.size))
        for node, index in chain:
            try:
                if node.op in MOVES:
                    channels = MOVES[node.op](Move(node, array, self._inferred), channels)
                    continue
                operands = [array(value) for at, value in enumerate(node.inputs) if at != index]
                total = total.then(affine_of(node, channels, operands))
            except Unsure as reason:
                if note_for(reason):
                    raise
                break
            steps.append(_Step(node, index, channels, total))
        return steps

    def apply(self, plan: _Plan) -> None:
        *earlier, last = plan.steps
        before = [other for step in plan.steps for other in step.node.predecessors]
        ties: list[Tie] = []
        for node, index, _, _ in plan.steps:
            others = (value for at, value in enumerate(node.inputs) if at != index)
            ties += [tie for value in others for tie in self._ties.of_value(value)]
        for step in earlier:
            last.node.add_control_inputs(step.node.control_inputs)
            step.node.output().replace_all_uses_with(step.node.inputs[step.position])
            step.node.replacement = last.node
        if plan.weights is not None:
            before.append(plan.linear.inputs[1].producer)
            self._set_weights(plan.linear, plan.weights)
        self._become_bias_add(last, plan.bias, ties)
        plan.linear.graph.erase(step.node for step in earlier)
        self._ties.sweep(before)

    def _set_weights(self, linear: Node, weights: Array) -> None:
        old = linear.inputs[1]
        if old.constant and len(old.uses) == 1 and not old.producer.is_anchored:
            old.producer.update_attrs({"value": AttrValue(tensor=tensor_of(weights))})
        else:
            linear.set_input(
                1, self._constant(weights, linear, "weights", self._ties.of_value(old))
            )

    def _become_bias_add(self, step: _Step, bias: Array, ties: list[Tie]) -> None:
        node = step.node
        attrs = {k: v for k, v in node.attrs.items() if k.startswith("_") and k != OUTPUT_SHAPES}
        attrs["data_format"] = AttrValue(string=step.channels.data_format)
        node.become(
            "BiasAdd", [node.inputs[step.position], self._constant(bias, node, "bias", ties)], attrs
        )
        node.values = {0: node.output()}

    def _constant(self, array: Array, reader: Node, stem: str, ties: list[Tie]) -> Value:
        node = reader.graph.add_constant(array, id=f"{reader.id}/{stem}", before=reader)
        node.device = reader.device
        self._ties.bind(node, ties)
        return node.output()


def _batch_norm(steps: list[_Step]) -> list[_Step]:
    """Up to the shift that follows the last scale; without a scale, only a bias. No other
    additions are regrouped, since they may be there to keep a value from zero."""
    ends = [
        end
        for end, step in enumerate(steps, 1)
        if step.channels.data_format
        and (
            any(s.node.op in SCALES for s in steps[max(end - 2, 0) : end])
            or (end == 1 and step.node.op in ADDS)
        )
    ]
    require(ends)
    return steps[: ends[-1]]
