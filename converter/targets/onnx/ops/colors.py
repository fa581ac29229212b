"""Contrast, hue and saturation. The channels of a colour are the last axis."""

from graphdef_ir.converter.targets.onnx.graph import Tensor
from graphdef_ir.converter.targets.onnx.lowering import NodeBuilder, lowers


@lowers("AdjustContrastv2")
def adjust_contrast(b: NodeBuilder, x: Tensor, factor: Tensor) -> Tensor:
    mean = b.ReduceMean(x, [x.rank - 3, x.rank - 2])
    return b.Add(b.Mul(b.Sub(x, mean), b.cast(factor, x.dtype)), mean)


@lowers("RGBToHSV")
def rgb_to_hsv(b: NodeBuilder, x: Tensor) -> Tensor:
    hue, chroma, value = _hue_chroma_value(b, x)
    return b.Concat(hue, _saturation(b, chroma, value), value, axis=-1)


@lowers("HSVToRGB")
def hsv_to_rgb(b: NodeBuilder, x: Tensor) -> Tensor:
    hue, saturation, value = _channels(b, x)
    return _rgb(b, hue, b.Mul(saturation, value), value)


@lowers("AdjustHue")
def adjust_hue(b: NodeBuilder, x: Tensor, delta: Tensor) -> Tensor:
    hue, chroma, value = _hue_chroma_value(b, x)
    hue = b.Add(hue, b.cast(delta, x.dtype))
    return _rgb(b, b.Sub(hue, b.Floor(hue)), chroma, value)


@lowers("AdjustSaturation")
def adjust_saturation(b: NodeBuilder, x: Tensor, scale: Tensor) -> Tensor:
    hue, chroma, value = _hue_chroma_value(b, x)
    saturation = b.Clip(b.Mul(_saturation(b, chroma, value), b.cast(scale, x.dtype)), 0, 1)
    return _rgb(b, hue, b.Mul(saturation, value), value)


def _channels(b: NodeBuilder, x: Tensor) -> list[Tensor]:
    return [b.Gather(x, [channel], axis=-1) for channel in range(3)]


def _hue_chroma_value(b: NodeBuilder, x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    red, green, blue = _channels(b, x)
    value = b.Max(red, green, blue)
    chroma = b.Sub(value, b.Min(red, green, blue))

    def sixths(one: Tensor, other: Tensor, start: int) -> Tensor:
        return b.Add(b.Div(b.Sub(one, other), chroma), start)

    hue = b.Where(b.Equal(green, value), sixths(blue, red, 2), sixths(red, green, 4))
    hue = b.Div(b.Where(b.Equal(red, value), sixths(green, blue, 0), hue), 6)
    hue = b.Where(b.Greater(chroma, 0), hue, 0)
    return b.Where(b.Less(hue, 0), b.Add(hue, 1), hue), chroma, value


def _saturation(b: NodeBuilder, chroma: Tensor, value: Tensor) -> Tensor:
    return b.Where(b.Greater(value, 0), b.Div(chroma, value), 0)


def _rgb(b: NodeBuilder, hue: Tensor, chroma: Tensor, value: Tensor) -> Tensor:
    distance = b.Abs(b.Sub(b.Mul(hue, 6), [3, 2, 4]))
    share = b.Clip(b.Add(b.Mul(distance, [1, -1, -1]), [-1, 2, 2]), 0, 1)
    return b.Add(value, b.Mul(b.Sub(share, 1), chroma))
