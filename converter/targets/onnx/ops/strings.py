"""The string ops that ONNX has exactly. It has no hashes, and changes case only by locale."""

from functools import reduce

from graphdef_ir.converter.targets.onnx.graph import Tensor, UnsupportedError
from graphdef_ir.converter.targets.onnx.indices import filled, iota
from graphdef_ir.converter.targets.onnx.lowering import NodeBuilder, lowers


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
    """ONNX pads the pieces, and finds none in "", where TensorFlow finds one that is empty."""
    if not (delimiter := sep.constant("sep")):
        raise UnsupportedError("ONNX Runtime splits at spaces only, and not at all white space.")
    limit = maxsplit if maxsplit > 0 else None
    pieces, counts = b.op("StringSplit", 2, x, delimiter=delimiter, maxsplit=limit)
    counts, rows = b.Max(counts, 1), b.sizes(x)
    width = b.ReduceMax(b.vector(counts, 0), keepdims=0)
    padded = b.Concat(pieces, filled(b, b"", "string", rows, 1), axis=1)
    is_piece = b.Less(iota(b, width), b.Unsqueeze(counts, [1]))
    indices = b.transpose(b.NonZero(is_piece), [1, 0])
    return [indices, b.GatherND(padded, indices), b.vector(rows, width)]
