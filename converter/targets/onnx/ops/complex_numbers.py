"""Complex tensors, which ONNX Runtime lacks, as pairs of real ones."""

from dataclasses import dataclass, replace

from graphdef_ir.converter.targets.onnx.graph import Tensor, UnsupportedError
from graphdef_ir.converter.targets.onnx.indices import zeros
from graphdef_ir.converter.targets.onnx.lowering import RULES, NodeBuilder, lowers
from graphdef_ir.converter.targets.onnx.ops.special_functions import atan2

_PARTS = {"complex64": "float32", "complex128": "float64"}


@dataclass(frozen=True)
class Complex:
    """The two parts have the same shape."""

    real: Tensor
    imag: Tensor


def operand(b: NodeBuilder, index: int, x: Complex | Tensor) -> Complex:
    """The node's complex input of that index, with its shape. A constant is split here."""
    if isinstance(x, Complex):
        shape = b.lowering.shapes.type(b.node.inputs[index]).shape
        return Complex(replace(x.real, shape=shape), replace(x.imag, shape=shape))
    if x.array is None:
        raise UnsupportedError("ONNX Runtime cannot take complex numbers as an input.")
    return Complex(b.const(x.array.real, _PARTS[x.dtype]), b.const(x.array.imag, _PARTS[x.dtype]))


def from_real(b: NodeBuilder, x: Tensor) -> Complex:
    """A Cast to the node's complex dtype."""
    real = b.cast(x, _PARTS[b.output_dtype()])
    return Complex(real, zeros(b, real.dtype, b.sizes(x)))


@lowers("Complex")
def join(b: NodeBuilder, real: Tensor, imag: Tensor) -> Complex:
    return Complex(b.Expand(real, b.sizes(imag)), b.Expand(imag, b.sizes(real)))


@lowers("Real", "Imag", taking=object)
def part(b: NodeBuilder, x: Complex) -> Tensor:
    z = operand(b, 0, x)
    return z.real if b.node.op == "Real" else z.imag


@lowers("ComplexAbs", taking=object)
def magnitude(b: NodeBuilder, x: Complex) -> Tensor:
    """Squares in float64, so that no float32 overflows or vanishes."""
    z = operand(b, 0, x)
    real, imag = b.cast(z.real, "float64"), b.cast(z.imag, "float64")
    return b.cast(b.Sqrt(b.Add(b.Mul(real, real), b.Mul(imag, imag))), z.real.dtype)


@lowers("Angle", taking=object)
def angle(b: NodeBuilder, x: Complex) -> Tensor:
    z = operand(b, 0, x)
    return atan2(b, z.imag, z.real)


@lowers("Conj", taking=object)
def conjugate(b: NodeBuilder, x: Complex) -> Complex:
    z = operand(b, 0, x)
    return Complex(z.real, b.Neg(z.imag))


@lowers("Cast", taking=Complex)
def cast(b: NodeBuilder, z: Complex) -> Complex | Tensor:
    dtype = b.output_dtype()
    if dtype in _PARTS:
        return Complex(b.cast(z.real, _PARTS[dtype]), b.cast(z.imag, _PARTS[dtype]))
    return b.cast(z.real, dtype)


@lowers("Exp", taking=Complex)
def exp(b: NodeBuilder, z: Complex) -> Complex:
    radius = b.Exp(z.real)
    return Complex(b.Mul(radius, b.Cos(z.imag)), b.Mul(radius, b.Sin(z.imag)))


def _times(b: NodeBuilder, x: Complex, y: Complex) -> Complex:
    real = b.Sub(b.Mul(x.real, y.real), b.Mul(x.imag, y.imag))
    return Complex(real, b.Add(b.Mul(x.real, y.imag), b.Mul(x.imag, y.real)))


@lowers("Mul", taking=Complex)
def multiply(b: NodeBuilder, x: Complex, y: Complex) -> Complex:
    return _times(b, operand(b, 0, x), operand(b, 1, y))


@lowers("Square", taking=Complex)
def square(b: NodeBuilder, z: Complex) -> Complex:
    return _times(b, z, z)


@lowers("RealDiv", taking=Complex)
def divide(b: NodeBuilder, x: Complex, y: Complex) -> Complex:
    """Scales the divisor first, so that its square does not overflow."""
    y = operand(b, 1, y)
    scale = b.Max(b.Abs(y.real), b.Abs(y.imag))
    real, imag = b.Div(y.real, scale), b.Div(y.imag, scale)
    norm = b.Mul(b.Add(b.Mul(real, real), b.Mul(imag, imag)), scale)
    z = _times(b, operand(b, 0, x), Complex(real, b.Neg(imag)))
    return Complex(b.Div(z.real, norm), b.Div(z.imag, norm))


@lowers(
    *("Add", "AddV2", "AddN", "Sub", "Neg", "Sum", "Mean", "ZerosLike", "Select", "SelectV2"),
    *("Reshape", "ExpandDims", "Squeeze", "Transpose", "BroadcastTo", "Tile", "Pad", "PadV2"),
    *("Slice", "StridedSlice", "ConcatV2", "Pack", "Unpack", "Split", "SplitV", "ReverseV2"),
    *("Roll", "GatherV2"),
    taking=Complex,
)
def each_part(b: NodeBuilder, *inputs: Complex | Tensor) -> list[Complex]:
    """These ops treat the two parts alike, and each by itself."""
    rule = RULES[b.node.op][Tensor]
    attrs = {name: b.node.attr(name) for name in rule.attrs}
    split = [
        operand(b, index, x) if isinstance(x, Complex) or x.dtype in _PARTS else Complex(x, x)
        for index, x in enumerate(inputs)
    ]
    real = rule.lower(b, *(z.real for z in split), **attrs)
    imag = rule.lower(b, *(z.imag for z in split), **attrs)
    return list(map(Complex, real, imag)) if isinstance(real, list) else [Complex(real, imag)]


@lowers("Shape", taking=Complex)
def shape(b: NodeBuilder, z: Complex) -> Tensor:
    return b.cast(b.sizes(operand(b, 0, z).real), b.output_dtype())
