"""The string ops that ONNX has exactly. It has no hashes."""

import re
from functools import reduce

import numpy as np

from graphdef_ir.converter.targets.onnx.graph import Tensor, UnsupportedError
from graphdef_ir.converter.targets.onnx.indices import cut, iota, largest, repeat, size, zero, zeros
from graphdef_ir.converter.targets.onnx.lowering import NodeBuilder, lowers
from graphdef_ir.converter.targets.onnx.ops.scatters import tally

_WHITE_SPACE = [bytes([byte]) for byte in b"\t\n\v\f\r "]
# Patterns that RE2 and Python read alike: plain text, and a set of ASCII characters.
_TEXT = re.compile(rb"(?:[^][\\^$.|?*+(){}]|\\[^\w\x80-\xff])+")
_SET = re.compile(rb"\[(?!\^)(?:(?!--|&&|~~|\|\|)[^][\\\x80-\xff]|\\[^\w\x80-\xff])+\]")


@lowers("StringJoin")
def join(b: NodeBuilder, *inputs: Tensor, separator: str | bytes) -> Tensor:
    def joined(left: Tensor, right: Tensor) -> Tensor:
        left = b.StringConcat(left, _text(b, separator)) if separator else left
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


@lowers("StaticRegexFullMatch", "RegexFullMatch")
def full_match(b: NodeBuilder, x: Tensor, given: Tensor | None = None) -> Tensor:
    pattern = given or _text(b, b.node.attr("pattern"))
    return b.RegexFullMatch(x, pattern=pattern.constant("pattern"))


@lowers("StringLower", "StringUpper")
def change_case(b: NodeBuilder, x: Tensor, *, encoding: str) -> Tensor:
    """The locale C changes only ASCII letters. ONNX's op takes a vector that is not empty."""
    if encoding:
        raise UnsupportedError("ONNX changes the case of only ASCII letters as TensorFlow does.")
    padded = b.Concat(b.reshape(x, -1), b.const([b""], "string"), axis=0)
    changed = b.StringNormalizer(padded, case_change_action=b.node.op[-5:].upper(), locale="C")
    return b.reshape(cut(b, changed, 0, -1, 0), b.sizes(x))


@lowers("StaticRegexReplace")
def replace_all(b: NodeBuilder, x: Tensor, *, replace_global: bool) -> Tensor:
    """Splits at each text that the pattern matches, and joins the pieces again."""
    pattern, new = (_text(b, b.node.attr(name)).constant(name) for name in ("pattern", "rewrite"))
    olds = [re.sub(rb"(?s)\\(.)", rb"\1", pattern)] if _TEXT.fullmatch(pattern) else []
    if _SET.fullmatch(pattern) and not re.search(pattern, new):
        olds = re.findall(pattern, bytes(range(128)))
    if not olds or not replace_global or b"\\" in new:
        raise UnsupportedError("ONNX can only replace all of a text or of some ASCII characters.")

    def append(at: Tensor, text: Tensor) -> list[Tensor]:
        is_between = b.And(b.Greater(at, 0), b.Less(at, counts))
        text = b.StringConcat(text, b.Where(is_between, _text(b, new), zero(b, "string")))
        return [b.StringConcat(text, b.Gather(pieces, at, axis=1))]

    flat, blank = b.reshape(x, -1), zeros(b, "string", b.Size(x))
    for old in olds:
        pieces, counts = b.op("StringSplit", 2, flat, delimiter=old)
        [flat] = repeat(b, size(b, pieces, 1), append, blank)
    return b.reshape(flat, b.sizes(x))


@lowers("StringToHashBucket", "StringToHashBucketFast", "StringToHashBucketStrong")
def hash_bucket(b: NodeBuilder, x: Tensor, *, num_buckets: int) -> Tensor:
    if num_buckets != 1:
        raise UnsupportedError("ONNX cannot hash strings. Feed the buckets with `--input`.")
    return zeros(b, "int64", b.sizes(x))


@lowers("StringSplitV2")
def split(b: NodeBuilder, x: Tensor, sep: Tensor, *, maxsplit: int) -> list[Tensor]:
    """Splits at one delimiter after the other, and returns the pieces as a sparse matrix."""
    given, limit = sep.constant("sep"), maxsplit if maxsplit >= 0 else None
    if not given and limit is not None:
        raise UnsupportedError("ONNX cannot limit the number of splits at white space.")
    count = size(b, x, 0)
    rows = iota(b, count)
    for delimiter in [given] if given else _WHITE_SPACE:
        pieces, counts = b.op("StringSplit", 2, x, delimiter=delimiter, maxsplit=limit)
        # ONNX finds no piece in "", where TensorFlow finds one that is empty.
        pieces = b.Concat(pieces, zeros(b, "string", b.sizes(x), 1), axis=1)
        is_piece = b.Less(iota(b, size(b, pieces, 1)), b.Unsqueeze(b.Max(counts, 1), [1]))
        places = b.NonZero(is_piece if given else b.Not(b.Equal(pieces, zero(b, "string"))))
        x = b.GatherND(pieces, b.transpose(places, [1, 0]))
        rows = b.Gather(rows, b.Gather(places, 0))
    lengths = tally(b, rows, count, "int64")
    columns = b.Sub(iota(b, b.Size(rows)), b.Gather(b.CumSum(lengths, 0, exclusive=1), rows))
    indices = b.Concat(b.Unsqueeze(rows, [1]), b.Unsqueeze(columns, [1]), axis=1)
    return [indices, x, b.vector(count, largest(b, lengths, 0))]


def _text(b: NodeBuilder, attr: str | bytes) -> Tensor:
    return b.const(np.array(attr.encode() if isinstance(attr, str) else attr, object), "string")
