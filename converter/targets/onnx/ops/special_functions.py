"""The functions of floats that ONNX has no op for, as formulas that keep their precision."""

import functools
import math
from collections.abc import Callable, Iterable

import numpy as np

from graphdef_ir.converter.ir.node import Node
from graphdef_ir.converter.targets.onnx.builder import Builder
from graphdef_ir.converter.targets.onnx.graph import Tensor
from graphdef_ir.converter.targets.onnx.indices import largest, repeat, zeros
from graphdef_ir.converter.targets.onnx.lowering import NodeBuilder, lowers

# Stirling's series is good to the last digits from this argument on.
_SHIFT = 10
_BERNOULLI = {2: 1 / 6, 4: -1 / 30, 6: 1 / 42, 8: -1 / 30, 10: 5 / 66, 12: -691 / 2730}


def _in_at_least(dtype: str) -> Callable[[Callable[..., Tensor]], Callable[..., Tensor]]:
    """Compute a formula in `dtype` or float64, so that only its result is rounded."""

    def widen(formula: Callable[..., Tensor]) -> Callable[..., Tensor]:
        def lower(b: Builder, *inputs: Tensor) -> Tensor:
            wide = (x if x.dtype == "float64" else b.cast(x, dtype) for x in inputs)
            return b.cast(formula(b, *wide), inputs[0].dtype)

        return lower

    return widen


@lowers("Cos")
def cos(b: Builder, x: Tensor) -> Tensor:
    """ONNX Runtime has only Sin in float64."""
    if x.dtype != "float64":
        return b.Cos(x)
    half = b.Sin(b.Mul(x, 0.5))
    return b.Sub(1, b.Mul(b.Mul(half, half), 2))


@lowers("Tan")
def tan(b: Builder, x: Tensor) -> Tensor:
    return b.Div(b.Sin(x), cos(b, x)) if x.dtype == "float64" else b.Tan(x)


@lowers("Atan2")
@_in_at_least("float32")
def atan2(b: Builder, y: Tensor, x: Tensor) -> Tensor:
    def is_negative(z: Tensor) -> Tensor:
        return b.Less(b.Add(z, b.Reciprocal(z)), 0)  # -0 is too.

    # Two zeros or two infinities have no quotient.
    slope = b.Where(b.Equal(b.Abs(x), b.Abs(y)), b.Mul(b.Sign(x), b.Sign(y)), b.Div(y, x))
    half_turn = b.Where(is_negative(y), b.const(-math.pi, x.dtype), math.pi)
    return b.Add(b.Atan(slope), b.Where(is_negative(x), half_turn, 0))


@lowers("Log1p")
@_in_at_least("float32")
def log1p(b: Builder, x: Tensor) -> Tensor:
    """Makes up for what is rounded away in `1 + x`."""
    rounded = b.Add(x, 1)
    kept = b.Sub(rounded, 1)
    return b.Add(b.Log(rounded), b.Where(b.Equal(kept, x), 0, b.Div(b.Sub(x, kept), rounded)))


@lowers("Expm1")
@_in_at_least("float32")
def expm1(b: Builder, x: Tensor) -> Tensor:
    return b.Mul(b.Tanh(b.Mul(x, 0.5)), b.Add(b.Exp(x), 1))


@lowers("Xlogy", "Xlog1py")
def xlogy(b: NodeBuilder, x: Tensor, y: Tensor) -> Tensor:
    return b.Where(b.Equal(x, 0), 0, b.Mul(x, b.Log(y) if b.node.op == "Xlogy" else log1p(b, y)))


@lowers("Erfc")
@_in_at_least("float32")
def erfc(b: NodeBuilder, x: Tensor) -> Tensor:
    """`1 - erf(x)` has no digits left in the tail, which only a GELU can do without."""
    plain = b.Sub(1, b.Erf(x))
    if _is_in_gelu(b.node):
        return plain
    t = b.Reciprocal(b.Add(x, 1))
    tail = b.Mul(b.Exp(b.Neg(b.Mul(x, x))), b.Mul(t, _polynomial(b, t, _erfc_tail())))
    return b.Where(b.Greater(x, 1), tail, plain)


@lowers("Lgamma")
@_in_at_least("float64")
def lgamma(b: Builder, x: Tensor) -> Tensor:
    """Stirling's series at a shifted argument, and the reflection formula below 1/2."""
    is_low, steps, z = _shifted(b, x)
    series = [number / (n * (n - 1)) for n, number in _BERNOULLI.items()]
    result = b.Add(b.Mul(b.Sub(z, 0.5), b.Sub(b.Log(z), 1)), (math.log(2 * math.pi) - 1) / 2)
    result = b.Add(result, b.Div(_polynomial(b, b.Pow(z, -2.0), series), z))
    result = functools.reduce(b.Sub, map(b.Log, steps), result)
    sine = b.Abs(b.Sin(b.Mul(b.Sub(x, b.Round(x)), math.pi)))
    result = b.Where(is_low, b.Sub(b.Log(b.Div(math.pi, sine)), result), result)
    return b.Where(b.IsInf(x), math.inf, result)


@lowers("Digamma")
@_in_at_least("float64")
def digamma(b: Builder, x: Tensor) -> Tensor:
    is_low, steps, z = _shifted(b, x)
    series = [0, *(number / n for n, number in _BERNOULLI.items())]
    result = b.Sub(b.Sub(b.Log(z), b.Div(0.5, z)), _polynomial(b, b.Pow(z, -2.0), series))
    result = functools.reduce(b.Sub, map(b.Reciprocal, steps), result)
    rest = b.Sub(x, b.Round(x))
    reflected = b.Sub(result, b.Div(math.pi, tan(b, b.Mul(rest, math.pi))))
    return b.Where(is_low, b.Where(b.Equal(rest, 0), math.nan, reflected), result)


@lowers("Zeta")
@_in_at_least("float64")
def zeta(b: Builder, x: Tensor, q: Tensor) -> Tensor:
    """Adds up the first terms, and leaves the rest to the Euler-Maclaurin formula."""
    is_pole = b.And(b.LessOrEqual(q, 0), b.Equal(q, b.Floor(q)))
    below = b.Where(b.And(b.Less(q, 0), b.Not(is_pole)), b.Neg(q), 0)
    count = b.Add(largest(b, below, 0), _SHIFT)

    def add_term(at: Tensor, so_far: Tensor) -> list[Tensor]:
        return [b.Add(so_far, b.Pow(b.Add(q, b.cast(at, q.dtype)), b.Neg(x)))]

    [result] = repeat(b, count, add_term, zeros(b, x.dtype, b.Shape(b.Add(x, q))))
    z = b.Add(q, b.cast(count, q.dtype))
    rest, rising, power = b.Add(b.Div(z, b.Sub(x, 1)), 0.5), b.Div(x, z), b.Pow(z, b.Neg(x))
    for n, number in _BERNOULLI.items():
        rest = b.Add(rest, b.Mul(rising, number / math.factorial(n)))
        rising = b.Mul(rising, b.Div(b.Mul(b.Add(x, n - 1), b.Add(x, n)), b.Mul(z, z)))
    result = b.Add(result, b.Where(b.Equal(power, 0), 0, b.Mul(rest, power)))
    at_pole = b.Where(b.Equal(b.Mod(x, 2, fmod=1), 0), b.const(math.inf, x.dtype), math.nan)
    result = b.Where(b.Equal(x, 1), math.inf, b.Where(is_pole, at_pole, result))
    return b.Where(b.Less(x, 1), math.nan, result)


def _shifted(b: Builder, x: Tensor) -> tuple[Tensor, list[Tensor], Tensor]:
    """Whether `x` is reflected, the whole steps from there on, and where they end."""
    is_low = b.Less(x, 0.5)
    start = b.Where(is_low, b.Sub(1, x), x)
    return is_low, [b.Add(start, step) for step in range(_SHIFT)], b.Add(start, _SHIFT)


def _polynomial(b: Builder, x: Tensor, coefficients: Iterable[float]) -> Tensor:
    """The constant coefficient comes first."""
    *others, highest = coefficients
    result = b.const(highest, x.dtype)
    for coefficient in reversed(others):
        result = b.Add(b.Mul(result, x), coefficient)
    return result


@functools.cache
def _erfc_tail() -> list[float]:
    """Fits `erfc(x) * exp(x * x) / t` by a polynomial in `t = 1 / (1 + x)`, for 1 < x < 11."""
    t = np.linspace(1 / 12, 1 / 2, 100)
    scaled = [math.erfc(x) * math.exp(x * x) * (1 + x) for x in 1 / t - 1]
    return list(np.polynomial.polynomial.polyfit(t, scaled, 7))


def _is_in_gelu(erfc: Node) -> bool:
    """Whether this is `erfc(-x / sqrt(2))`, and only multiplies `x` or a multiple of `x`."""

    def factors(node: Node, depth: int) -> set[Node]:
        if not depth or node.op not in ("Mul", "Neg", "RealDiv"):
            return set() if node.traits.constant else {node}
        return {node}.union(*(factors(value.producer, depth - 1) for value in node.inputs))

    sources = factors(erfc.inputs[0].producer, 2)
    users = [user for user, _ in erfc.output().uses]
    return all(user.op == "Mul" and sources & factors(user, 2) for user in users)
