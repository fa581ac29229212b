"""Between plain Python values and the attrs and constants of a node."""

import copy
import numbers
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from graphdef_ir.converter.api.tensors import tensor_from_numpy
from graphdef_ir.converter.errors import Fault
from graphdef_ir.converter.findings import quote
from graphdef_ir.converter.ir.attrs import NO_ATTRS, python_value
from graphdef_ir.converter.ir.module import Module
from graphdef_ir.converter.ir.node import Value
from graphdef_ir.converter.ir.ops.inference import input_sizes
from graphdef_ir.converter.ir.ops.ports import Ports
from graphdef_ir.converter.ir.shapes import OUTPUT_SHAPES
from graphdef_ir.converter.ir.values import dtypes
from graphdef_ir.converter.ir.values.attrs import AttrWriter
from graphdef_ir.converter.ir.values.kinds import EMPTY_LIST, UNSET, key_of, kind_of, only_key
from graphdef_ir.converter.ir.values.numbers import read_floats, read_int, write_floats
from graphdef_ir.converter.protos.arguments import is_unicode, require_string
from graphdef_ir.schemas.ops import ArgDef, OpDef
from graphdef_ir.schemas.values import AttrValue, FuncValue, Shape, Tensor

_INT32, _INT64 = np.iinfo(np.int32), np.iinfo(np.int64)
_KINDS: dict[str, Any] = {
    "bool": bool | np.bool_,
    "int": numbers.Integral,
    "float": numbers.Real,
    "string": str | bytes,
    "tensor": np.ndarray | Tensor,
    "func": FuncValue,
}


def shape_tuple(shape: Shape) -> tuple[int | None, ...] | None:
    return None if shape == "unknown" else tuple(None if size < 0 else size for size in shape)


def from_attr(value: AttrValue, read: Callable[[Any], Any]) -> Any:
    """Convert an attr to a plain Python value.

    `read` is for a `Tensor` or a `FuncValue`. What has no plain form stays an `AttrValue`.
    """
    held = python_value(value)
    if held is None:
        return copy.deepcopy(value)
    key = only_key(value)[0]
    convert = {"shape": shape_tuple, "tensor": read, "func": read}.get(key.removesuffix("s"))
    if convert is None:
        return copy.copy(held)
    return [*map(convert, held)] if key.endswith("s") else convert(held)


def to_attrs(
    module: Module,
    definition: OpDef | None,
    given: Mapping[str, Any],
    present: Mapping[str, AttrValue] = NO_ATTRS,
) -> dict[str, AttrValue]:
    """Each as the kind that the op wants, or else that it has in `present`, or else that it is."""
    kinds = {key: kind_of(present[key]) for key in given if key in present}
    kinds = {key: kind for key, kind in kinds.items() if kind not in (EMPTY_LIST, UNSET)}
    kinds[OUTPUT_SHAPES] = "list(shape)"
    kinds |= {attr.name: attr.type for attr in definition.attrs} if definition else {}
    dtype = _dtype(given["dtype"]) if kinds.get("dtype") == "type" and "dtype" in given else None
    attrs = {}
    for key, item in given.items():
        require_string("key", key)
        try:
            attrs[key] = value = _to_attr(kinds.get(key) or _kind_of(item), item, dtype)
            if value.tensor is None or isinstance(item, Tensor | AttrValue):
                AttrWriter(module.weights).value(value)
        except Fault as fault:
            raise Fault(
                fault.code, f"Attr {quote(key)}: {fault.message}", near=fault.near
            ) from None
    return attrs


def to_operands(
    definition: OpDef, attrs: Mapping[str, AttrValue], given: Sequence[Any]
) -> list[Value | Tensor]:
    """What is no `Value` becomes a tensor, of the dtype that the op and the other inputs want."""
    sizes = input_sizes(Ports(definition, dict(attrs)), len(given))
    pairs = zip(definition.inputs, sizes or (), strict=False)
    args = [arg for arg, size in pairs for _ in range(size)] or [ArgDef(name="")] * len(given)
    known = {key: value.type for key, value in attrs.items()}
    for arg, item in zip(args, given, strict=True):
        if isinstance(item, Value) and item.dtype and arg.type_attr:
            known.setdefault(arg.type_attr, dtypes.base(item.dtype))
    defaults = {attr.name: attr.default.type for attr in definition.attrs if attr.default}
    operands: list[Value | Tensor] = []
    for arg, item in zip(args, given, strict=True):
        if not isinstance(item, Value):
            is_empty = isinstance(item, list | tuple) and not item
            fallback = defaults.get(arg.type_attr) if is_empty else None
            item = to_tensor(item, arg.type or known.get(arg.type_attr) or fallback)
            known.setdefault(arg.type_attr, item.dtype if arg.type_attr else None)
        operands.append(item)
    return operands


def to_tensor(given: Any, dtype: str | None) -> Tensor:
    """As in TensorFlow, Python's own numbers are float32 and int32 where nothing says more."""
    if isinstance(given, Tensor):
        return copy.deepcopy(given)
    if dtype is None and not isinstance(given, np.ndarray | np.generic):
        tensor = tensor_from_numpy(given, None)
        if tensor.dtype == "int64":
            array = np.asarray(given)
            dtype = "int32" if ((array >= _INT32.min) & (array <= _INT32.max)).all() else None
        elif tensor.dtype == "float64":
            dtype = "float32"
    return tensor_from_numpy(given, dtype)


def _to_attr(kind: str, given: Any, dtype: str | None) -> AttrValue:
    if isinstance(given, AttrValue):
        return copy.deepcopy(given)
    fields: dict[str, Any]
    if not kind.startswith("list("):
        held = _to_item(kind, given, dtype)
        fields = {"bytes" if isinstance(held, bytes) else kind: held}
    elif isinstance(given, list | tuple) or (isinstance(given, np.ndarray) and given.ndim):
        items = [_to_item(kind[5:-1], item, dtype) for item in given]
        fields = {key_of(kind): items}
        if any(isinstance(item, bytes) for item in items):
            fields = {"bytes_list": [s.encode() if isinstance(s, str) else s for s in items]}
    else:
        raise Fault("attr-kind", f"It takes a {kind}, not {quote(given)}.")
    return AttrValue(**fields)


def _to_item(kind: str, given: Any, dtype: str | None) -> Any:
    if kind == "type":
        return _dtype(given)
    if kind == "shape":
        return to_shape(given)
    if kind == "tensor":
        return to_tensor(given, dtype)
    is_bool = isinstance(given, _KINDS["bool"])
    if not isinstance(given, _KINDS.get(kind, ())) or is_bool != (kind == "bool"):
        wanted = (
            "a function of the model"
            if kind == "func"
            else f"{'an' if kind == 'int' else 'a'} {kind}"
        )
        raise Fault("attr-kind", f"It takes {wanted}, not {quote(given)}.")
    if isinstance(given, str) and not is_unicode(given):
        raise Fault("invalid-value", f"{quote(given)} is not valid Unicode. Give it as bytes.")
    if kind == "int":
        if not _INT64.min <= given <= _INT64.max:
            raise Fault("value-out-of-range", f"An int64 cannot hold {quote(given)}.")
        return read_int(int(given))
    if kind == "float":
        single = write_floats([float(given)], np.dtype(np.float32))
        return read_floats(single)[0]
    return bool(given) if is_bool else copy.deepcopy(given)


def _kind_of(given: Any) -> str:
    is_list = isinstance(given, list | tuple)
    item = next(iter(given), "") if is_list else given
    kind = next((kind for kind, types in _KINDS.items() if isinstance(item, types)), None)
    if kind is None and not isinstance(given, AttrValue):
        raise Fault("attr-kind", f"Nothing tells its kind. Give {quote(given)} as an AttrValue.")
    return f"list({kind})" if is_list else str(kind)


def _dtype(given: Any) -> str:
    """Of a name, or of one of numpy's or TensorFlow's dtypes."""
    if isinstance(given, AttrValue):
        given = given.type
    elif isinstance(given, type) and issubclass(given, np.generic):
        given = np.dtype(given)
    name = getattr(given, "name", given)
    if not isinstance(name, str):
        raise Fault("attr-kind", f"A dtype is a name such as 'float32', not {quote(given)}.")
    return dtypes.dtype_name(dtypes.dtype_number(name))


def to_shape(given: Any) -> Shape:
    is_rankless = getattr(given, "rank", 0) is None  # A tf.TensorShape.
    if given is None or is_rankless or (isinstance(given, str) and given == "unknown"):
        return "unknown"
    sizes = [-1 if size is None else size for size in given] if np.iterable(given) else [""]
    if not all(
        isinstance(size, numbers.Integral) and -1 <= int(size) <= _INT64.max for size in sizes
    ):
        raise Fault("invalid-shape", f"A shape is a list such as [None, 4], not {quote(given)}.")
    return [*map(int, sizes)]
