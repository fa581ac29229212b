"""Turns the built graph into ONNX's messages, with unique names and without unread nodes."""

from collections.abc import Callable, Hashable, Mapping
from typing import Any

import numpy as np
import onnx
from onnx import helper

from graphdef_ir.converter.analysis.shapes.dims import Dim
from graphdef_ir.converter.ir.names import NameMaker
from graphdef_ir.converter.ir.order import reachable
from graphdef_ir.converter.ir.values import dtypes
from graphdef_ir.converter.ir.values.elements import Array
from graphdef_ir.converter.targets.onnx import kernels
from graphdef_ir.converter.targets.onnx.builder import DType
from graphdef_ir.converter.targets.onnx.graph import Constant, Graph, Input, Op, Source, Tensor
from graphdef_ir.converter.targets.onnx.weights import element_type, tensor_message

# Constants of at most this many elements are shared if they are equal.
_MAX_SHARED = 64


def to_model(
    graph: Graph,
    inputs: Mapping[str, Tensor],
    outputs: Mapping[str, Tensor],
    store: Callable[[Array, str], onnx.TensorProto],
) -> onnx.ModelProto:
    """`inputs` and `outputs` are by their ONNX names. `store` makes the message of a constant."""
    writer = _Writer(inputs, outputs)
    graph.inputs, graph.outputs = list(inputs.values()), list(outputs.values())
    main = writer.graph(graph, "main", list(outputs))
    imports = [helper.make_opsetid(*item) for item in writer.opsets.items()]
    ir_version = helper.find_min_ir_version_for(imports)
    model = helper.make_model(main, opset_imports=imports, ir_version=ir_version)
    model.producer_name = "graphdef-ir"
    for name, array in writer.constants.items():
        model.graph.initializer.append(store(array, name))
    return model


class _Writer:
    def __init__(self, inputs: Mapping[str, Tensor], outputs: Mapping[str, Tensor]) -> None:
        self._live = reachable(
            (tensor.source for tensor in outputs.values()),
            lambda source: (x.source for x in source.reads()) if isinstance(source, Op) else (),
        )
        self._maker, self._node_names = NameMaker([*inputs, *outputs]), NameMaker([])
        self._names: dict[Hashable, str] = {_key(x): name for name, x in inputs.items()}
        self._free_sizes: dict[Dim, str] = {}
        self.constants: dict[str, Array] = {}
        for name, x in inputs.items():
            # An initializer with the name of an input is that input's default.
            if isinstance(x.source, Input) and x.source.default is not None:
                self.constants[name] = x.source.default
        self.opsets = {"": kernels.OPSET}

    def graph(self, graph: Graph, name: str, output_names: list[str] | None = None) -> Any:
        """Each output must come from a node of this very graph, under a name of its own."""
        is_main = output_names is not None
        names = output_names or [self._maker.fresh(f"{name}/output") for _ in graph.outputs]
        own, copies = set[Source](graph.ops), []
        for output, wanted in zip(graph.outputs, names, strict=True):
            if output.source in own and _key(output) not in self._names:
                self._names[_key(output)] = wanted
            elif self._names.get(_key(output)) != wanted:
                copies.append((output, wanted))
        inputs = [self._info(self._name(x), x, is_main) for x in graph.inputs]
        nodes = [self._node(op) for op in graph.ops if op in self._live]
        for x, copy in copies:
            label = self._node_names.fresh(copy)
            nodes.append(helper.make_node("Identity", [self._name(x)], [copy], label))
        outputs = [self._info(n, x, is_main) for n, x in zip(names, graph.outputs, strict=True)]
        return helper.make_graph(nodes, name, inputs, outputs)

    def _node(self, op: Op) -> Any:
        domain, version = _opset_of(op)
        self.opsets[domain] = max(self.opsets.get(domain, 0), version)
        name = self._node_names.fresh(op.name)
        inputs = [self._name(x) if x else "" for x in op.inputs]
        outputs = [self._name(Tensor(op, "", index)) for index in range(op.output_count)]
        attrs = {key: self._attr(value, f"{name}/{key}") for key, value in op.attrs.items()}
        if op.op_type == "Loop":  # ONNX Runtime must know that the count and the flag are scalars.
            for scalar in attrs["body"].input[:2]:
                scalar.type.tensor_type.shape.SetInParent()
        return helper.make_node(op.op_type, inputs, outputs, name, domain=domain or None, **attrs)

    def _attr(self, value: Any, name: str) -> Any:
        if isinstance(value, Graph):
            return self.graph(value, name)
        if isinstance(value, np.ndarray):
            return tensor_message(value)
        return _element_type(value) if isinstance(value, DType) else value

    def _name(self, x: Tensor) -> str:
        if (key := _key(x)) not in self._names:
            self._names[key] = self._maker.fresh(f"{x.source.name}:{x.index}")
            if isinstance(x.source, Constant):
                self.constants[self._names[key]] = x.source.array
        return self._names[key]

    def _info(self, name: str, x: Tensor, is_main: bool) -> Any:
        """A subgraph states no shapes, since they may change from one pass to the next."""
        shape = None
        if is_main and x.shape is not None:
            shape = [self._size(size, f"{name}_{axis}") for axis, size in enumerate(x.shape)]
        if x.is_sequence:
            return helper.make_tensor_sequence_value_info(name, _element_type(x.dtype), shape)
        return helper.make_tensor_value_info(name, _element_type(x.dtype), shape)

    def _size(self, size: Dim, name: str) -> int | str:
        """Free sizes that are sure to be equal share a name."""
        if isinstance(size, int):
            return size
        return name if size is None else self._free_sizes.setdefault(size, name)


def _opset_of(op: Op) -> tuple[str, int]:
    """The domain of an op, and the first version of it that will do."""
    schema = kernels.schema_of(op.op_type)
    if op.op_type == "Equal" and op.inputs[0] and op.inputs[0].dtype == "string":
        return "", 19
    return schema.domain, kernels.ML_OPSET if schema.domain else schema.since_version


def _key(x: Tensor) -> Hashable:
    array = x.array
    if array is None or array.size > _MAX_SHARED or array.dtype == object:
        return x.source, x.index
    return x.dtype, array.shape, array.tobytes()


def _element_type(dtype: str) -> int:
    layout = np.dtype(bool) if dtype == "bool" else dtypes.BY_NAME[dtype].array
    return element_type(layout)
