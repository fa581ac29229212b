"""Rules that are written as a signature, such as `[m,k] [k,n] -> [m,n]`.

There is one pattern for each input in turn, and any further inputs are free. A name that stands
twice must be the same both times.

    [b,?,3]     a shape of rank 3: a named size, any size, and a fixed one
    [*B,n]      any number of axes, named B, and then one more
    X           a whole shape, named X
    _           any shape
    =n  =[h,w]  a scalar or a vector input whose elements are these sizes
    =X          a vector input whose elements are the shape X

After the arrow there is one pattern for each output or list of outputs, or one for them all.
"""

import functools
from collections.abc import Mapping
from typing import Any, NamedTuple

from graphdef_ir.converter.analysis.shapes.combinators import (
    MISMATCH,
    fail,
    merge,
    merge_dims,
    non_negative,
)
from graphdef_ir.converter.analysis.shapes.context import RuleContext
from graphdef_ir.converter.analysis.shapes.dims import Dim, Dims
from graphdef_ir.converter.analysis.shapes.registry import Output, Outputs, Rule, rule

Names = dict[str, Any]
"""A size for each name in lower case, and a shape for each in upper case."""


class _Pattern(NamedTuple):
    terms: tuple[int | str, ...]
    star: int | None
    """Which term stands for any number of axes."""
    is_held: bool = False
    is_scalar: bool = False


def signatures(table: Mapping[str, str]) -> None:
    """Makes each signature the rule of the ops that its key names."""
    for ops, text in table.items():
        rule(ops)(signature(text))


def signature(text: str) -> Rule:
    inputs, _, outputs = text.partition("->")
    return lambda c: fill(c, outputs, match(c, inputs))


def match(c: RuleContext, text: str, /, **names: Any) -> Names:
    """What the names stand for in this node. `names` gives those that are known already."""
    for index, pattern in enumerate(_parse(text)):
        terms, star = pattern.terms, pattern.star
        shape = _held(c, index, pattern) if pattern.is_held else _shape(c, index, pattern)
        sizes: list[Any] = [None] * len(terms) if shape is None else list(shape)
        if star is not None and shape is not None:
            axes = slice(star, star + len(shape) - len(terms) + 1)
            sizes[axes] = [shape[axes]]
        for place, (term, size) in enumerate(zip(terms, sizes, strict=True)):
            if isinstance(term, int):
                if isinstance(size, int) and size != term:
                    fail(f"{c.name(index)} has the size {size} where {term} is needed", MISMATCH)
            elif term not in "?_":
                names[term] = (merge if place == star else merge_dims)(names.get(term), size)
    return names


def fill(c: RuleContext, text: str, names: Names) -> Outputs:
    shapes = [_filled(pattern, names) for pattern in _parse(text)]
    return shapes[0] if len(shapes) == 1 else by_arg(c, *shapes)


def by_arg(c: RuleContext, *outputs: Output) -> list[Output]:
    """Expand one output for each output arg of the op into one for each tensor."""
    spans = c.node.ports.outputs if c.node.ports else ()
    pairs = zip(outputs, spans, strict=False)
    return [output for output, span in pairs for _ in range(span.size or 0)]


def _shape(c: RuleContext, index: int, pattern: _Pattern) -> Dims | None:
    count = len(pattern.terms)
    return c.ranked(index, count) if pattern.star is None else c.at_least(index, count - 1)


def _held(c: RuleContext, index: int, pattern: _Pattern) -> Dims | None:
    if pattern.is_scalar:
        return (c.size(index),)
    if pattern.star is not None:
        return c.as_shape(index)
    count, (length,) = len(pattern.terms), c.ranked(index, 1)
    if isinstance(length, int) and length != count:
        fail(f"{c.name(index)} must have {count} elements, not {length}", MISMATCH)
    sizes = c.elements(index) or (None,) * count
    return tuple(None if size == -1 else non_negative(size) for size in sizes)


def _filled(pattern: _Pattern, names: Names) -> Dims | None:
    dims: list[Dim] = []
    for place, term in enumerate(pattern.terms):
        size: Any = term if isinstance(term, int) else names.get(term)
        if place == pattern.star and size is None:
            return None
        dims += size if place == pattern.star else [size]
    return tuple(dims)


@functools.cache
def _parse(text: str) -> list[_Pattern]:
    patterns = []
    for word in text.split():
        body = word.removeprefix("=")
        terms = [term for term in body.strip("[]").replace("*", "").split(",") if term]
        stars = (place for place, term in enumerate(terms) if term.isupper() or term == "_")
        sizes = tuple(int(term) if term.isdigit() else term for term in terms)
        is_scalar = body.islower() and "[" not in body
        patterns.append(_Pattern(sizes, next(stars, None), word != body, is_scalar))
    return patterns
