"""Adds ONNX nodes, so that a lowering reads as its formula: `b.Add(x, b.Mul(y, 2))`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from graphdef_ir.converter.ir.values import dtypes
from graphdef_ir.converter.passes.quantization.quantize import MIN_ELEMENTS
from graphdef_ir.converter.targets.onnx import kernels
from graphdef_ir.converter.targets.onnx.graph import Constant, Graph, Op, Source, Tensor

Operand = Any
"""A `Tensor`, None for an optional input that is left out, or what numpy makes an array of."""


class Builder:
    """Any ONNX op with one output is a method. Its attrs are keyword arguments.

    A number, list or array becomes a constant of the dtype that the op wants. Where ONNX Runtime
    has no kernel for a dtype, the op computes in another, between Casts.
    """

    def __init__(self, graph: Graph, name: str) -> None:
        self.graph, self.name = graph, name
        self.narrowed: set[str] = set()
        """The ops that compute in float32 although they were given float64."""

    def __getattr__(self, op_type: str) -> Callable[..., Tensor]:
        if not op_type[0].isupper():
            raise AttributeError(op_type)
        return lambda *operands, **attrs: self.op(op_type, 1, *operands, **attrs)[0]

    def op(self, op_type: str, count: int, *operands: Operand, **attrs: Any) -> list[Tensor]:
        """Adds an op with `count` outputs, whose dtypes follow from those of its inputs."""
        schema = kernels.schema_of(op_type)
        variables = kernels.type_variables(schema.inputs, len(operands))
        given = _bound_dtypes(op_type, variables, operands)
        used = {v: kernels.kernel_dtype(op_type, v, dtype) for v, dtype in given.items()}
        if any((given[v], used[v]) == ("float64", "float32") for v in given):
            self.narrowed.add(op_type)
        inputs = [
            None if operand is None else self.cast(self.tensor(operand, given[v]), used[v])
            for operand, v in zip(operands, variables, strict=True)
        ]
        results = kernels.type_variables(schema.outputs, count)
        types = [used.get(v) or _only_dtype(op_type, v) for v in results]
        outputs = zip(self.add(op_type, inputs, types, **attrs), results, strict=True)
        return [self.cast(output, given.get(v, output.dtype)) for output, v in outputs]

    def add(
        self, op_type: str, inputs: Sequence[Tensor | None], types: Sequence[str], **attrs: Any
    ) -> list[Tensor]:
        """Adds an op just as it is given, for one whose attrs or subgraphs decide its dtypes."""
        node = Op(f"{self.name}/{op_type}", op_type, list(inputs), attrs, len(types))
        self.graph.ops.append(node)
        return [Tensor(node, dtype, index) for index, dtype in enumerate(types)]

    def Gather(self, x: Operand, indices: Operand, axis: int | None = None) -> Tensor:
        """ONNX Runtime copies only the first string of each row, so those are picked one by one."""
        if isinstance(x, Tensor) and x.dtype == "string" and len(x.shape or ()) != 1:
            places = self.reshape(self.Range(0, self.Size(x), 1), self.sizes(x))
            x, indices, axis = self.reshape(x, -1), self.Gather(places, indices, axis), None
        return self.op("Gather", 1, x, indices, axis=axis)[0]

    def Div(self, x: Operand, y: Operand) -> Tensor:
        """ONNX Runtime would fuse `1 / y * z` into `z / y`, losing a rounding or an axis."""
        [quotient] = self.op("Div", 1, x, y)
        top = self.tensor(x, "float64").array
        if top is not None and top.size == top.sum() == 1 and (top.ndim or not quotient.is_float):
            return self.unfused(quotient)
        return quotient

    def unfused(self, x: Tensor) -> Tensor:
        """Return `x` unchanged, behind a node that stops ONNX Runtime from fusing its neighbors."""
        return self.Max(x, x)

    def const(self, value: Any, dtype: str) -> Tensor:
        layout = bool if dtype == "bool" else dtypes.BY_NAME[dtype].array
        array = np.asarray(value).astype(layout, copy=False)
        return Tensor(Constant(f"{self.name}/Const", array), dtype, shape=array.shape)

    def tensor(self, operand: Operand, dtype: str) -> Tensor:
        """A tensor as it is, and anything else as a constant of `dtype`."""
        return operand if isinstance(operand, Tensor) else self.const(operand, dtype)

    def cast(self, x: Tensor, dtype: str) -> Tensor:
        if x.dtype == dtype:
            return x
        is_weight = x.dtype == "float16" and x.array is not None and x.array.size >= MIN_ELEMENTS
        if x.array is not None and "string" not in (x.dtype, dtype) and not is_weight:
            return self.const(x.array, dtype)
        return replace(self.add("Cast", [x], [dtype], to=DType(dtype))[0], shape=x.shape)

    def transpose(self, x: Tensor, perm: Sequence[int]) -> Tensor:
        """Joins a Transpose that gave `x`, so that two which undo each other leave nothing."""
        shape = x.shape and tuple(x.shape[axis] for axis in perm)
        if x.array is not None:
            transposed = Constant(x.source.name, x.array.transpose(perm))
            return Tensor(transposed, x.dtype, shape=shape)
        if isinstance(op := x.source, Op) and op.op_type in ("Cast", "DequantizeLinear"):
            # A weight that is stored in fewer bits is transposed as it is stored.
            stored, attrs = op.inputs[0], dict(op.attrs)
            if stored and stored.array is not None:
                if attrs.get("axis") is not None:
                    attrs["axis"] = list(perm).index(attrs["axis"])
                inputs = [self.transpose(stored, perm), *op.inputs[1:]]
                return replace(self.add(op.op_type, inputs, [x.dtype], **attrs)[0], shape=shape)
        if isinstance(op, Op) and op.op_type == "Transpose" and op.inputs[0]:
            x, perm = op.inputs[0], [op.attrs["perm"][axis] for axis in perm]
        is_identity = list(perm) == sorted(perm)
        return replace(x if is_identity else self.Transpose(x, perm=list(perm)), shape=shape)

    def sizes(self, x: Tensor, start: int = 0, end: int | None = None) -> Tensor:
        """`x.shape[start:end]` as an int64 vector, which is a constant where it can be."""
        dims = None if x.shape is None else x.shape[start:end]
        if dims is not None and all(isinstance(size, int) for size in dims):
            return self.const(dims, "int64")
        sizes = self.Shape(x, start=start, end=end)
        return replace(sizes, shape=None if dims is None else (len(dims),))

    def vector(self, *pieces: Operand) -> Tensor:
        """Joins numbers, lists, scalars and vectors into one int64 vector, such as a shape."""
        parts = [self.cast(self.tensor(piece, "int64"), "int64") for piece in pieces]
        arrays = [part.array for part in parts if part.array is not None]
        if len(arrays) == len(parts):
            return self.const([size for array in arrays for size in array.flat], "int64")
        flat = [self._flat(part) for part in parts]
        return flat[0] if len(flat) == 1 else self.Concat(*flat, axis=0)

    def reshape(self, x: Tensor, *pieces: Operand) -> Tensor:
        """Reshapes to `vector(*pieces)`, in which 0 means 0, as it does in TensorFlow."""
        shape = self.vector(*pieces)
        if x.array is not None and shape.array is not None:
            return self.const(x.array.reshape(shape.array), x.dtype)
        has_no_zero = shape.array is not None and shape.array.all()
        return self.Reshape(x, shape, allowzero=None if has_no_zero else 1)

    def subgraph(self, build: Callable[..., Sequence[Tensor]], *like: Tensor) -> Graph:
        """A branch or a body. `build` gets an input like each of `like`, and returns outputs."""
        inputs = [replace(x, source=Source(f"{self.name}/input"), index=0) for x in like]
        outer, self.graph = self.graph, Graph(inputs)
        try:
            self.graph.outputs = list(build(*inputs))
            return self.graph
        finally:
            self.graph = outer

    def _flat(self, x: Tensor) -> Tensor:
        return x if x.shape is not None and x.rank == 1 else self.reshape(x, -1)


class DType(str):
    """An attr that is a dtype, by TensorFlow's name for it."""


def _bound_dtypes(
    op_type: str, variables: list[str], operands: Sequence[Operand]
) -> dict[str, str]:
    """The dtype of each type variable: that of its first tensor, or else one for its literals."""
    pairs = [pair for pair in zip(variables, operands, strict=True) if pair[1] is not None]
    bound = {v: operand.dtype for v, operand in reversed(pairs) if isinstance(operand, Tensor)}
    for variable, operand in pairs:
        if variable not in bound:
            allowed = kernels.allowed_dtypes(op_type, variable)
            usual = {"f": "float32", "b": "bool", "O": "string"}.get(np.asarray(operand).dtype.kind)
            bound[variable] = next(d for d in (usual or "int64", "int64", *allowed) if d in allowed)
    return bound


def _only_dtype(op_type: str, variable: str) -> str:
    [dtype] = kernels.allowed_dtypes(op_type, variable)
    return dtype
