"""Numbers in a form that survives any JSON tool."""

import functools
import math
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

from graphdef_ir.converter.errors import Fault
from graphdef_ir.converter.findings import quote
from graphdef_ir.converter.ir.values.dtypes import float_info
from graphdef_ir.schemas.values import Int64, Real

MAX_SAFE_INTEGER = 2**53
FLOAT32 = np.dtype("<f4")

_DECIMAL = re.compile(r"-?[0-9]{1,20}")
_ONLY_FLOATS = {float}
_SPECIAL = {"NaN": math.nan, "Infinity": math.inf, "-Infinity": -math.inf, "-0.0": -0.0}
_SPECIAL_NAMES = {repr(value): name for name, value in _SPECIAL.items()}


class NoReadableForm(Exception):
    """Only the `proto` form reproduces this value."""


def read_int(value: int) -> Int64:
    return value if -MAX_SAFE_INTEGER <= value <= MAX_SAFE_INTEGER else str(value)


def write_int(value: object, low: int = -(2**63), high: int = 2**63 - 1) -> int:
    if isinstance(value, str) and _DECIMAL.fullmatch(value):
        number = int(value)
    elif type(value) is int or (isinstance(value, float) and value.is_integer()):
        number = int(value)
        if low <= number <= high and abs(number) > MAX_SAFE_INTEGER:
            raise Fault(
                "invalid-value",
                f"jq and JavaScript round numbers beyond 2^53, so {number} may not be what was "
                "typed. Write it as a decimal string.",
            )
    else:
        raise Fault("invalid-value", f"Expected an integer, not {describe(value)}.")
    if not low <= number <= high:
        raise Fault("value-out-of-range", f"{quote(number)} is outside {low} to {high}.")
    return number


def read_floats(array: NDArray[Any]) -> list[Real]:
    """Decimals that give the same bits when read as doubles and then rounded."""
    values: list[Any] = _shortest(array) if array.dtype == FLOAT32 else _exact(array)
    if all(values) and math.isfinite(sum(values)):
        return values
    values = [_SPECIAL_NAMES.get(repr(value), value) for value in values]
    if "NaN" in values and write_floats(values, array.dtype).tobytes() != array.tobytes():
        raise NoReadableForm
    return values


def write_floats(values: Sequence[object], dtype: np.dtype[Any]) -> NDArray[Any]:
    """The nearest value of `dtype` to each. A `Fault` has the index as its path."""
    if set(map(type, values)) != _ONLY_FLOATS:
        values = [to_float(value, index) for index, value in enumerate(values)]
    wanted: Any = values
    limit = _limit(dtype)
    # The norm is at least the largest size, is quicker to find, and fails this with a NaN.
    if math.hypot(*wanted) < limit:
        array = np.array(wanted, dtype)
        zeros = len(array) - np.count_nonzero(array)
        if not zeros or zeros == wanted.count(0.0):
            return array
    with np.errstate(all="ignore"):
        array = np.array(wanted, np.float64).astype(dtype)
    for index, (value, held) in enumerate(zip(wanted, _exact(array), strict=True)):
        if not (_keeps_size(value, held, limit) if math.isfinite(value) else _same(value, held)):
            raise out_of_range(dtype.name, value, index)
    return array


def to_float(value: object, index: int) -> float:
    if isinstance(value, str) and value in _SPECIAL:
        return _SPECIAL[value]
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise Fault("invalid-value", f"Expected a number, not {describe(value)}.", index)
    try:
        return float(value)
    except OverflowError:
        raise Fault("value-out-of-range", "No float holds this number.", index) from None


def out_of_range(dtype: str, value: float, index: int) -> Fault:
    shown = _SPECIAL_NAMES.get(repr(value), value)
    return Fault("value-out-of-range", f"A {dtype} cannot hold {shown}.", index)


def describe(value: object) -> str:
    match value:
        case bool():
            return "true" if value else "false"
        case str():
            return f"the string {quote(value[:40])}"
        case int() | float():
            return f"the number {quote(value)}"
        case None:
            return "null"
    return "a list" if isinstance(value, list) else "an object"


def _exact(array: NDArray[Any]) -> list[float]:
    with np.errstate(invalid="ignore"):
        values: list[float] = array.astype(np.float64).tolist()
    return values


def _shortest(array: NDArray[Any]) -> list[float]:
    # orjson prints float32 shortest, a whole array in one call, and null for what is not finite.
    values: list[Any] = orjson.loads(orjson.dumps(array, option=orjson.OPT_SERIALIZE_NUMPY))
    if None not in values and np.array(values, FLOAT32).tobytes() == array.tobytes():
        return values
    return [_mend(value, exact) for value, exact in zip(values, _exact(array), strict=True)]


def _mend(shortest: float | None, exact: float) -> float:
    """A decimal that is shortest for a float32 can round to its neighbour by way of a double."""
    if shortest is None:
        return exact
    candidates = (shortest, float(f"{exact:.8g}"), float(f"{exact:.9g}"))
    return next(value for value in candidates if float(np.float32(value)) == exact)


@functools.cache
def _limit(dtype: np.dtype[Any]) -> float:
    """Return the least size that rounds past the largest value."""
    info = float_info(dtype)
    half_step = math.ldexp(1, math.frexp(float(info.max))[1] - int(info.nmant) - 2)
    return float(info.max) + half_step


def _keeps_size(value: float, held: float, limit: float) -> bool:
    return abs(value) < limit and math.isfinite(held) and bool(held) == bool(value)


def _same(value: float, held: float) -> bool:
    return value == held or (math.isnan(value) and math.isnan(held))
