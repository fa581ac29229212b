"""Writes a model.json: the graphs as protobuf's JSON, the signature and the list of weights."""

from typing import Any

import msgspec
from google.protobuf import json_format

from graphdef_ir.converter.ir.attrs import python_value
from graphdef_ir.converter.ir.graph import Function
from graphdef_ir.converter.ir.interface import Arg, Result, Side
from graphdef_ir.converter.ir.node import NO_PORT, Node, Value
from graphdef_ir.converter.ir.values.attrs import AttrWriter
from graphdef_ir.converter.protos.messages import message_class
from graphdef_ir.converter.protos.tfjs import FORMAT, WRITER, Json
from graphdef_ir.converter.targets.tfjs.ops import tfjs_ops
from graphdef_ir.converter.targets.tfjs.program import Program
from graphdef_ir.converter.targets.tfjs.shards import Shards
from graphdef_ir.schemas.containers import Signature, TensorInfo
from graphdef_ir.schemas.values import AttrValue, Shape

_AttrValue = message_class("AttrValue")


def written_signature(program: Program) -> Signature | None:
    """Return the signature, with the name of each tensor as it is written."""
    if (signature := program.signature) is None:
        return None

    def entries(side: Side, order: list[str]) -> dict[str, TensorInfo]:
        values, infos = signature.values(side), getattr(signature.record, side)
        names = {key: f"{v.producer.id}:{max(v.port, 0)}" for key, v in values.items()}
        keys = [key for key in (*order, *infos) if key in values]
        return {key: msgspec.structs.replace(infos[key], value=names[key]) for key in keys}

    extras = program.extras
    return Signature(
        inputs=entries("inputs", extras.inputs), outputs=entries("outputs", extras.outputs)
    )


def write_model_json(program: Program, signature: Signature | None, shards: Shards) -> bytes:
    writer, (main, initializer) = _Writer(program), program.split()
    metadata = dict(program.extras.user_defined_metadata or {})
    ends = writer.signature(signature) if signature else None
    # The loader takes the signature in the metadata first.
    if metadata.pop("signature", None) is not None and ends is not None:
        metadata["signature"], ends = ends, None
    model = {
        "format": FORMAT,
        "generatedBy": program.extras.generated_by,
        "convertedBy": WRITER,
        "signature": ends,
        "userDefinedMetadata": metadata or None,
        "modelTopology": writer.graph(main),
        "modelInitializer": writer.graph(initializer) if initializer else None,
        "weightsManifest": shards.manifest(),
    }
    return msgspec.json.encode({key: value for key, value in model.items() if value is not None})


class _Writer:
    def __init__(self, program: Program) -> None:
        self._program, self._module = program, program.module
        self._attrs = AttrWriter(program.module.weights)
        # By the id of the value, which each entry keeps alive so that the id stays its own.
        self._known: dict[int, tuple[AttrValue, Json]] = {}

    def graph(self, nodes: list[Node]) -> Json:
        written: Json = {"node": [*map(self._node, nodes)]}
        if functions := self._program.called_by(nodes):
            written["library"] = {"function": [*map(self._function, functions)]}
        # The loader fails without this key.
        written["versions"] = {"producer": self._module.producer} if self._module.producer else {}
        return written

    def signature(self, signature: Signature) -> Json:
        sides = {"inputs": signature.inputs, "outputs": signature.outputs}
        return {side: {k: self._tensor(v) for k, v in held.items()} for side, held in sides.items()}

    def _tensor(self, info: TensorInfo) -> Json:
        written: Json = {"name": info.value}
        if info.dtype is not None:
            written["dtype"] = self._dtype(info.dtype)
        if info.shape is not None:
            written["tensorShape"] = _shape(info.shape)
        return written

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
    """Return the public attrs, and the defaults that differ from those of TensorFlow.js."""
    attrs = node.attrs.public()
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
    """Spell an edge. TensorFlow.js ignores an output's name, so only the first may have one."""
    node = value.producer
    if not isinstance(node.graph, Function) or isinstance(node, Arg) or value.port == NO_PORT:
        return value.edge
    first = node.ports and node.ports.first
    if first and value.port < (first.size or 0):
        return f"{node.id}:{first.name}:{value.port}"
    return f"{node.id}:{value.port}"


def _shape(shape: Shape) -> Json:
    """Write a shape. Protobuf would leave out a size of 0, which TensorFlow.js reads as NaN."""
    if isinstance(shape, str):
        return {"unknownRank": True}
    return {"dim": [{"size": str(size)} for size in shape]} if shape else {}
