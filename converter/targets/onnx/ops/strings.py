"""The string ops that ONNX has exactly. It has no hashes, and changes case only by locale."""

from functools import reduce

from graphdef_ir.converter.targets.onnx.graph import Tensor, UnsupportedError
from graphdef_ir.converter.targets.onnx.indices import filled, iota, size, zero
from graphdef_ir.converter.targets.onnx.lowering import NodeBuilder, lowers
from graphdef_ir.converter.targets.onnx.ops.scatters import tally

_WHITE_SPACE = [bytes([byte]) for byte in b"\t\n\v\f\r "]


@lowers("StringJoin")
def join(b: NodeBuilder, *inputs: Tensor, separator: str | bytes) -> Tensor:
    def joined(left: Tensor, right: Tensor) -> Tensor:
        if separator:
            text = separator.encode() if isinstance(separator, str) else separator
            left = b.StringConcat(left, b.const(text, "string"))
        return b.StringConcat(left, right)

    return reduce(joined, inputs)


@lowers("AsString")
def as_string(b: NodeBuilder, x: Tensor, *, width: int) -> Tensor:
    if x.is_float or "complex" in x.dtype or width > 0:
        raise UnsupportedError("ONNX writes only integers and bools as TensorFlow does, unpadded.")
    if x.dtype == "bool":
        return b.Gather(b.const([b"false", b"true"], "string"), b.cast(x, "int64"))
    return b.cast(x, "string")


@lowers("StringToNumber")
def to_number(b: NodeBuilder, x: Tensor, *, out_type: str) -> Tensor:
    if "float" in out_type:
        raise UnsupportedError("ONNX reads only integers as TensorFlow does.")
    return b.cast(x, out_type)


@lowers("StaticRegexFullMatch")
def full_match(b: NodeBuilder, x: Tensor, *, pattern: str | bytes) -> Tensor:
    return b.RegexFullMatch(x, pattern=pattern)


@lowers("RegexFullMatch")
def full_match_of_input(b: NodeBuilder, x: Tensor, pattern: Tensor) -> Tensor:
    return b.RegexFullMatch(x, pattern=pattern.constant("pattern"))


@lowers("StringToHashBucket", "StringToHashBucketFast", "StringToHashBucketStrong")
def hash_bucket(b: NodeBuilder, x: Tensor, *, num_buckets: int) -> Tensor:
    if num_buckets != 1:
        raise UnsupportedError(
            "ONNX cannot hash strings. Feed the buckets instead, with `--input`."
        )
    return filled(b, 0, "int64", b.sizes(x))


@lowers("StringSplitV2")
def split(b: NodeBuilder, x: Tensor, sep: Tensor, *, maxsplit: int) -> list[Tensor]:
    if delimiter := sep.constant("sep"):
        return _split(b, x, [delimiter], maxsplit=maxsplit if maxsplit >= 0 else None)
    if maxsplit >= 0:
        raise UnsupportedError("ONNX cannot limit the number of splits at white space.")
    return _split(b, x, _WHITE_SPACE, skips_empty=True)


def _split(
    b: NodeBuilder,
    x: Tensor,
    delimiters: list[bytes],
    maxsplit: int | None = None,
    *,
    skips_empty: bool = False,
) -> list[Tensor]:
    """Splits at one delimiter after the other, and returns the pieces as a sparse matrix."""
    count = size(b, x, 0)
    rows = iota(b, count)
    for delimiter in delimiters:
        pieces, counts = b.op("StringSplit", 2, x, delimiter=delimiter, maxsplit=maxsplit)
        # ONNX finds no piece in "", where TensorFlow finds one that is empty.
        pieces = b.Concat(pieces, filled(b, b"", "string", b.sizes(x), 1), axis=1)
        is_piece = b.Less(iota(b, size(b, pieces, 1)), b.Unsqueeze(b.Max(counts, 1), [1]))
        places = b.NonZero(b.Not(b.Equal(pieces, zero(b, "string"))) if skips_empty else is_piece)
        x, rows = (
            b.GatherND(pieces, b.transpose(places, [1, 0])),
            b.Gather(rows, b.Gather(places, 0)),
        )
    lengths = tally(b, rows, count, "int64")
    columns = b.Sub(iota(b, b.Size(rows)), b.Gather(b.CumSum(lengths, 0, exclusive=1), rows))
    indices = b.Concat(b.Unsqueeze(rows, [1]), b.Unsqueeze(columns, [1]), axis=1)
    return [indices, x, b.vector(count, b.ReduceMax(b.vector(lengths, 0), keepdims=0))]
