"""The dtypes of ONNX ops: what each gives, and what to compute in where a kernel is missing."""

import functools
import json
from collections.abc import Sequence
from importlib import resources
from typing import Any

from onnx import defs

from graphdef_ir.converter.ir.values import dtypes
from graphdef_ir.converter.targets.onnx.graph import UnsupportedError

OPSET = 18
ML_DOMAIN, ML_OPSET = "ai.onnx.ml", 2
_ONNX_NAMES = {"float": "float32", "double": "float64"}
# These give the same bits for signed and unsigned integers.
_SIGN_BLIND = ("Add", "Sub", "Mul", "Equal", "Where", "CumSum", "Einsum", "Trilu")
# Each holds every value of the key, but for float32 in place of float64.
_STAND_INS = {
    "bool": ("uint8", "int32", "int64", "float32"),
    **dict.fromkeys(("int8", "int16", "uint8", "uint16"), ("int32", "int64", "float64")),
    **dict.fromkeys(("int32", "uint32"), ("int64", "float64")),
    **dict.fromkeys(("float16", "bfloat16", "float64"), ("float32",)),
}


def can_hold(dtype: str) -> bool:
    """Whether ONNX Runtime has tensors of this dtype. Quantized integers count as plain ones."""
    found = dtypes.BY_NAME.get(dtype)
    if found is None or found.family in ("opaque", "complex"):
        return False
    return not (found.narrow_bits or dtype.startswith("float8"))


@functools.cache
def schema_of(op_type: str) -> Any:
    """The op's definition in opset 18, or else the first that any later opset has."""
    if defs.has(op_type, ML_DOMAIN):
        return defs.get_schema(op_type, ML_OPSET, ML_DOMAIN)
    versions = range(OPSET, defs.onnx_opset_version() + 1)
    return defs.get_schema(op_type, next(v for v in versions if defs.has(op_type, v)))


def type_variables(parameters: Sequence[Any], count: int) -> list[str]:
    """The type variable of each of `count` inputs or outputs. The last may repeat."""
    return [parameters[min(index, len(parameters) - 1)].type_str for index in range(count)]


@functools.cache
def allowed_dtypes(op_type: str, variable: str) -> tuple[str, ...]:
    """What the standard allows for a type variable, or for a type such as `tensor(int64)`."""
    constraints = {
        c.type_param_str: c.allowed_type_strs for c in schema_of(op_type).type_constraints
    }
    return tuple(map(dtype_of, constraints.get(variable, [variable])))


def dtype_of(onnx_type: str) -> str:
    """`float32` for `tensor(float)`."""
    name = onnx_type.removeprefix("tensor(").removesuffix(")")
    return _ONNX_NAMES.get(name, name)


def kernel_dtype(op_type: str, variable: str, dtype: str) -> str:
    """`dtype` if the standard and ONNX Runtime both take it here, or else one to compute in."""
    allowed = allowed_dtypes(op_type, variable)
    if len(allowed) == 1 and {dtype, *allowed} <= {"int32", "int64"}:
        return allowed[0]
    if (op_type, dtype) == ("Equal", "string"):
        return dtype  # The model then gets opset 19.
    if dtype == "uint64" and op_type in _SIGN_BLIND:
        return "int64"
    running = _kernels().get(op_type, {}).get(variable, allowed)
    for candidate in (dtype, *_STAND_INS.get(dtype, ())):
        if candidate in allowed and candidate in running:
            return candidate
    raise UnsupportedError(f"ONNX Runtime has no {op_type} for {dtype}.")


@functools.cache
def _kernels() -> dict[str, dict[str, list[str]]]:
    """The dtypes of ONNX Runtime's CPU kernels, by op and type variable."""
    table: dict[str, dict[str, list[str]]] = json.loads(
        resources.files(__package__).joinpath("kernels.json").read_bytes()
    )
    return table
