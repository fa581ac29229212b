"""The edit `fold_batch_norms`: folds scales and shifts into the weights before them."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from graphdef_ir.converter.analysis.evaluation.budget import FREE_BYTES, stored_bytes
from graphdef_ir.converter.analysis.evaluation.constants import Evaluator
from graphdef_ir.converter.analysis.evaluation.kernel import FLOATS, TooLarge, Unsure, require
from graphdef_ir.converter.analysis.evaluation.kernel_table import is_well_formed
from graphdef_ir.converter.findings import quote
from graphdef_ir.converter.ir.families import CONVOLUTIONS, SHAPE_READERS
from graphdef_ir.converter.ir.module import Module
from graphdef_ir.converter.ir.node import Node, Value
from graphdef_ir.converter.ir.order import reachable
from graphdef_ir.converter.ir.shapes import OUTPUT_SHAPES
from graphdef_ir.converter.ir.tensor import tensor_of
from graphdef_ir.converter.ir.values.dtypes import numpy_name
from graphdef_ir.converter.ir.values.elements import Array
from graphdef_ir.converter.passes.folding.affine import (
    AFFINE,
    BIAS_ADDS,
    MOVES,
    SCALES,
    Affine,
    Channels,
    Move,
    affine_of,
    is_channels_first,
)
from graphdef_ir.converter.passes.folding.dependencies import Dependencies, Dependency
from graphdef_ir.converter.passes.folding.fold_constants import note_for
from graphdef_ir.converter.passes.folding.inferred_values import InferredValues
from graphdef_ir.converter.rewrite.rewriter import Rewriter
from graphdef_ir.schemas.simplifying import FoldBatchNorms
from graphdef_ir.schemas.values import AttrValue

# Input 1 of each is its weights. These are their rank, and the axes that span the output channels.
_LINEAR = {
    **{op: (kind.rank, kind.output_axes) for op, kind in CONVOLUTIONS.items()},
    **dict.fromkeys(("MatMul", "BatchMatMul", "BatchMatMulV2", "BatchMatMulV3"), (2, (1,))),
}
# The operands of a batch norm are about six ops deep.
_MAX_DEPTH = 32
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
    """What all steps up to this one compute together."""


class _Plan(NamedTuple):
    linear: Node
    steps: list[_Step]
    weights: Array | None
    """None if the weights do not change."""
    bias: Array


def fold_batch_norms(rewriter: Rewriter, _: FoldBatchNorms) -> None:
    module = rewriter.module
    nodes = [node for graph in module.graphs for node in graph.nodes if node.op in _LINEAR]
    if not nodes:
        return
    folder = _Folder(module)
    for node in nodes:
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


class _Operands(Evaluator):
    """Computes weights and the operands of batch norms, and tracks what they wait for."""

    def __init__(self, module: Module) -> None:
        super().__init__(module)
        self.dependencies = Dependencies(module, self.constants.written)

    def array(self, value: Value) -> Array:
        require(self.is_constant(value, _MAX_DEPTH))
        return super().array(value)

    def _compute(self, value: Value, operands: list[Array]) -> Array:
        array = super()._compute(value, operands)
        if operands:
            self.dependencies.redirect_to_inputs(value.producer)
        return array

    def storage(self, value: Value) -> tuple[int, int]:
        """Return the bytes that the model stores for a constant, and the most readers they have."""
        values = reachable([value], self._operands)
        sizes = {v: stored_bytes(tensor) for v in values if (tensor := self.constants.tensor(v))}
        # Small ones, such as a permutation, are shared by all layers.
        path = [value, *(one for one in values if sizes.get(one, FREE_BYTES) >= FREE_BYTES)]
        return sum(sizes.values()), max(len(one.uses) for one in path)


class _Folder:
    def __init__(self, module: Module) -> None:
        self._operands = _Operands(module)
        self._dependencies = self._operands.dependencies
        self._inferred = InferredValues(module, self._operands.constants.written)

    def plan(self, linear: Node) -> _Plan:
        """Return the new weights and bias of `linear`, or raise `Unsure`."""
        self._operands.forget()
        require(not linear.is_erased and is_well_formed(linear))
        require(self._operands.is_constant(linear.inputs[1], _MAX_DEPTH))
        chain = [*self._chain(linear)]
        require([node.op for node, _ in chain if node.op in AFFINE] not in ([], ["BiasAdd"]))
        weights, (rank, axes) = self._operands.array(linear.inputs[1]), _LINEAR[linear.op]
        require(weights.ndim == rank and weights.size)
        dtype = numpy_name(weights.dtype)
        require(dtype in FLOATS and dtype == linear.output().dtype)
        axes = (0,) if linear.attr("transpose_b") or linear.attr("adj_y") else axes
        spread = [size if axis in axes else 1 for axis, size in enumerate(weights.shape)]
        steps = _batch_norm(self._steps(chain, self._channels(linear, math.prod(spread))))
        scale, shift = steps[-1].affine
        bias = shift.astype(weights.dtype)
        if len(steps) == 1 and steps[0].node.op in BIAS_ADDS:
            require(steps[0].node.op != "BiasAdd")
            # Not `shift`, in which a -0.0 has been added to 0.0.
            given = steps[0].node.inputs[1 - steps[0].position]
            return _Plan(linear, steps, None, self._operands.array(given).reshape(-1))
        stored, readers = self._operands.storage(linear.inputs[1])
        if weights.nbytes > FREE_BYTES + (stored if readers <= _MAX_COPIES else 0):
            raise TooLarge
        exact = np.multiply(weights, scale.reshape(spread), dtype=np.float64)
        scaled = exact.astype(weights.dtype)
        require(np.isfinite(scaled).all())
        # The products would have to cancel a large bias, and would keep few digits or overflow.
        require((np.abs(shift) <= _MAX_BIAS[dtype]).all())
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
        """Yield the chain of sole readers after `node`, each with the index of its input."""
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
            if not all(self._operands.is_constant(other, _MAX_DEPTH) for other in others):
                return False
        elif node.op not in MOVES:
            return False
        return is_well_formed(node) and not any(v.port and v.uses for v in node.values.values())

    def _steps(self, chain: list[tuple[Node, int]], channels: Channels) -> list[_Step]:
        """Return the steps of `chain`, as long as each treats all elements of a channel alike."""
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
        needs: list[Dependency] = []
        for node, index, _, _ in plan.steps:
            others = (value for at, value in enumerate(node.inputs) if at != index)
            needs += [need for value in others for need in self._dependencies.of_value(value)]
        for step in earlier:
            last.node.add_control_inputs(step.node.control_inputs)
            step.node.output().replace_all_uses_with(step.node.inputs[step.position])
            step.node.replacement = last.node
        if plan.weights is not None:
            before.append(plan.linear.inputs[1].producer)
            self._set_weights(plan.linear, plan.weights)
        self._become_bias_add(last, plan.bias, needs)
        plan.linear.graph.erase(step.node for step in earlier)
        self._dependencies.erase_unused(before)

    def _set_weights(self, linear: Node, weights: Array) -> None:
        old = linear.inputs[1]
        if old.constant and len(old.uses) == 1 and not old.producer.is_anchored:
            old.producer.update_attrs({"value": AttrValue(tensor=tensor_of(weights))})
        else:
            needs = self._dependencies.of_value(old)
            linear.set_input(1, self._dependencies.add_constant(weights, linear, "weights", needs))

    def _become_bias_add(self, step: _Step, bias: Array, needs: list[Dependency]) -> None:
        node = step.node
        attrs = {k: v for k, v in node.attrs.items() if k.startswith("_") and k != OUTPUT_SHAPES}
        attrs["data_format"] = AttrValue(string=step.channels.data_format)
        constant = self._dependencies.add_constant(bias, node, "bias", needs)
        node.become("BiasAdd", [node.inputs[step.position], constant], attrs)
        node.values = {0: node.output()}


def _batch_norm(steps: list[_Step]) -> list[_Step]:
    """Return the steps up to the shift after the last scale, or without a scale, only a bias.

    No other additions are regrouped, since they may be there to keep a value from zero.
    """
    ends = [
        end
        for end, step in enumerate(steps, 1)
        if step.channels.data_format
        and (
            any(s.node.op in SCALES for s in steps[max(end - 2, 0) : end])
            or (end == 1 and step.node.op in BIAS_ADDS)
        )
    ]
    require(ends)
    return steps[: ends[-1]]
