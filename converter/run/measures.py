"""Sums up an array, and measures how far two arrays lie apart."""

import numpy as np

from graphdef_ir.converter.ir.tensor import tensor_of
from graphdef_ir.converter.ir.values.elements import Array
from graphdef_ir.schemas.running import Computed, Difference

_FIRST = 6
# Equal elements of this size, such as the -1e9 of a masked logit, widen no tolerance.
_MASK = 1e4
# atol and rtol. All other dtypes must be equal.
_TOLERANCES = {
    **dict.fromkeys(("float64", "complex128"), (1e-10, 1e-9)),
    **dict.fromkeys(("float32", "complex64"), (1e-5, 1e-4)),
    "float16": (1e-3, 1e-2),
    "bfloat16": (1e-2, 5e-2),
}


def summarize(array: Array) -> Computed:
    first = tensor_of(array.reshape(-1)[:_FIRST])
    summary = Computed(dtype=first.dtype, shape=[*array.shape], first=first)
    if array.dtype != object:
        wide = array if array.dtype.kind in "iuc" else array.astype(np.float64)
        finite = wide[np.isfinite(wide)]
        summary.not_finite = array.size - finite.size
        if finite.size and array.dtype.kind not in "bc":
            summary.min, summary.max = finite.min().item(), finite.max().item()
    return summary


def measure(
    a: Array, b: Array, atol: float | None, rtol: float | None, slack: float = 0
) -> Difference:
    """Elements agree if they lie within `atol + rtol * abs(a)`, or are both NaN.

    For floats, the default `atol` is at least the share `slack` of the largest element.
    """
    if (a.dtype, a.shape) != (b.dtype, b.shape):
        return Difference(verdict="different", message=f"{_type(a)} against {_type(b)}")
    if a.dtype == object or a.dtype == bool or not a.size:
        count = int(np.sum(a != b))
        message = _counted(count, a.size) if count else "equal" if a.size else "empty"
        return Difference(verdict="different" if count else "same", message=message)
    a, b = a.reshape(-1), b.reshape(-1)
    wide = np.complex128 if a.dtype.kind == "c" else np.float64
    x, y = a.astype(wide), b.astype(wide)
    finite = np.isfinite(x) & np.isfinite(y)
    unlike = int(np.sum(~finite & (x != y) & ~(np.isnan(x) & np.isnan(y))))
    x, y = x[finite], y[finite]
    with np.errstate(over="ignore"):
        gaps = np.abs(x - y)
    if a.dtype.kind in "iu":  # A float64 cannot tell large integers apart.
        gaps = (np.maximum(a, b).astype(np.uint64) - np.minimum(a, b).astype(np.uint64)) * 1.0
    usual = _TOLERANCES.get(a.dtype.name, (0.0, 0.0))
    # Rounding errors grow with the largest terms of a sum, however small the sum is.
    if atol is None:
        is_mask = (x == y) & (np.abs(x) >= _MASK)
        largest = float(np.abs(x[~is_mask]).max(initial=0))
        atol = max(usual[0] * max(largest, 1), slack * largest if usual[0] else 0)
    rtol = usual[1] if rtol is None or not usual[1] else rtol  # Close ids are other ids.
    count = unlike + int(np.sum(gaps > atol + rtol * np.abs(x)))
    sizes = np.maximum(np.abs(x), np.abs(y))
    absolute = float(gaps.max(initial=0))
    relative = float((gaps[sizes > 0] / sizes[sizes > 0]).max(initial=0))
    parts = [f"absolute {absolute:.2g}, relative {relative:.2g} (atol {atol:.2g}, rtol {rtol:.2g})"]
    parts += [_counted(count, a.size)] if count else []
    parts += [f"{a.size - x.size:,} are not finite"] if x.size < a.size else []
    return Difference(
        verdict="different" if count else "same",
        message="; ".join(parts),
        absolute=absolute,
        relative=relative,
        atol=atol,
        rtol=rtol,
    )


def _counted(count: int, size: int) -> str:
    return f"{count:,} of {size:,} elements differ"


def _type(array: Array) -> str:
    return f"{'string' if array.dtype == object else array.dtype.name} {[*array.shape]}"
