"""The inputs and outputs of an ONNX model: their names, defaults, layouts and ranks."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from graphdef_ir.converter.analysis.shapes.dims import Dims
from graphdef_ir.converter.analysis.shapes.inference import Shapes
from graphdef_ir.converter.errors import InvalidError
from graphdef_ir.converter.findings import quote, suggest
from graphdef_ir.converter.ir.names import NameMaker
from graphdef_ir.converter.ir.node import Value
from graphdef_ir.converter.ir.signatures import Signature
from graphdef_ir.converter.ir.values import dtypes
from graphdef_ir.converter.targets.onnx.builder import Builder
from graphdef_ir.converter.targets.onnx.graph import Graph, Input, Tensor
from graphdef_ir.schemas import containers
from graphdef_ir.schemas.options import ExportOptions


class Interface:
    """The ends of the main graph by the signature's keys, as the file declares them."""

    def __init__(self, signature: Signature, options: ExportOptions) -> None:
        self.graph, self._signature = Graph(), signature
        self._nchw_inputs = _keys("inputs", options.inputs_as_nchw, signature.inputs)
        self._nchw_outputs = _keys("outputs", options.outputs_as_nchw, signature.outputs)
        self.inputs: dict[str, Tensor] = {}
        self.outputs: dict[str, Tensor] = {}
        self.unranked: list[str] = []
        """The keys of the tensors that are declared as scalars, for lack of a rank."""

    @property
    def nchw_inputs(self) -> list[Value]:
        return [self._signature.inputs[key] for key in self._nchw_inputs]

    def add_inputs(self, shapes: Shapes) -> dict[Value, Tensor]:
        """Declares the inputs, and returns what stands for each in the graph."""
        declared: dict[Value, Tensor] = {}
        inner: dict[Value, Tensor] = {}
        for key, value in self._signature.inputs.items():
            if value not in declared:
                declared[value], inner[value] = self._add_input(key, value, shapes)
            self.inputs[key] = declared[value]
        return inner

    def add_output(self, key: str, y: Tensor) -> None:
        if key in self._nchw_outputs:
            y = Builder(self.graph, key).transpose(y, _channels_first(key, y.shape))
        self.outputs[key] = y

    def declare_shape(self, key: str, inferred: Dims | None) -> None:
        """Gives an output of unknown rank the rank that ONNX infers or the signature records."""
        y, recorded = self.outputs[key], self._signature.record.outputs[key].shape
        if inferred is None and isinstance(recorded, list):
            inferred = tuple(size if size >= 0 else None for size in recorded)
        if inferred is None:
            y, inferred = self._without_rank(key, y), ()
        self.outputs[key] = replace(y, shape=inferred)

    def names(self) -> tuple[dict[str, str], dict[str, str]]:
        """The ONNX name of each input and output: its key, unless another tensor has that name."""
        first = {x: key or "input" for key, x in reversed(self.inputs.items())}
        inputs = {key: first[x] for key, x in self.inputs.items()}
        maker = NameMaker(["", *inputs.values(), *self.outputs])
        outputs = {}
        for key, y in self.outputs.items():
            is_free = key and (key not in inputs.values() or first.get(y) == key)
            outputs[key] = key if is_free else maker.fresh(key or "output")
        return inputs, outputs

    def record(self) -> containers.Signature:
        """The signature as it is written."""
        inputs, outputs = self.names()
        return containers.Signature(
            inputs={key: self._info(key, inputs[key], x) for key, x in self.inputs.items()},
            outputs={key: self._info(key, outputs[key], y) for key, y in self.outputs.items()},
            method_name=self._signature.record.method_name,
        )

    def _info(self, key: str, name: str, x: Tensor) -> containers.TensorInfo:
        info = containers.TensorInfo(value=name, dtype=x.dtype, shape="unknown")
        if x.dims or key not in self.unranked:
            info.shape = [size if isinstance(size, int) else -1 for size in x.dims]
        return info

    def _add_input(self, key: str, value: Value, shapes: Shapes) -> tuple[Tensor, Tensor]:
        node, shape = value.producer, shapes.type(value).shape
        held = node.inputs[0].constant if node.traits.optional_input else None
        source = Input(key, held.numpy() if held else None)
        x = Tensor(source, dtypes.base(value.dtype or ""), shape=shape)
        if key in self._nchw_inputs:
            perm = _channels_first(key, shape)
            if source.default is not None:
                source.default = source.default.transpose(perm)
            x = replace(x, shape=tuple(x.dims[axis] for axis in perm))
            return x, Builder(self.graph, key).transpose(x, [0, *range(2, x.rank), 1])
        if shape is not None:
            return x, x
        if source.default is not None and source.default.ndim:
            source.default = None  # It could not be the default of a scalar.
        return replace(x, shape=()), self._without_rank(key, x)

    def _without_rank(self, key: str, x: Tensor) -> Tensor:
        """Hides the rank of `x` from shape inference.

        ONNX's checker wants a rank for every input and output. ONNX Runtime takes any tensor where
        a scalar is declared, but would optimize for one. It cannot see through a mixed sequence.
        """
        self.unranked.append(key)
        b = Builder(self.graph, f"{key}/any_rank")
        others = [b.const(np.zeros(shape), x.dtype) for shape in ([0], [0, 0])]
        mixed = b.add("SequenceConstruct", [x, *others], [x.dtype])[0]
        return b.add("SequenceAt", [mixed, b.const(0, "int64")], [x.dtype])[0]


def _keys(side: str, given: Iterable[str], keys: Iterable[str]) -> set[str]:
    chosen, known = {given} if isinstance(given, str) else set(given), list(keys)
    if unknown := min(chosen.difference(known), default=None):
        message = f"`{side}_as_nchw`: {quote(unknown)} is none of the {side}."
        raise InvalidError.of("invalid-option", message + suggest(unknown, known, 3))
    return chosen


def _channels_first(key: str, shape: Dims | None) -> list[int]:
    if shape is None or len(shape) < 3:
        rank = "an unknown rank" if shape is None else f"the rank {len(shape)}"
        message = f"{quote(key)} has {rank}, so it is no image whose channels could go first."
        raise InvalidError.of("invalid-option", message)
    return [0, len(shape) - 1, *range(1, len(shape) - 1)]
