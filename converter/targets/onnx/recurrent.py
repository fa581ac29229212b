"""Recognises a While that is an LSTM or a GRU, by what its body computes, and writes ONNX's op.

Each gate is read as an affine function of the step's input and the state. So it does not matter
whether the body multiplies once and splits, or splits the weights and multiplies for each gate.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import permutations
from typing import Any, NamedTuple, TypeVar

import numpy as np

from graphdef_ir.converter.analysis.evaluation.constants import Evaluator
from graphdef_ir.converter.analysis.evaluation.kernel import Unsure, require
from graphdef_ir.converter.analysis.identities import behind_identities, is_loop_invariant
from graphdef_ir.converter.analysis.shapes.inference import Shapes
from graphdef_ir.converter.ir.calls import CallSite
from graphdef_ir.converter.ir.families import ADDS
from graphdef_ir.converter.ir.interface import Arg
from graphdef_ir.converter.ir.node import Value
from graphdef_ir.converter.ir.values.elements import Array
from graphdef_ir.converter.targets.onnx import tensor_lists
from graphdef_ir.converter.targets.onnx.graph import Tensor
from graphdef_ir.converter.targets.onnx.indices import cut, item, size
from graphdef_ir.converter.targets.onnx.layer_norms import producer_of
from graphdef_ir.converter.targets.onnx.loops import is_counter, is_number, read_ports
from graphdef_ir.converter.targets.onnx.lowering import Lowered, NodeBuilder

T = TypeVar("T")
_ACTIVATIONS = ("Sigmoid", "Tanh", "Relu")
_MAX_DEPTH = 8
Affine = dict[Value | None, Array]
"""The sum of each key times its matrix. The key None has the bias."""


class _Cell(NamedTuple):
    op_type: str
    states: list[int]
    """The positions of h, and of an LSTM's c, among the loop's values."""
    weights: list[Array]
    """W, R and B, for one direction."""
    attrs: dict[str, Any]


def as_recurrent_op(
    b: NodeBuilder, site: CallSite, operands: Sequence[Lowered]
) -> list[Lowered] | None:
    """The loop's outputs, or None unless all that is read of them comes from one LSTM or GRU."""
    try:
        return _Loop(b, site, operands).lower()
    except Unsure:
        return None


class _Loop:
    """Each method raises `Unsure` where the loop is not what it looks for."""

    def __init__(self, b: NodeBuilder, site: CallSite, operands: Sequence[Lowered]) -> None:
        self._b, self._site, self._operands = b, site, operands
        self._cond, self._body = site.callees
        self._args = [arg.output() for arg in self._body.args]
        self._results = [behind_identities(result.inputs[0]) for result in self._body.results]
        self._evaluator = site.node.graph.module.analysis(Evaluator, site.node.graph.module)
        reads = [node for node in self._body.nodes if node.op == "TensorListGetItem"]
        require(len(reads) == 1 and reads[0].output().dtype == "float32")
        self._x = reads[0].output()
        source, index, _ = _inputs(self._x, "TensorListGetItem")
        port = _position(source)
        require(is_loop_invariant(self._body, port) and is_counter(self._site, index))
        self._sequence: Tensor = operands[port].stacked
        require(self._sequence and len(self._sequence.shape or ()) == 3)
        self._steps = self._sequence.dims[0]

    def lower(self) -> list[Lowered]:
        self._require_whole_sequence(behind_identities(self._cond.results[0].inputs[0]))
        states = [port for port, arg in enumerate(self._args) if arg.dtype == "float32"]
        states = [port for port in states if not is_loop_invariant(self._body, port)]
        require(len(states) in (1, 2))
        cell = _first(self._gru if len(states) == 1 else self._lstm, states)
        lists = [port for port in read_ports(self._site.node) if port not in states]
        keeps_all = {port: self._keeps_all(port, self._results[cell.states[0]]) for port in lists}

        b, outputs = self._b, list[Lowered]([None] * len(self._args))
        every, *last = _run(b, cell, self._sequence, [self._operands[p] for p in cell.states])
        for port, state in zip(cell.states, last, strict=True):
            outputs[port] = state
        for port in lists:
            stacked = every
            if not keeps_all[port]:  # Without any step, the one item is unset.
                has_steps = b.Greater(size(b, self._sequence, 0), 0)
                stacked = b.Unsqueeze(b.Where(has_steps, last[0], 0), [0])
            held = tensor_lists.from_tensor(b, stacked)
            outputs[port] = replace(held, element_shape=self._operands[port].element_shape)
        return outputs

    def _require_whole_sequence(self, test: Value) -> None:
        """The cond must say no more than that each counter is below the length of the sequence."""
        for one in _inputs(test, "LogicalAnd") if test.producer.op == "LogicalAnd" else [test]:
            counter, limit = _inputs(one, "Less")
            require(is_counter(self._site, counter) and self._steps is not None)
            if isinstance(limit.producer, Arg):
                require(is_loop_invariant(self._body, _position(limit)))
                limit = self._site.operands[_position(limit)]
            else:
                require(isinstance(self._steps, int))  # A function has symbols of its own.
            known = self._b.lowering.shapes.type(limit)
            require(known.shape == () and known.elements == (self._steps,))

    def _keeps_all(self, port: int, h: Value) -> bool:
        """Whether the list at `port` gets `h` of every step. Otherwise it holds just the last."""
        before, index, written = _inputs(self._results[port], "TensorListSetItem")
        handle = self._b.lowering.shapes.type(self._site.operands[port]).handle
        require(before is self._args[port] and written is h)
        if handle and handle.length == 1 and is_number(index, 0):
            return False
        require(handle and handle.length == self._steps and is_counter(self._site, index))
        return True

    def _lstm(self, h_port: int, c_port: int) -> _Cell:
        """c' = f * c + i * g, and h' = o * activation(c')."""
        h, c, new_c = self._args[h_port], self._args[c_port], self._results[c_port]

        def cell(o: Value, squashed: Value, kept: Value, added: Value) -> _Cell:
            require(_inputs(squashed, *_ACTIVATIONS) == [new_c])
            f = _other(_inputs(kept, "Mul"), c)
            i, g = sorted(_inputs(added, "Mul"), key=lambda v: v.producer.op != f.producer.op)
            require(i.producer.op == o.producer.op == f.producer.op)
            weights = _weights([self._gate(gate) for gate in (i, o, f, g)], self._x, [h] * 4)
            activations = [gate.producer.op for gate in (f, g, squashed)]
            return _Cell("LSTM", [h_port, c_port], weights, {"activations": activations})

        terms, factors = _inputs(new_c, *ADDS), _inputs(self._results[h_port], "Mul")
        return _first(lambda *pair: _first(partial(cell, *pair), terms), factors)

    def _gru(self, port: int) -> _Cell:
        """h' = z * h + (1 - z) * candidate."""
        h = self._args[port]

        def cell(kept: Value, added: Value) -> _Cell:
            z = _other(_inputs(kept, "Mul"), h)
            rest, candidate = sorted(_inputs(added, "Mul"), key=lambda v: v.producer.op != "Sub")
            one, same_z = _inputs(rest, "Sub")
            require(is_number(one, 1) and same_z is z)
            [total] = _inputs(candidate, *_ACTIVATIONS)
            summands = _inputs(total, *ADDS)
            if is_after := any(value.producer.op == "Mul" for value in summands):
                r, weights = _first(partial(self._reset_after, z, h), summands)
            else:
                r, weights = self._reset_before(z, h, self._affine(total))
            require(r.producer.op == z.producer.op)
            activations = [z.producer.op, candidate.producer.op]
            attrs = {"activations": activations, "linear_before_reset": int(is_after)}
            return _Cell("GRU", [port], weights, attrs)

        return _first(cell, _inputs(self._results[port], *ADDS))

    def _reset_after(self, z: Value, h: Value, plain: Value, reset: Value) -> tuple[Value, Any]:
        """The candidate is of x W + b + r * (h R + b')."""
        r, inner = sorted(_inputs(reset, "Mul"), key=lambda v: v.producer.op not in _ACTIVATIONS)
        of_x, of_h = self._affine(plain), self._affine(inner)
        require(h not in of_x and self._x not in of_h)
        inner_bias = of_h.pop(None, None)
        gates = [self._gate(z), self._gate(r), _sum(of_x, of_h)]
        w, recurrent, bias = _weights(gates, self._x, [h] * 3)
        if inner_bias is not None:
            bias[-len(inner_bias) :] = inner_bias
        return r, [w, recurrent, bias]

    def _reset_before(self, z: Value, h: Value, candidate: Affine) -> tuple[Value, Any]:
        """The candidate is of x W + (r * h) R + b."""
        reset = next((key for key in candidate if key and key is not self._x), h)
        r = _other(_inputs(reset, "Mul"), h)
        return r, _weights([self._gate(z), self._gate(r), candidate], self._x, [h, h, reset])

    def _gate(self, value: Value) -> Affine:
        return self._affine(_inputs(value, *_ACTIVATIONS)[0])

    def _affine(self, value: Value, depth: int = 0) -> Affine:
        node = value.producer
        require(depth < _MAX_DEPTH)
        if self._evaluator.is_constant(value):
            bias = self._evaluator.array(value)
            require(bias.ndim == 1)
            return {None: bias}
        if node.op == "MatMul":
            left, right = _inputs(value, "MatMul")
            require(not node.attr("transpose_a"))
            matrix = self._evaluator.array(right)
            return {left: matrix.T if node.attr("transpose_b") else matrix}
        inputs = _inputs(value, *ADDS, "BiasAdd", "Split", "SplitV", "StridedSlice")
        if node.op in (*ADDS, "BiasAdd"):
            return _sum(*(self._affine(one, depth + 1) for one in inputs))
        whole = self._affine(inputs[node.op == "Split"], depth + 1)
        return {key: self._columns(value, array) for key, array in whole.items()}

    def _columns(self, value: Value, array: Array) -> Array:
        """Cuts the last axis of `array` as the producer of `value` cuts that of a matrix."""
        node, constant = value.producer, self._evaluator.array
        if node.op == "StridedSlice":
            begin, end, strides = (constant(one).tolist() for one in node.inputs[1:])
            masks = [node.attr(f"{name}_mask") for name in ("ellipsis", "new_axis", "shrink_axis")]
            from_start, to_end = node.attr("begin_mask"), node.attr("end_mask")
            require(strides == [1, 1] and not any(masks) and from_start & to_end & 1)
            return array[..., None if from_start & 2 else begin[1] : None if to_end & 2 else end[1]]
        require(constant(node.inputs[0 if node.op == "Split" else 2]).item() in (1, -1))
        if node.op == "Split":
            return np.array_split(array, node.attr("num_split"), -1)[value.port]
        sizes = constant(node.inputs[1])
        sizes = np.where(sizes < 0, array.shape[-1] - sizes.sum() - 1, sizes)
        return np.split(array, sizes.cumsum(), -1)[value.port]


def _run(b: NodeBuilder, cell: _Cell, x: Tensor, states: list[Tensor]) -> list[Tensor]:
    """Adds the op, and returns h of every step and then the last states.

    ONNX Runtime aborts its process on an empty batch or sequence, so those are padded to size 1.
    """
    sizes, units = b.sizes(x, 0, 2), cell.weights[1].shape[1]
    steps, batch = item(b, sizes, 0), item(b, sizes, 1)
    initial = [b.Expand(state, b.vector(1, batch, units)) for state in states]
    if may_be_empty := not all(isinstance(dim, int) and dim for dim in x.dims[:2]):
        lacking = b.cast(b.Equal(sizes, 0), "int64")
        x = b.Pad(x, b.vector(0, 0, 0, lacking, 0))
        initial = [b.Pad(h, b.vector(0, 0, 0, 0, item(b, lacking, 1), 0)) for h in initial]
    inputs = [x, *(weights[None] for weights in cell.weights), None, *initial]
    every, *last = b.op(cell.op_type, 1 + len(states), *inputs, hidden_size=units, **cell.attrs)
    if may_be_empty:
        every = b.Slice(every, [0, 0], sizes, [0, 2])
        pairs = zip(last, initial, strict=True)
        last = [cut(b, b.Where(b.Greater(steps, 0), *pair), 0, batch, 1) for pair in pairs]
    return [b.Squeeze(every, [1]), *(b.Squeeze(state, [0]) for state in last)]


def _weights(gates: list[Affine], x: Value, states: list[Value]) -> list[Array]:
    """W, R and B of gates that each depend on `x` and on their state, and on nothing else."""
    pairs = list(zip(gates, states, strict=True))
    require(all(gate.keys() - {None} == {x, h} for gate, h in pairs))
    units = len(gates[0][states[0]])
    require(all(array.shape[-1] == units for gate in gates for array in gate.values()))
    zeros = np.zeros(units, np.float32)
    return [
        np.concatenate([gate[x].T for gate in gates]),
        np.concatenate([gate[h].T for gate, h in pairs]),
        np.concatenate([*(gate.get(None, zeros) for gate in gates), *[zeros] * len(gates)]),
    ]


def _sum(one: Affine, other: Affine) -> Affine:
    require(len({array.shape[-1] for array in (*one.values(), *other.values())}) == 1)
    return one | other | {key: one[key] + other[key] for key in one if key in other}


def _inputs(value: Value, *ops: str) -> list[Value]:
    return [_without_mask(behind_identities(one)) for one in producer_of(value, *ops).inputs]


def _without_mask(value: Value) -> Value:
    """Looks through the product with ones that tf-keras leaves of a dropout."""
    if value.producer.op != "Mul":
        return value
    x, mask = map(behind_identities, value.producer.inputs)
    module, maker = value.producer.graph.module, mask.producer
    before, after = (module.analysis(Shapes, module).type(one).shape for one in (x, value))
    is_ones = (
        maker.op == "OnesLike"
        or (maker.op == "Fill" and is_number(maker.inputs[1], 1))
        or (mask.constant and (mask.constant.numpy() == 1).all())
    )
    return x if is_ones and before and before == after and None not in before else value


def _other(pair: list[Value], known: Value) -> Value:
    require(known in pair)
    return pair[pair[0] is known]


def _position(value: Value) -> int:
    if not isinstance(arg := value.producer, Arg):
        raise Unsure
    return arg.graph.args.index(arg)


def _first(match: Callable[..., T], items: Sequence[Any]) -> T:
    """What `match` gives for the first order of `items` that it takes."""
    for order in permutations(items):
        with suppress(Unsure):
            return match(*order)
    raise Unsure
