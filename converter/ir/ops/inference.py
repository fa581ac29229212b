"""The attrs that a node's inputs or value determine: `T`, `N`, a Const's `dtype`."""

from collections.abc import Iterator

from graphdef_ir.converter.ir.ops.ports import Ports, Span, divided, tensor_count
from graphdef_ir.converter.ir.traits import CONSTANT_OPS
from graphdef_ir.converter.ir.values import dtypes
from graphdef_ir.converter.ir.values.canonical import canonical_key
from graphdef_ir.schemas.values import Attrs, AttrValue


def determined_attrs(
    ports: Ports, attrs: Attrs, given: list[Span], *, defaults: bool = False
) -> Attrs:
    """Return the attrs that `attrs` lack, and that the inputs or a constant's value determine.

    One that equals its default is listed only with `defaults`.
    """
    if ports.definition.name in CONSTANT_OPS:
        tensor = attrs["value"].tensor if "value" in attrs and "dtype" not in attrs else None
        dtype = dtypes.canonical(tensor.dtype) if tensor else None
        return {"dtype": AttrValue(type=dtype)} if dtype else {}
    count = tensor_count(given)
    if count is None:
        return {}
    if not defaults and count == len(given) == ports.input_count:
        types = tuple(span.dtype and dtypes.base(span.dtype) for span in given if span.size == 1)
        if types == ports.input_types and None not in types:
            return {}
    found: Attrs = {}
    for name, value in _from_inputs(ports, given, count):
        if name in ports.unstated:
            found.setdefault(name, value)
    for attr in () if defaults else ports.definition.attrs:
        held = found.get(attr.name)
        if held and attr.default and canonical_key(held) == canonical_key(attr.default):
            del found[attr.name]
    return found


def _from_inputs(ports: Ports, given: list[Span], count: int) -> Iterator[tuple[str, AttrValue]]:
    sizes = input_sizes(ports, count)
    if sizes is None:
        return
    for arg, size, parts in zip(ports.definition.inputs, sizes, divided(given, sizes), strict=True):
        if arg.number_attr:
            yield arg.number_attr, AttrValue(int=size)
        if arg.type_attr:
            types = (dtype for _, span in parts for dtype in span.each or (span.dtype,))
            if first := next(filter(None, types), None):
                yield arg.type_attr, AttrValue(type=dtypes.base(first))
        if arg.type_list_attr in ports.unstated:
            known = [dtypes.base(t) for _, span in parts for t in span.types() or () if t]
            if len(known) == size:
                yield arg.type_list_attr, AttrValue(types=known)


def input_sizes(ports: Ports, count: int) -> list[int] | None:
    """How `count` tensors divide among the inputs, where there is just one way."""
    if ports.input_count == count:
        return [span.size or 0 for span in ports.inputs]
    sizers = [arg.number_attr or arg.type_list_attr for arg in ports.definition.inputs]
    sized = [*zip(sizers, (span.size for span in ports.inputs), strict=True)]
    free = {sizer for sizer, size in sized if size is None} or set(sizers) & set(ports.unstated)
    if len(free) != 1 or not free <= set(ports.unstated):
        return None
    fixed = [None if sizer in free else size for sizer, size in sized]
    size, left_over = divmod(count - sum(filter(None, fixed)), fixed.count(None))
    if size < 0 or left_over:
        return None
    return [size if known is None else known for known in fixed]
