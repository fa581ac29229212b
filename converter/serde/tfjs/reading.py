"""Makes a meta graph of a graph model: one graph, with the weights in its Consts."""

import base64
import contextlib
from collections.abc import Iterator

import msgspec
import numpy as np
from google.protobuf.message import DecodeError

from graphdef_ir.converter.errors import TooLargeError, UnreadableError
from graphdef_ir.converter.findings import Findings, Place, quote
from graphdef_ir.converter.ir.families import BATCH_NORMS
from graphdef_ir.converter.ir.ops.definitions import bundled_definition
from graphdef_ir.converter.ir.signatures import DEFAULT_SIGNATURE, PREDICT_METHOD
from graphdef_ir.converter.ir.values import dtypes
from graphdef_ir.converter.ir.values.elements import Array
from graphdef_ir.converter.ir.values.storage import store, usual_storage
from graphdef_ir.converter.protos.binary import too_deep
from graphdef_ir.converter.protos.messages import Proto, message_class, thin_class
from graphdef_ir.converter.protos.proto_json import lacks_values, read_json
from graphdef_ir.converter.protos.tfjs import GraphModel, Json, Signature, Weight, malformed
from graphdef_ir.converter.serde.tfjs.initializers import drop_uncalled_functions, join_initializer
from graphdef_ir.converter.serde.tfjs.metadata import extras_as_text
from graphdef_ir.converter.serde.tfjs.weights import QUANTIZATION, read_weights
from graphdef_ir.schemas.options import Limits

MAX_BYTES = 2**31 - 1

# A weight of one byte an element may be that of a Const of eight.
_MAX_GROWTH = 8


def to_meta_graph(model: GraphModel, limits: Limits, findings: Findings) -> Proto:
    """Return the model as a thin MetaGraphDef. Mutates `model`."""
    contents, meta = model.contents, message_class("MetaGraphDef")()
    metadata = contents.user_defined_metadata
    signature = (metadata and metadata.signature) or contents.signature
    meta.meta_info_def.tags.append("serve")
    meta.meta_info_def.meta_graph_version = extras_as_text(model.plain, signature)
    initializer = message_class("GraphDef")()
    _read_graph(contents.model_topology, meta.graph_def, "modelTopology")
    _read_graph(contents.model_initializer or {}, initializer, "modelInitializer")
    drop_uncalled_functions(initializer)
    nodes = [*_all_nodes(meta.graph_def), *_all_nodes(initializer)]
    _fill_constants(nodes, read_weights(model), limits)
    for node in nodes:
        _state_defaults(node)
    if signature is not None:
        _read_signature(signature, meta, findings)
    join_initializer(meta, initializer, signature, contents.initializer_signature)
    try:
        return thin_class("MetaGraphDef").FromString(meta.SerializeToString())
    except DecodeError:
        raise too_deep() from None


def _read_graph(plain: Json, graph: Proto, key: str) -> None:
    _parse(plain, graph, key)
    for function in graph.library.function:
        _name_outputs(function)


def _parse(plain: Json, message: Proto, where: str) -> None:
    try:
        _encode_strings(plain)
        read_json(None, plain, message)
    except UnreadableError as error:
        raise malformed(f"In `{where}`: {error}") from None
    except RecursionError:
        raise too_deep() from None


def _encode_strings(plain: object) -> None:
    """Encode as base64 the string attrs that converters before 1.0 wrote as lists of bytes."""

    def encoded(item: object) -> object:
        if isinstance(item, list) and item:
            with contextlib.suppress(TypeError, ValueError):
                return base64.b64encode(bytes(item)).decode()
        return item

    if isinstance(plain, dict) and isinstance(held := plain.get("s"), list):
        plain["s"] = encoded([*map(encoded, held)])
    for inner in plain.values() if isinstance(plain, dict) else ():
        for item in inner if isinstance(inner, list) else [inner]:
            _encode_strings(item)


def _name_outputs(function: Proto) -> None:
    """Replace the ports in a function's edges with output names, which TensorFlow needs."""
    ops = {node.name: node.op for node in function.node_def}

    def named(edge: str) -> str:
        name, _, port = edge.partition(":")
        definition = bundled_definition(ops.get(name, ""))
        outputs = {
            str(i): arg.name for i, arg in enumerate(definition.outputs if definition else ())
        }
        return f"{name}:{outputs[port]}:0" if len(outputs) > 1 and port in outputs else edge

    for node in function.node_def:
        node.input[:] = [*map(named, node.input)]
    for key in list(function.ret):
        function.ret[key] = named(function.ret[key])


def _all_nodes(graph: Proto) -> Iterator[Proto]:
    yield from graph.node
    for function in graph.library.function:
        yield from function.node_def


def _fill_constants(
    nodes: list[Proto], weights: dict[str, tuple[Weight, Array]], limits: Limits
) -> None:
    room = most = min(MAX_BYTES, _MAX_GROWTH * limits.max_unpacked)
    for node in nodes:
        if node.op == "Const" and node.name in weights:
            room -= _fill(node, *weights[node.name])
        elif node.op == "Const" and ("value" not in node.attr or lacks_values(node)):
            raise malformed(f"The manifest has no weight for the Const {quote(node.name)}.")
        elif node.name in weights and node.op != "Placeholder":
            raise malformed(
                f"The node {quote(node.name)} is no Const, but a weight has its name, "
                "and TensorFlow.js would take that for its value."
            )
        if room < 0:
            message = f"The constants of this TensorFlow.js model take more than {most:,} bytes."
            raise TooLargeError.of("result-too-large", message)


def _fill(node: Proto, weight: Weight, array: Array) -> int:
    """Store the weight in its Const, in the dtype that the Const has. Return the bytes taken."""
    tensor = node.attr["value"].tensor
    number = node.attr["dtype"].type or tensor.dtype
    dtype = dtypes.BY_NUMBER.get(number) if number else dtypes.BY_NAME[weight.dtype]
    widened = None if dtype is None else _widened(array, dtypes.BY_NAME[weight.dtype], dtype)
    if dtype is None or widened is None:
        raise malformed(
            f"The Const {quote(node.name)} is of type {dtypes.dtype_name(number)}, "
            f"which cannot hold its {weight.dtype} weight."
        )
    serialized = b"".join(store(dtype, weight.shape, usual_storage(dtype, len(array)), widened))
    tensor.ParseFromString(serialized)
    node.attr["dtype"].type = dtype.number
    if weight.quantization is not None:
        node.attr[QUANTIZATION].s = msgspec.json.encode(weight.quantization)
    return len(serialized)


def _widened(array: Array, stored: dtypes.DType, dtype: dtypes.DType) -> Array | None:
    if dtype is stored:
        return array
    if dtype.family != stored.family:
        return None
    with np.errstate(all="ignore"):
        widened = array.astype(dtype.array)
    return widened if dtype.family != "int" or np.array_equal(widened, array) else None


def _state_defaults(node: Proto) -> None:
    """Write out each absent attr whose default differs between TensorFlow and TensorFlow.js."""
    attrs = node.attr
    if node.op in BATCH_NORMS:
        if "is_training" not in attrs:
            attrs["is_training"].b = False
        if "epsilon" not in attrs:
            attrs["epsilon"].f = 0.001
    elif node.op == "_FusedConv2D" and "TArgs" not in attrs and "T" in attrs:
        # The op gained this attr after most models were converted.
        operands = [edge for edge in node.input[2:] if not edge.startswith("^")]
        attrs["TArgs"].list.type.extend([attrs["T"].type] * len(operands))


def _read_signature(signature: Signature, meta: Proto, findings: Findings) -> None:
    message = meta.signature_def[DEFAULT_SIGNATURE]
    message.method_name = PREDICT_METHOD
    names = {node.name for node in meta.graph_def.node}
    for side in ("inputs", "outputs"):
        for key, entry in (getattr(signature, side) or {}).items():
            if "resourceId" in entry:
                continue
            info = getattr(message, side)[key]
            _parse(entry, info, "signature")
            if (
                info.WhichOneof("encoding") in ("name", None)
                and info.name.split(":")[0] not in names
            ):
                del getattr(message, side)[key]
                findings.warning(
                    "not-preserved",
                    Place().at("signatures", DEFAULT_SIGNATURE, side),
                    f"The signature's {quote(key)} names no node. It is left out, "
                    "as TensorFlow.js leaves it out.",
                )
