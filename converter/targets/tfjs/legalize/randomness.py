"""Respells random ops, so that TensorFlow.js draws from TensorFlow's distribution."""

from collections.abc import Callable

from graphdef_ir.converter.ir.node import Value
from graphdef_ir.converter.rewrite.builder import Builder

_SMALLEST_DRAW = 2**-24


def _unseed(b: Builder, _: Value) -> None:
    """Remove the seed: TensorFlow.js starts from it anew in every node and on every run."""
    b.node.update_attrs({"seed": None, "seed2": None})


def _multinomial(b: Builder, logits: Value, count: Value) -> None:
    """Look up uniform draws in the cumulative sums: the kernel reuses its draws for every row."""
    sums = b.Cumsum(b.Softmax(logits), 1)
    draws = b.RandomUniform(b.Pack(b.GatherV2(b.Shape(logits), 0, 0), count), dtype=logits.dtype)
    # A draw of 0 would pick the first class, even one that is masked out.
    scaled = b.Mul(b.Maximum(draws, _SMALLEST_DRAW), b.Max(sums, 1, keep_dims=True))
    b.become("LowerBound", sums, scaled, out_type=b.node.attr("output_dtype"))


SPELLINGS: dict[str, Callable[..., None]] = {
    "Multinomial": _multinomial,
    "RandomStandardNormal": _unseed,
    "TruncatedNormal": _unseed,
}
