"""Respells random ops, so that TensorFlow.js draws from TensorFlow's distribution."""

from graphdef_ir.converter.ir.node import Value
from graphdef_ir.converter.targets.tfjs.legalize.site import Site, Spellings
from graphdef_ir.schemas.values import AttrValue

_SMALLEST_DRAW = 2**-24


def _unseed(site: Site, _: Value) -> None:
    """Remove the seed: TensorFlow.js starts from it anew in every node and on every run."""
    site.node.update_attrs({"seed": None, "seed2": None})


def _multinomial(site: Site, logits: Value, count: Value) -> None:
    """Look up uniform draws in the cumulative sums: the kernel reuses its draws for every row."""
    dtype, zero, one = logits.dtype, site.constant(0), site.constant(1)
    sums = site.add("Cumsum", site.add("Softmax", logits), one)
    totals = site.add("Max", sums, one, keep_dims=AttrValue(bool=True))
    rows = site.add("GatherV2", site.add("Shape", logits), zero, zero)
    draws = site.add("RandomUniform", site.add("Pack", rows, count), dtype=AttrValue(type=dtype))
    # A draw of 0 would pick the first class, even one that is masked out.
    positive = site.add("Maximum", draws, site.constant(_SMALLEST_DRAW, dtype))
    out_type = AttrValue(type=site.node.attr("output_dtype"))
    site.node.become(
        "LowerBound", [sums, site.add("Mul", positive, totals)], {"out_type": out_type}
    )


SPELLINGS: Spellings = {
    "Multinomial": _multinomial,
    "RandomStandardNormal": _unseed,
    "TruncatedNormal": _unseed,
}
