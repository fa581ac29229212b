"""An ONNX model as a subject. ONNX Runtime sees no file but those that lie with the model."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import onnx
import onnxruntime

from graphdef_ir.converter.errors import InvalidError, UnreadableError
from graphdef_ir.converter.findings import quote, suggest
from graphdef_ir.converter.ir.order import reachable
from graphdef_ir.converter.ir.values import dtypes
from graphdef_ir.converter.run.engines import Engines, run_failed
from graphdef_ir.converter.run.subject import Arrays, Domain, Input, Step, Subject, Trace
from graphdef_ir.converter.targets.target import File, Written, chunks_of
from graphdef_ir.schemas.options import ExportOptions
from graphdef_ir.schemas.values import Shape

_DTYPES = {"float": "float32", "double": "float64"}
_CARRIERS = (
    *("Identity", "Cast", "Reshape", "Unsqueeze", "Squeeze", "Slice", "Transpose", "Concat"),
    *("Flatten", "Split", "Tile", "Expand", "Pad", "Where", "Gather"),
)
_RANDOM = ("Random", "Bernoulli", "Multinomial", "Dropout")
_MAX_SMALL = 2**10
Beside = Callable[[str], File]
"""Gives a file of external data by its location, or refuses it."""


class OnnxSubject(Subject):
    engine = f"ONNX Runtime {onnxruntime.__version__}"
    _nchw_inputs: Collection[str] = ()
    _nchw_outputs: Collection[str] = ()

    def __init__(
        self, data: bytes, beside: Beside, engines: Engines, fetch: Sequence[str] = ()
    ) -> None:
        try:
            self._model = onnx.load_model_from_string(data)
        except Exception as error:
            raise UnreadableError.of("not-a-model", f"A damaged ONNX model: {error}") from None
        self._model.DiscardUnknownFields()  # A newer runtime might find a path in them.
        self._engines, self._files = engines, dict[str, File]()
        self._take_external_data(beside)
        graph = self._graph = self._model.graph
        defaults = {tensor.name for tensor in graph.initializer}
        self.inputs = {one.name: _input(one, one.name in defaults) for one in graph.input}
        for name in self.inputs.keys() & {n.input[0] for n in graph.node if _hides_rank(n)}:
            self.inputs[name] = self.inputs[name]._replace(shape="unknown")
        self._nodes = [
            onnx.helper.make_node("Identity", n.input[:1], n.output) if _hides_rank(n) else n
            for n in graph.node
        ]
        """The nodes as shape inference should see them. They are never run."""
        known = [name for node in graph.node for name in node.output]
        self._fetched = {name: _find(name, known) for name in fetch}
        self._fetched = self._fetched or {one.name: one.name for one in graph.output}
        self.outputs = [*self._fetched]
        nodes = _messages(self._model, onnx.NodeProto)
        self.is_random = any(node.op_type.startswith(_RANDOM) for node in nodes)

    @classmethod
    def of(cls, written: Written, engines: Engines, form: ExportOptions) -> "OnnxSubject":
        """Take what the ONNX target has written, with the keys and the layout of its source."""
        product, signature = written.product, written.signature
        files = product.named("model.onnx") if product.named else {"model.onnx": written.model}
        made = cls(b"".join(chunks_of(files["model.onnx"])), files.__getitem__, engines)
        made.inputs = {
            key: made.inputs[info.value or ""]._replace(shape=info.shape or [])
            for key, info in signature.inputs.items()
        }
        made._fetched = {key: info.value or "" for key, info in signature.outputs.items()}
        made.outputs = [*made._fetched]
        made._nchw_inputs, made._nchw_outputs = [*form.inputs_as_nchw], [*form.outputs_as_nchw]
        for key in made._nchw_inputs:
            if isinstance(old := made.inputs[key].shape, list):
                made.inputs[key] = made.inputs[key]._replace(shape=[old[0], *old[2:], old[1]])
        return made

    def run(self, feeds: Arrays) -> Arrays:
        found = self._run(self._session, [*self._fetched.values()], feeds)
        for key in (key for key, name in self._fetched.items() if name not in found):
            raise run_failed(self.engine, f"{quote(key)} is no tensor. Choose others with `fetch`.")
        found = {key: found[name] for key, name in self._fetched.items()}
        return found | {key: np.moveaxis(found[key], 1, -1) for key in self._nchw_outputs}

    def trace(self, feeds: Arrays) -> Trace:
        steps = {
            name: Step(node.op_type, [*node.input])
            for node in self._graph.node
            for name in filter(None, node.output)
        }
        return Trace(steps, self._fetched, self._run(self._open([*steps]), [*steps], feeds))

    def count_flaws(self, shapes: Mapping[str, Shape]) -> int:
        try:
            inferred = self._infer(shapes, is_strict=True)
        except onnx.shape_inference.InferenceError:
            return len(self._graph.node)
        return sum(size is not None and size <= 0 for shape in inferred.values() for size in shape)

    def known_sizes(self) -> list[int]:
        return [size for tensor in self._graph.initializer for size in tensor.dims]

    def domain(self, key: str) -> Domain:
        readers = defaultdict(list)
        for node in self._nodes:
            for index, name in enumerate(node.input):
                readers[name].append((node, index))

        def carried(name: str) -> Iterator[str]:
            for node, index in readers[name]:
                is_data = (index == 0) != (node.op_type == "Where") or node.op_type == "Concat"
                yield from node.output if is_data and node.op_type in _CARRIERS else ()

        domain, shapes = Domain(), self._infer({}, is_strict=False)
        for name in sorted(reachable([self.inputs[key].name], carried)):
            for node, index in readers[name]:
                attrs = {one.name: one for one in node.attribute}
                domain.is_positive |= node.op_type in ("Log", "Sqrt", "Pow") and index == 0
                if node.op_type.startswith("Gather") and index == 1:
                    axis = attrs["axis"].i if "axis" in attrs else 0
                    for bound in filter(None, shapes.get(node.input[0], [])[axis:][:1]):
                        domain.bound = min(bound, domain.bound or bound)
                for keys in (attrs[name] for name in attrs if name.startswith("keys_")):
                    held = keys.strings or keys.ints or keys.t.string_data
                    domain.keys = [*domain.keys, *held]
        return domain

    def _infer(self, given: Mapping[str, Shape], *, is_strict: bool) -> dict[str, list[int | None]]:
        """Return every shape that ONNX can infer. Large weights stand in as inputs."""
        graph, helper = self._graph, onnx.helper
        inputs = {one.name: one for one in graph.input}
        large = (t for t in graph.initializer if np.prod(t.dims) > _MAX_SMALL)
        declared: dict[str, tuple[int, Shape]] = {t.name: (t.data_type, [*t.dims]) for t in large}
        for key, one in self.inputs.items():
            if key not in self._nchw_inputs:
                dtype = inputs[one.name].type.tensor_type.elem_type
                declared[one.name] = dtype, given.get(key, one.shape)
        for name, (dtype, shape) in declared.items():
            sizes = None if shape == "unknown" else [n if n >= 0 else None for n in shape]
            inputs[name] = helper.make_tensor_value_info(name, dtype, sizes)
        small = [tensor for tensor in graph.initializer if tensor.name not in declared]
        light = helper.make_model(
            helper.make_graph(self._nodes, "light", [*inputs.values()], [], small),
            opset_imports=self._model.opset_import,
            functions=self._model.functions,
        )
        found = onnx.shape_inference.infer_shapes(light, strict_mode=is_strict, data_prop=True)
        shapes = {one.name: _sizes(one) for one in (*found.graph.input, *found.graph.value_info)}
        return shapes | {tensor.name: [*tensor.dims] for tensor in small}

    def _take_external_data(self, beside: Beside) -> None:
        """Point each tensor at a copy of its file, under a name that the model did not choose."""
        names: dict[str, str] = {}
        for tensor in _messages(self._model, onnx.TensorProto):
            for entry in (one for one in tensor.external_data if one.key == "location"):
                if entry.value not in names:
                    names[entry.value] = f"data{len(names)}"
                    self._files[names[entry.value]] = beside(entry.value)
                entry.value = names[entry.value]

    @cached_property
    def _session(self) -> Any:
        return self._open([*self._fetched.values()])

    def _open(self, names: list[str]) -> Any:
        outputs = self._graph.output
        count, listed = len(outputs), {one.name for one in outputs}
        outputs.extend(onnx.ValueInfoProto(name=name) for name in names if name not in listed)
        data = self._model.SerializeToString()
        del outputs[count:]
        folder = self._engines.stage(self._files | {"model.onnx": data}) if self._files else None
        source = folder / "model.onnx" if folder else data
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4
        try:
            return onnxruntime.InferenceSession(
                source, options, ["CPUExecutionProvider"], enable_fallback=False
            )
        except Exception as error:  # Its errors have no base class of their own.
            raise run_failed(self.engine, str(error).replace(f"{folder}/", "")) from None

    def _run(self, session: Any, names: list[str], feeds: Arrays) -> Arrays:
        """Return the tensors by name. ONNX Runtime takes and gives strings as `str`."""
        names = [*dict.fromkeys(names)]
        feeds = feeds | {key: np.moveaxis(feeds[key], -1, 1) for key in self._nchw_inputs}
        try:
            given = {self.inputs[k].name: _with_strings(x, bytes.decode) for k, x in feeds.items()}
            found = zip(names, session.run(names, given), strict=True)
        except Exception as error:
            raise run_failed(self.engine, str(error)) from None
        return {k: _with_strings(y, str.encode) for k, y in found if isinstance(y, np.ndarray)}


def _hides_rank(node: Any) -> bool:
    """Our ONNX target declares a tensor of any rank as a scalar, and passes it through a list."""
    return bool("/any_rank" in node.name and node.op_type.startswith("Sequence") and node.input)


def _find(name: str, known: list[str]) -> str:
    """Return the tensor that has this name, or the only one whose name ends like it."""
    tails = f"/{name}", f"/{name}:0"
    found = [name] if name in known else [one for one in known if f"/{one}".endswith(tails)]
    if len(found) != 1:
        message = f"No one tensor is {quote(name)}.{suggest(name, found or known, 3)}"
        raise InvalidError.of("unknown-node", message)
    return found[0]


def _messages(message: Any, kind: type) -> Iterator[Any]:
    """Yield every message of a kind, wherever it lies: in subgraphs, attributes or functions."""
    pending = [message]
    while pending:
        if isinstance(one := pending.pop(), kind):
            yield one
        for field in (field for field in one.DESCRIPTOR.fields if field.message_type):
            if not hasattr(held := getattr(one, field.name), "DESCRIPTOR"):
                pending += held
            elif one.HasField(field.name):
                pending.append(held)


def _sizes(info: Any) -> list[int | None]:
    dims = info.type.tensor_type.shape.dim
    return [dim.dim_value if dim.HasField("dim_value") else None for dim in dims]


def _input(info: Any, has_default: bool) -> Input:
    tensor, types = info.type.tensor_type, onnx.TensorProto.DataType
    name = types.Name(tensor.elem_type).lower() if tensor.elem_type in types.values() else ""
    if (dtype := _DTYPES.get(name, name)) not in dtypes.BY_NAME:
        raise InvalidError.of("invalid-feed", f"No array can be fed to {quote(info.name)}.")
    shape = [-1 if size is None or size < 0 else size for size in _sizes(info)]
    return Input(info.name, dtype, shape if tensor.HasField("shape") else "unknown", has_default)


def _with_strings(array: Any, convert: Callable[[Any], Any]) -> Any:
    if array.dtype != object:
        return array
    return np.array([*map(convert, array.flat)], object).reshape(array.shape)
