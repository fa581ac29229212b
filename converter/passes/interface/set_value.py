"""The edit `set_value`."""

import ast
import re
from typing import Any

from graphdef_ir.converter.errors import Fault, faults_under
from graphdef_ir.converter.findings import quote
from graphdef_ir.converter.ir.families import SHAPE_READERS
from graphdef_ir.converter.ir.interface import Anchor, Arg
from graphdef_ir.converter.ir.node import Node, Value
from graphdef_ir.converter.ir.shapes import compatible
from graphdef_ir.converter.ir.signatures import Signature
from graphdef_ir.converter.ir.traits import CALL_KINDS
from graphdef_ir.converter.ir.values import dtypes
from graphdef_ir.converter.ir.values.elements import read_elements, write_elements
from graphdef_ir.converter.ir.values.numbers import read_int
from graphdef_ir.converter.ir.values.tensors import given_elements
from graphdef_ir.converter.passes.shapes.resizing import resizing_of
from graphdef_ir.converter.rewrite.lookup import find, keyed_values
from graphdef_ir.converter.rewrite.rewriter import Rewriter
from graphdef_ir.converter.rewrite.stale_shapes import Downstream, forget_shapes
from graphdef_ir.schemas.freezing import SetValue
from graphdef_ir.schemas.values import AttrValue, Shape, Tensor

# As Python's literals, or as a document spells a float that is no number.
_WORDS = {"true": "True", "false": "False", "nan": "'NaN'"}
_INFINITY = re.compile(r"(?:\+|(-))?\binf(?:inity)?\b", re.IGNORECASE)
_RANGES = ("Range", "RaggedRange")
_FILL = re.compile(r"\s*fill\(\s*(\[[\d,\s]*\])\s*,(.*)\)\s*")


def set_value(rewriter: Rewriter, edit: SetValue) -> None:
    with faults_under("node"):
        nodes = _find(rewriter, edit.node)
    for node in nodes:
        _set(rewriter, node, edit)


def _find(rewriter: Rewriter, name: str) -> list[Node]:
    """Return the inputs with that key, or else the one node that `name` means."""
    module = rewriter.module
    if module.graph and keyed_values(module.graph, name, "inputs"):
        return rewriter.inputs(name, or_constants=True)
    id, _, function = name.rpartition("@")
    if id and function in module.by_id:
        node = rewriter.node(rewriter.function(function), id)
    else:
        node = find(rewriter.graph(), name).node
    if node.graph is not module.graph and not node.traits.constant:
        message = f"In a function, only a constant can be set, not {quote(node.id)}."
        raise Fault("invalid-edit", message)
    return [node]


def value_for(node: Node, edit: SetValue) -> Tensor:
    """Return the value that the edit gives to `node`, or refuse one that does not fit."""
    with faults_under("node"):
        dtype = _dtype_of(node)
    return fitted_value(edit, node.id, dtype, node.output().shape, any_shape=node.traits.constant)


def fitted_value(
    edit: SetValue, name: str, dtype: dtypes.DType, shape: Shape, *, any_shape: bool = False
) -> Tensor:
    """Return the edit's value for something of this dtype and shape, or refuse it."""
    if (edit.text is None) == (edit.tensor is None):
        raise Fault("invalid-edit", "Give either `text` or `tensor`.")
    with faults_under("text" if edit.tensor is None else "tensor"):
        tensor = edit.tensor or parse_value(edit.text or "", dtype, shape)
        _require_fit(name, tensor, dtype, "unknown" if any_shape else shape)
    return tensor


def _set(rewriter: Rewriter, node: Node, edit: SetValue) -> None:
    tensor, dtype = value_for(node, edit), _dtype_of(node)
    declared, was_constant = node.output().shape, node.traits.constant
    if was_constant:
        resizing_of(rewriter).mended.setdefault(node, node.attrs)
        # An integer may be a size or an axis.
        is_size = tensor.shape != declared or dtype.family == "int"
        forget_shapes(rewriter, [node] if is_size else _sized_by(node))
    rewriter.note(f"Is now a constant of {dtype.name} {tensor.shape}.", node)
    if not was_constant:
        leave_signatures(rewriter, node)
    if isinstance(node, Arg):
        rewriter.note("Removed this arg. Those after it move up.", node)
        constant = node.graph.add_constant(tensor, before=node)
        constant.device = node.device
        node.graph.replace({node: constant}, with_ids=True)
        return
    attrs = {**node.attrs.private(), "value": AttrValue(tensor=tensor)}
    node.become(node.op if was_constant else "Const", (), attrs)


def _sized_by(constant: Node) -> list[Node]:
    """Return the nodes at which the value of a constant that is no integer may become a size."""

    def is_integer(value: Value) -> bool:
        return value.dtype is None or "int" in value.dtype

    def decides_size(node: Node) -> bool:
        if node.traits.call or node.traits.switch:
            # A condition chooses between branches, whose shapes may differ.
            return CALL_KINDS.get(node.op, "") != "call" and constant.output().dtype == "bool"
        is_converted = any(map(is_integer, node.values.values()))
        is_converted = is_converted and not all(map(is_integer, node.inputs))
        return node.op in _RANGES or (is_converted and node.op not in SHAPE_READERS)

    return [*filter(decides_size, Downstream(constant.graph.module).more([constant]))]


def _dtype_of(node: Node) -> dtypes.DType:
    if node.traits.variable:
        raise Fault(
            "invalid-edit",
            f"{quote(node.id)} is a variable that takes its value from no checkpoint at hand. "
            "Give it the value in `freeze`, which makes it a constant.",
        )
    if not (node.traits.input or node.traits.optional_input or node.traits.constant):
        raise Fault(
            "invalid-edit",
            f"{quote(node.id)} is neither an input nor a constant, but has the op "
            f"{quote(node.op)}. The `extract` edit can make it an input.",
        )
    dtype = dtypes.BY_NAME.get(node.output().dtype or "")
    if dtype is None or dtype.family == "opaque":
        raise Fault("invalid-edit", f"No constant can have the dtype of {quote(node.id)}.")
    return dtype


def _require_fit(name: str, tensor: Tensor, dtype: dtypes.DType, shape: Shape) -> None:
    if dtypes.canonical(tensor.dtype) != dtype.name:
        message = f"{quote(name)} is {dtype.name}, and the value is {quote(tensor.dtype)}."
        raise Fault("dtype-mismatch", message, "dtype")
    if tensor.detached is None:
        given_elements(tensor, {})
    if not compatible(shape, tensor.shape):
        message = f"{quote(name)} has the shape {shape}, and the value has {tensor.shape}."
        raise Fault("shape-mismatch", message)


def leave_signatures(rewriter: Rewriter, node: Node) -> None:
    """Remove the node from the inputs of each signature."""
    for entry in [user.entry for user in node.consumers if isinstance(user, Anchor)]:
        if entry and entry.side == "inputs":
            if entry.part:
                message = f"{quote(node.id)} is only a part of the input {quote(entry.key)}."
                raise Fault("invalid-edit", message, "node")
            Signature(node.graph, entry.signature).remove("inputs", entry.key)
            signature = quote(entry.signature)
            rewriter.note(f"The signature {signature} no longer takes {quote(entry.key)}.")


def parse_value(text: str, dtype: dtypes.DType, declared: Shape) -> Tensor:
    """Parse a value as a user types it. For a string, `declared` says whether it is a list."""
    if dtype.family != "string" and (filled := _FILL.fullmatch(text)):
        sizes, element = _literal(filled[1]), parse_value(filled[2], dtype, [])
        if element.shape or not element.values:
            raise Fault("invalid-value", f"{quote(text)} must fill with one element.")
        return Tensor(dtype=dtype.name, shape=sizes, fill=element.values[0])
    if dtype.family == "string":
        is_list = declared != "unknown" and len(declared) > 0
        level = [_literal(text) if is_list else text]
    else:
        spelled = re.sub(r"(?i)\b(true|false|nan)\b", lambda word: _WORDS[word[0].lower()], text)
        level = [_literal(_INFINITY.sub(r"'\1Infinity'", spelled), text)]
    shape = []
    while level and all(isinstance(item, list | tuple) for item in level):
        if len(set(map(len, level))) > 1:
            raise Fault("invalid-value", f"The rows of {quote(text)} differ in length.")
        shape.append(len(level[0]))
        level = [item for row in level for item in row]
    try:
        array = write_elements(dtype, [_element(item, dtype) for item in level])
    except Fault as fault:
        raise Fault(fault.code, f"The value must be {dtype.name}. {fault.message}") from None
    return Tensor(dtype=dtype.name, shape=shape, values=read_elements(dtype, array))


def _literal(source: str, typed: str | None = None) -> Any:
    try:
        return ast.literal_eval(source.strip())
    except (ValueError, TypeError, SyntaxError, MemoryError, RecursionError):
        message = f'{quote(typed or source)} is not a value such as false, 0.5, [1, 2] or ["a"].'
        raise Fault("invalid-value", message) from None


def _element(item: Any, dtype: dtypes.DType) -> Any:
    """As a document spells it."""
    if dtype.family == "complex" and type(item) in (int, float, complex):
        return [item.real, item.imag]
    if type(item) is int and dtype.family == "bool" and item in (0, 1):
        return bool(item)
    return read_int(item) if type(item) is int and dtype.family == "int" else item
