"""Fourier transforms, spectrograms and MFCCs.

ONNX's DFT takes complex numbers with a last axis of two. In float32, ONNX Runtime's is far less
exact than TensorFlow's, so it runs in float64.
"""

import numpy as np

from graphdef_ir.converter.ir.values.elements import Array
from graphdef_ir.converter.targets.onnx.graph import Tensor
from graphdef_ir.converter.targets.onnx.indices import append_axes, cut, iota, item, length_of, size
from graphdef_ir.converter.targets.onnx.lowering import NodeBuilder, lowers
from graphdef_ir.converter.targets.onnx.ops.complex_numbers import Complex, operand

_AXES = {"": 1, "2D": 2, "3D": 3}


def _packed(b: NodeBuilder, *parts: Tensor) -> Tensor:
    """Stack `parts` along a new last axis, and add the batch axis that the DFT wants."""
    return b.cast(b.Concat(*(b.Unsqueeze(x, [0, -1]) for x in parts), axis=-1), "float64")


def _unpacked(b: NodeBuilder, x: Tensor, dtype: str) -> Complex:
    x = b.Squeeze(b.cast(x, dtype), [0])
    return Complex(b.Gather(x, 0, axis=-1), b.Gather(x, 1, axis=-1))


def _inner_axes(b: NodeBuilder, x: Tensor) -> range:
    """The axes that the node transforms, as they are once `x` is packed."""
    return range(x.rank + 1 - _AXES[b.node.op.partition("FFT")[2]], x.rank + 1)


@lowers(*(f"{kind}{axes}" for kind in ("FFT", "IFFT") for axes in _AXES), taking=object)
def fft(b: NodeBuilder, signal: Complex) -> Complex:
    z = operand(b, 0, signal)
    x = _packed(b, z.real, z.imag)
    for axis in _inner_axes(b, z.real):
        x = b.DFT(x, axis=axis, inverse=int(b.node.op.startswith("I")))
    return _unpacked(b, x, z.real.dtype)


@lowers(*(f"RFFT{axes}" for axes in _AXES))
def real_fft(b: NodeBuilder, signal: Tensor, lengths: Tensor) -> Complex:
    *outer, last = axes = _inner_axes(b, signal)
    x = b.Slice(_packed(b, signal), [0] * len(axes), b.vector(lengths), list(axes))
    x = b.DFT(x, axis=last, onesided=1)
    for axis in outer:
        x = b.DFT(x, axis=axis)
    return _unpacked(b, x, signal.dtype)


@lowers(*(f"IRFFT{axes}" for axes in _AXES), taking=object)
def inverse_real_fft(b: NodeBuilder, spectrum: Complex, lengths: Tensor) -> Tensor:
    """Completes the last axis with the conjugates of its first half."""
    z = operand(b, 0, spectrum)
    *outer, last = _inner_axes(b, z.real)
    x, length = _packed(b, z.real, z.imag), item(b, lengths, -1)
    for at, axis in enumerate(outer):
        x = b.DFT(cut(b, x, 0, item(b, lengths, at), axis), axis=axis, inverse=1)
    places = iota(b, length)
    mirrored = b.Min(places, b.Sub(length, places))
    signs = b.Where(append_axes(b, b.Less(mirrored, places), 1), b.const([1, -1], x.dtype), 1)
    x = b.DFT(b.Mul(b.Gather(x, mirrored, axis=last), signs), axis=last, inverse=1)
    return _unpacked(b, x, z.real.dtype).real


@lowers("AudioSpectrogram")
def spectrogram(
    b: NodeBuilder, audio: Tensor, *, window_size: int, stride: int, magnitude_squared: bool
) -> Tensor:
    """From [samples, channels] to [channels, frames, bins], with a periodic Hann window."""
    starts = b.Range(0, b.Sub(size(b, audio, 0), window_size - 1), stride)
    places = b.Add(append_axes(b, starts, 1), np.arange(window_size))
    frames = b.Gather(b.cast(b.transpose(audio, [1, 0]), "float64"), places, axis=1)
    windowed = append_axes(b, b.Mul(frames, np.hanning(window_size + 1)[:-1]), 1)
    spectrum = b.DFT(windowed, 1 << (window_size - 1).bit_length(), axis=2, onesided=1)
    power = b.cast(b.ReduceSum(b.Mul(spectrum, spectrum), [3], keepdims=0), "float32")
    return power if magnitude_squared else b.Sqrt(power)


@lowers("Mfcc")
def mfcc(
    b: NodeBuilder,
    power: Tensor,
    rate: Tensor,
    *,
    lower_frequency_limit: float,
    upper_frequency_limit: float,
    filterbank_channel_count: int,
    dct_coefficient_count: int,
) -> Tensor:
    channels, limits = filterbank_channel_count, (lower_frequency_limit, upper_frequency_limit)
    bins = length_of(power, "spectrogram", -1)
    bank = _mel_filterbank(bins, rate.constant("sample_rate"), channels, *limits)
    energies = b.MatMul(b.Sqrt(b.cast(power, "float64")), bank)
    angles = np.outer(np.arange(channels) + 0.5, np.arange(dct_coefficient_count)) * np.pi
    cosines = np.sqrt(2 / channels) * np.cos(angles / channels)
    return b.cast(b.MatMul(b.Log(b.Max(energies, 1e-12)), cosines), "float32")


def _mel_filterbank(bins: int, rate: int, channels: int, low: float, high: float) -> Array:
    """Triangles that are evenly spaced on the mel scale, as a matrix of [bins, channels]."""
    width, places = rate / 2 / (bins - 1), np.arange(bins)
    first, last = np.log1p(low / 700), np.log1p(high / 700)
    centers, spacing = np.linspace(first, last, channels + 2, retstep=True)
    distances = np.abs(np.log1p(places * width / 700)[:, None] - centers[1:-1])
    is_used = (places >= int(1.5 + low / width)) & (places <= int(high / width))
    bank: Array = np.maximum(1 - distances / spacing, 0) * is_used[:, None]
    return bank
