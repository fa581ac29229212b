"""Writes the core as the JSON of a GraphDef, as far as TensorFlow.js reads that."""

from typing import Any

from google.protobuf import json_format

from graphdef_ir.converter.ir.attrs import python_value
from graphdef_ir.converter.ir.graph import Function
from graphdef_ir.converter.ir.interface import Arg, Result
from graphdef_ir.converter.ir.module import Module
from graphdef_ir.converter.ir.node import NO_PORT, Node, Value
from graphdef_ir.converter.ir.values.attrs import AttrWriter
from graphdef_ir.converter.protos.messages import message_class
from graphdef_ir.converter.protos.tfjs import Json
from graphdef_ir.converter.targets.tfjs.ops import tfjs_ops
from graphdef_ir.schemas.values import AttrValue, Shape

_AttrValue = message_class("AttrValue")


class GraphWriter:
    def __init__(self, module: Module) -> None:
        self._module = module
        self._attrs = AttrWriter(module.weights)
        # Each holds its value too, so that no other object can get that id.
        self._known: dict[int, tuple[AttrValue, Json]] = {}

    def graph(self, nodes: list[Node], functions: list[Function]) -> Json:
        written: Json = {"node": [*map(self._node, nodes)]}
        if functions:
            written["library"] = {"function": [*map(self._function, functions)]}
        # The loader fails without this key.
        written["versions"] = {"producer": self._module.producer} if self._module.producer else {}
        return written

    def tensor_info(self, value: Value, dtype: str | None, shape: Shape | None) -> Json:
        info: Json = {"name": f"{value.producer.id}:{max(value.port, 0)}"}
        if dtype is not None:
            info["dtype"] = self._dtype(dtype)
        if shape is not None:
            info["tensorShape"] = _shape(shape)
        return info

    def _function(self, function: Function) -> Json:
        def described(member: Arg | Result, name: str) -> Json:
            dtype = member.spec.type
            return {"name": name} | ({"type": self._dtype(dtype)} if dtype else {})

        signature: Json = {
            "name": function.id,
            "inputArg": [described(arg, arg.id) for arg in function.args],
            "outputArg": [described(result, result.name) for result in function.results],
        }
        if function.spec.is_stateful:
            signature["isStateful"] = True
        return {
            "signature": signature,
            "nodeDef": [*map(self._node, function.nodes)],
            "ret": {r.name: _edge(r.value) for r in function.results if r.value},
        }

    def _node(self, node: Node) -> Json:
        written: Json = {"name": node.id, "op": node.op}
        if inputs := [*map(_edge, node.inputs), *(f"^{other.id}" for other in node.control_inputs)]:
            written["input"] = inputs
        attrs = {name: self._value(value) for name, value in _attrs_to_write(node).items()}
        if node.op == "Const" and (constant := node.output().constant):
            dtype, shape = self._dtype(constant.record.dtype), _shape(constant.record.shape)
            attrs["value"] = {"tensor": {"dtype": dtype, "tensorShape": shape}}
        return written | ({"attr": attrs} if attrs else {})

    def _dtype(self, name: str) -> Any:
        return self._converted(AttrValue(type=name))["type"]

    def _value(self, value: AttrValue) -> Json:
        if value.shape is not None:
            return {"shape": _shape(value.shape)}
        if id(value) not in self._known:
            self._known[id(value)] = value, self._converted(value)
        return self._known[id(value)][1]

    def _converted(self, value: AttrValue) -> Json:
        return json_format.MessageToDict(_AttrValue.FromString(b"".join(self._attrs.value(value))))


def _attrs_to_write(node: Node) -> dict[str, AttrValue]:
    attrs = {name: value for name, value in node.attrs.items() if not name.startswith("_")}
    op, defaults = tfjs_ops().get(node.op), node.graph.module.defaults(node.op)
    for name, own in op.attrs.items() if op else ():
        if name not in attrs and name in defaults:
            default = python_value(defaults[name])
            if default != "unknown" and (default or None) != (own or None):
                attrs[name] = defaults[name]
    if node.op == "Const":
        attrs.pop("value", None)
    elif node.op == "_FusedConv2D":
        attrs.pop("TArgs", None)  # Reading puts it back.
    elif node.has_legacy_shape:
        del attrs["shape"]
    return attrs


def _edge(value: Value) -> str:
    """In a function it ignores the output's name, so that only the first output can have one."""
    node = value.producer
    if not isinstance(node.graph, Function) or isinstance(node, Arg) or value.port == NO_PORT:
        return value.edge
    first = node.ports and node.ports.first
    if first and value.port < (first.size or 0):
        return f"{node.id}:{first.name}:{value.port}"
    return f"{node.id}:{value.port}"


def _shape(shape: Shape) -> Json:
    """Protobuf would leave out a size of 0, and TensorFlow.js would then read NaN."""
    if isinstance(shape, str):
        return {"unknownRank": True}
    return {"dim": [{"size": str(size)} for size in shape]} if shape else {}
