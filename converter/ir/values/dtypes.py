"""The one place that knows the dtypes."""

import importlib
import re
from dataclasses import dataclass
from functools import cache, cached_property
from types import ModuleType
from typing import Any, Literal

import numpy as np

from graphdef_ir.converter.errors import Fault
from graphdef_ir.converter.findings import quote

Family = Literal["float", "complex", "int", "bool", "string", "opaque"]
INVALID = "0"
_REF = "_ref"
_REF_OFFSET = 100


@dataclass(frozen=True)
class DType:
    name: str
    number: int
    family: Family
    field: str
    """Where a `TensorProto` keeps elements that are not in `tensor_content`."""
    layout: Any
    """numpy's name for one element. None where ml_dtypes has it, under `name`."""
    narrow_bits: int = 0

    @cached_property
    def array(self) -> np.dtype[Any]:
        """One element of `tensor_content`."""
        array: np.dtype[Any] = np.dtype(self.layout or getattr(ml_dtypes(), self.name))
        return array

    @cached_property
    def bits(self) -> int:
        """How many of its bits count."""
        return self.narrow_bits or 8 * self.array.itemsize


def ml_dtypes() -> ModuleType:
    """Importing it takes longer than most commands do, and few models need it."""
    return importlib.import_module("ml_dtypes")


@cache
def numpy_name(array: np.dtype[Any]) -> str:
    """Return `array.name`, which numpy works out again each time."""
    return array.name


@cache
def float_info(array: np.dtype[Any]) -> Any:
    """numpy's own knows no bfloat16."""
    is_added = array.isbuiltin == 2
    return ml_dtypes().finfo(array) if is_added else np.finfo(array)


_ALL = [
    DType("float32", 1, "float", "float_val", "<f4"),
    DType("float64", 2, "float", "double_val", "<f8"),
    DType("int32", 3, "int", "int_val", "<i4"),
    DType("uint8", 4, "int", "int_val", "u1"),
    DType("int16", 5, "int", "int_val", "<i2"),
    DType("int8", 6, "int", "int_val", "i1"),
    DType("string", 7, "string", "string_val", object),
    DType("complex64", 8, "complex", "scomplex_val", "<c8"),
    DType("int64", 9, "int", "int64_val", "<i8"),
    DType("bool", 10, "bool", "bool_val", "u1"),
    DType("qint8", 11, "int", "int_val", "i1"),
    DType("quint8", 12, "int", "int_val", "u1"),
    DType("qint32", 13, "int", "int_val", "<i4"),
    DType("bfloat16", 14, "float", "half_val", None),
    DType("qint16", 15, "int", "int_val", "<i2"),
    DType("quint16", 16, "int", "int_val", "<u2"),
    DType("uint16", 17, "int", "int_val", "<u2"),
    DType("complex128", 18, "complex", "dcomplex_val", "<c16"),
    DType("float16", 19, "float", "half_val", "<f2"),
    DType("resource", 20, "opaque", "resource_handle_val", object),
    DType("variant", 21, "opaque", "variant_val", object),
    DType("uint32", 22, "int", "uint32_val", "<u4"),
    DType("uint64", 23, "int", "uint64_val", "<u8"),
    DType("float8_e5m2", 24, "float", "float8_val", None),
    DType("float8_e4m3fn", 25, "float", "float8_val", None),
    DType("float8_e4m3fnuz", 26, "float", "float8_val", None),
    DType("float8_e4m3b11fnuz", 27, "float", "float8_val", None),
    DType("float8_e5m2fnuz", 28, "float", "float8_val", None),
    DType("int4", 29, "int", "int_val", "i1", narrow_bits=4),
    DType("uint4", 30, "int", "int_val", "u1", narrow_bits=4),
    DType("int2", 31, "int", "int_val", "i1", narrow_bits=2),
    DType("uint2", 32, "int", "int_val", "u1", narrow_bits=2),
    DType("float4_e2m1fn", 33, "float", "float8_val", "u1", narrow_bits=4),
]
BY_NAME = {dtype.name: dtype for dtype in _ALL}
BY_NUMBER = {dtype.number: dtype for dtype in _ALL}

_NUMBERS = {dtype.name: dtype.number for dtype in _ALL}
_NUMBERS |= {name + _REF: number + _REF_OFFSET for name, number in _NUMBERS.items()}
_NAMES = {number: name for name, number in _NUMBERS.items()}
# Near matches cannot find these, or find the wrong width.
_OTHER_SPELLINGS = {"float": "float32", "double": "float64", "half": "float16", "int": "int32"}


def dtype_name(number: int) -> str:
    return _NAMES.get(number) or str(number)


def dtype_number(name: str) -> int:
    if name in _NUMBERS:
        return _NUMBERS[name]
    if re.fullmatch(r"-?[0-9]{1,10}", name) and -(2**31) <= int(name) < 2**31:
        return int(name)
    bare = name.lower().removeprefix("dt_").removeprefix("tf.")
    near = (_OTHER_SPELLINGS.get(bare, bare), _NUMBERS)
    raise Fault("unknown-dtype", f"No dtype {quote(name)}.", near=near)


def canonical(name: str | None) -> str | None:
    """The name that import would write, or None for what is no dtype at all."""
    if name is None or name in _NUMBERS:
        return name
    try:
        return dtype_name(dtype_number(name))
    except Fault:
        return None


def is_ref(name: str) -> bool:
    return name.endswith(_REF)


def base(name: str) -> str:
    return name.removesuffix(_REF)


def as_ref(name: str) -> str:
    return base(name) + _REF


def feeds(given: str | None, wanted: str | None) -> bool:
    """Whether a tensor may go where another type is wanted. None is a type that is not known."""
    return given is None or wanted is None or wanted in (given, base(given))
