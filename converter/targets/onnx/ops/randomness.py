"""Random ops. They keep their distributions, but the runtime draws the numbers."""

import zlib

from graphdef_ir.converter.ir.values import dtypes
from graphdef_ir.converter.targets.onnx.builder import DType
from graphdef_ir.converter.targets.onnx.graph import Tensor
from graphdef_ir.converter.targets.onnx.indices import cut, filled, one_int
from graphdef_ir.converter.targets.onnx.lowering import NodeBuilder, lowers

# All of so many normal numbers lie outside two deviations less than once in 10^9 times.
_TRUNCATED_DRAWS = 7


def _seed(b: NodeBuilder, draw: int = 0) -> float | None:
    """One float32 from the node's two seeds. None leaves the choice to the runtime."""
    seeds = b.node.attr("seed"), b.node.attr("seed2")
    return float(zlib.crc32(repr((*seeds, draw)).encode()) >> 8) if any(seeds) else None


def _draw(b: NodeBuilder, op_type: str, sizes: Tensor, dtype: str, draw: int = 0) -> Tensor:
    """Draws in float32, unless float64 is wanted."""
    like = filled(b, 0, dtype if dtype == "float64" else "float32", sizes)
    return b.add(op_type, [like], [like.dtype], seed=_seed(b, draw))[0]


@lowers("RandomUniform")
def uniform(b: NodeBuilder, sizes: Tensor, *, dtype: str) -> Tensor:
    x = _draw(b, "RandomUniformLike", sizes, dtype)
    if x.dtype == dtype:
        return x
    steps = 2 ** dtypes.float_info(dtypes.BY_NAME[dtype].array).nmant
    return b.cast(b.Div(b.Floor(b.Mul(x, steps)), steps), dtype)  # A Cast could round up to 1.


@lowers("RandomUniformInt")
def uniform_int(b: NodeBuilder, sizes: Tensor, low: Tensor, high: Tensor) -> Tensor:
    span = b.Sub(b.cast(high, "float64"), b.cast(low, "float64"))
    above = b.Mul(_draw(b, "RandomUniformLike", sizes, "float64"), span)
    drawn = b.Add(b.cast(low, "int64"), b.cast(above, "int64"))
    return b.Clip(b.cast(drawn, low.dtype), low, b.Sub(high, 1))


@lowers("RandomStandardNormal")
def normal(b: NodeBuilder, sizes: Tensor, *, dtype: str) -> Tensor:
    return b.cast(_draw(b, "RandomNormalLike", sizes, dtype), dtype)


@lowers("TruncatedNormal")
def truncated_normal(b: NodeBuilder, sizes: Tensor, *, dtype: str) -> Tensor:
    kept = b.const(0, dtype)
    for draw in range(_TRUNCATED_DRAWS):
        x = b.cast(_draw(b, "RandomNormalLike", sizes, dtype, draw), dtype)
        kept = b.Where(b.Less(b.Abs(x), 2), x, kept)
    return kept


@lowers("Multinomial")
def multinomial(b: NodeBuilder, logits: Tensor, count: Tensor) -> Tensor:
    dtype, samples = b.output_dtype(), one_int(count, "num_samples")
    if not samples:
        return filled(b, 0, dtype, b.sizes(logits, 0, 1), 0)
    attrs = {"dtype": DType(dtype), "sample_size": samples, "seed": _seed(b)}
    padded = b.Pad(b.cast(logits, "float32"), [0, 0, 1, 0])  # ONNX Runtime needs at least one row.
    return cut(b, b.add("Multinomial", [padded], [dtype], **attrs)[0], 0, -1, 0)


@lowers("RandomShuffle")
def shuffle(b: NodeBuilder, x: Tensor) -> Tensor:
    if x.rank == 0:
        return x
    count = b.sizes(x, 0, 1)
    return b.Gather(x, b.op("TopK", 2, _draw(b, "RandomUniformLike", count, "float64"), count)[1])
