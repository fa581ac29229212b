"""The one place that works out a node's ports and their types.

None stands for what cannot be known: an attr that is missing, malformed or a placeholder.
"""

import functools
import itertools
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from graphdef_ir.converter.errors import Fault
from graphdef_ir.converter.ir.traits import CONSTANT_OPS
from graphdef_ir.converter.ir.values import dtypes
from graphdef_ir.converter.ir.values.kinds import list_items
from graphdef_ir.converter.ir.values.numbers import write_int
from graphdef_ir.schemas.graph import Arg, Function, Result
from graphdef_ir.schemas.ops import ArgDef, OpDef
from graphdef_ir.schemas.values import Attrs, AttrValue

Types = tuple[str | None, ...]

# A count is only a number in an attr, so its size says nothing of the size of the input.
_MAX_LISTED = 2**16


class Span(NamedTuple):
    """The tensors of one input or output of an op: one, or a list."""

    name: str
    size: int | None
    is_list: bool
    dtype: str | None
    """Of every element, unless `each` is given."""
    each: Types | None = None

    def dtype_at(self, index: int) -> str | None:
        return self.dtype if self.each is None else self.each[index]

    def types(self) -> Types | None:
        if self.each is not None:
            return self.each
        return None if self.size is None or self.size > _MAX_LISTED else (self.dtype,) * self.size

    def part(self, start: int, size: int) -> "Span":
        each = None if self.each is None else self.each[start : start + size]
        return Span(self.name, size, self.is_list, self.dtype, each)


class Spans(list[Span]):
    """The outputs of an op. A function may have thousands, so they are indexed."""

    @functools.cached_property
    def starts(self) -> list[int]:
        """The first port of each and then their number, as far as the sizes are known."""
        sizes = itertools.takewhile(lambda size: size is not None, (span.size for span in self))
        return [*itertools.accumulate((size or 0 for size in sizes), initial=0)]

    @functools.cached_property
    def positions(self) -> dict[str, int]:
        return {span.name: position for position, span in reversed([*enumerate(self)])}


class Ports:
    """The inputs and outputs that an op has under given attrs."""

    def __init__(self, definition: OpDef, attrs: Attrs) -> None:
        self.definition = definition
        known = {attr.name: attr.default for attr in definition.attrs if attr.default is not None}
        known |= attrs
        self.inputs = [span_of(arg, known) for arg in definition.inputs]
        self.outputs = Spans(span_of(arg, known) for arg in definition.outputs)
        self.input_count = tensor_count(self.inputs)
        self.output_count = tensor_count(self.outputs)
        self.unstated = [name for name in determinable_attrs(definition) if name not in attrs]
        # Most edges read output 0, so it is worked out once.
        first = next((span for span in self.outputs if span.size != 0), None)
        self.first = first if first is not None and first.size is not None else None
        self.first_type = self.first.dtype_at(0) if self.first else None

    @functools.cached_property
    def attr_names(self) -> set[str]:
        """All the attrs that the op defines."""
        return {attr.name for attr in self.definition.attrs}

    @functools.cached_property
    def input_names(self) -> set[str]:
        return {span.name for span in self.inputs}

    @functools.cached_property
    def read_attrs(self) -> list[str]:
        """The attrs on which these ports depend."""
        return port_attrs(self.definition.inputs + self.definition.outputs)

    @functools.cached_property
    def input_types(self) -> Types | None:
        return _flat_types(self.inputs)

    @functools.cached_property
    def output_types(self) -> Types | None:
        return _flat_types(self.outputs)


def tensor_count(spans: list[Span]) -> int | None:
    sizes = [span.size for span in spans if span.size is not None]
    return sum(sizes) if len(sizes) == len(spans) else None


def divided(given: list[Span], sizes: Iterable[int]) -> Iterator[list[tuple[int, Span]]]:
    """The parts of `given`, each with its index, that fill each size in turn.

    The totals must be equal. No list is spelled out, so the cost does not grow with its length.
    """
    index = used = 0
    for size in sizes:
        parts = []
        while size:
            span = given[index]
            taken = min(size, (span.size or 0) - used)
            if taken:
                parts.append((index, span if taken == span.size else span.part(used, taken)))
            size, used = size - taken, used + taken
            if used == span.size:
                index, used = index + 1, 0
        yield parts


def port_attrs(args: list[ArgDef]) -> list[str]:
    """The attrs that give these args their sizes and types."""
    names = (name for arg in args for name in (arg.number_attr, arg.type_attr, arg.type_list_attr))
    return [name for name in dict.fromkeys(names) if name]


def determinable_attrs(definition: OpDef) -> list[str]:
    """The attrs that a node's inputs, or its value, settle."""
    return ["dtype"] if definition.name in CONSTANT_OPS else port_attrs(definition.inputs)


def function_definition(function: Function) -> OpDef:
    """A function's signature, as those who call it see it."""
    return OpDef(
        name=function.id,
        inputs=[arg_definition(arg) for arg in function.args],
        outputs=[arg_definition(result) for result in function.results],
        attrs=function.func_attrs,
        is_stateful=function.is_stateful,
    )


def arg_definition(arg: Arg | Result) -> ArgDef:
    return ArgDef(
        name=arg.name,
        type=arg.type,
        type_attr=arg.type_attr,
        number_attr=arg.number_attr,
        type_list_attr=arg.type_list_attr,
        is_ref=arg.is_ref,
    )


def span_of(arg: ArgDef | Arg | Result, attrs: Attrs) -> Span:
    if arg.type_list_attr:
        each = _type_list(attrs.get(arg.type_list_attr), arg.is_ref)
        return Span(arg.name, None if each is None else len(each), True, None, each)
    dtype = arg.type
    if arg.type_attr:
        dtype = attrs[arg.type_attr].type if arg.type_attr in attrs else None
    size = _size(attrs.get(arg.number_attr)) if arg.number_attr else 1
    return Span(arg.name, size, bool(arg.number_attr), port_dtype(dtype, arg.is_ref))


def port_dtype(name: str | None, is_ref: bool) -> str | None:
    dtype = dtypes.canonical(name)
    return dtypes.as_ref(dtype) if is_ref and dtype else dtype


def _type_list(value: AttrValue | None, is_ref: bool) -> Types | None:
    if value is None or (value.types is None and list_items(value) != []):
        return None
    return tuple(port_dtype(name, is_ref) for name in value.types or ())


def _size(value: AttrValue | None) -> int | None:
    try:
        return None if value is None else write_int(value.int, low=0)
    except Fault:
        return None


def _flat_types(spans: list[Span]) -> Types | None:
    flat: list[str | None] = []
    for span in spans:
        types = span.types()
        if types is None:
            return None
        flat += types
    return tuple(flat)
