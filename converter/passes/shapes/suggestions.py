"""Works out the values that stale constants probably need, and words the refusal."""

import json
import shlex
from collections.abc import Sequence
from typing import NamedTuple

from graphdef_ir.converter.analysis.shapes.dims import Dims, known, product
from graphdef_ir.converter.errors import Fault
from graphdef_ir.converter.findings import quote
from graphdef_ir.converter.ir.graph import Function
from graphdef_ir.converter.ir.node import Node, Value
from graphdef_ir.converter.passes.shapes.size_changes import SizeChanges, Suspect
from graphdef_ir.converter.passes.shapes.size_constants import (
    constants_behind,
    is_broadcast,
    uniform_element,
)
from graphdef_ir.converter.rewrite.lookup import keyed_values
from graphdef_ir.schemas.values import Tensor

MAX_NAMED = 100
LAST_RESORT = (
    "Otherwise trace the model again for the new shape, or use --force to write it as it is."
)
_MAX_READERS = 3


class Fix(NamedTuple):
    reader: Node
    constant: Node | None
    """None if the size lies in an attr or a variable, which `set_value` cannot change."""
    tensor: Tensor | None = None
    """The value that the constant probably needs, if one can be worked out."""

    @property
    def flag(self) -> str:
        """Return the `--set-value` for a shell."""
        assert self.constant is not None
        graph, tensor, text = self.constant.graph, self.tensor, "VALUE"
        name = self.constant.id + (f"@{graph.id}" if isinstance(graph, Function) else "")
        if keyed_values(graph, name, "inputs"):
            name += ":0"
        if tensor and tensor.values is None:
            text = f"fill({json.dumps(tensor.shape)},{json.dumps(tensor.fill)})"
        elif tensor and tensor.values:
            text = json.dumps(tensor.values if tensor.shape else tensor.values[0])
        return "--set-value " + shlex.quote(f"{name}={text.replace(' ', '')}")


def refusal(fixes: list[Fix], remaining: str | None) -> Fault:
    """Word the refusal. `remaining` describes a fault that the fixes would leave."""
    readers = _listed([fix.reader for fix in fixes])
    parts = [f"A size that changes meets a constant size in {readers}, so the result may be wrong."]
    if flags := [fix.flag for fix in fixes if fix.constant]:
        more = f" and {len(flags) - MAX_NAMED:,} more" if len(flags) > MAX_NAMED else ""
        parts.append(
            "Give each constant its value in the same request, even one that is to stay. "
            f"Probably: {' '.join(flags[:MAX_NAMED])}{more} (check them first)."
        )
    if any(fix.constant and not fix.tensor for fix in fixes):
        parts.append("VALUE could not be worked out, and a size of -1 may have none that fits.")
    if remaining:
        parts.append(f"Even then, {remaining}")
    if fixed := [fix.reader for fix in fixes if not fix.constant]:
        parts.append(f"In {_listed(fixed)} the size is an attr or that of a variable.")
    return Fault("stale-size", " ".join([*parts, LAST_RESORT]))


def _listed(nodes: list[Node]) -> str:
    names = [f"{node.op} {quote(node.label)}" for node in dict.fromkeys(nodes)]
    more = f" and {len(names) - _MAX_READERS:,} more" if len(names) > _MAX_READERS else ""
    return ", ".join(names[:_MAX_READERS]) + more


def fixes_for(changes: SizeChanges, suspects: list[Suspect], reassigned: set[Node]) -> list[Fix]:
    """Return one fix for each constant, and prefer one that has a value."""
    found: dict[Node, Fix] = {}
    for fix in (fix for suspect in suspects for fix in _fixes_of(changes, suspect, reassigned)):
        key = fix.constant or fix.reader
        if key not in found or not found[key].tensor:
            found[key] = fix
    return [*found.values()]


def _fixes_of(changes: SizeChanges, suspect: Suspect, reassigned: set[Node]) -> list[Fix]:
    """Suggest a value for each constant behind `suspect` that the request has not reassigned."""
    reader, value, elements = suspect
    if value is None:
        return [Fix(reader, None)]
    constants = constants_behind(value, changes.calls)
    if not constants:
        # A size may come from the shape of a tensor that does not change.
        return [] if value.dtype in ("int32", "int64") else [Fix(reader, None)]
    fixes = [_suggest(changes, suspect, constant, len(constants)) for constant in constants]
    if likely := [fix for fix in fixes if fix]:
        return [fix for fix in likely if fix.constant not in reassigned]
    if any(constant in reassigned for constant in constants):
        return []
    if elements is not None and tuple(elements) == changes.old.type(value).elements:
        # The value may suit the new shape too, but only the user can tell that it is meant to.
        return [Fix(reader, node, _tensor(node, _held(changes, node))) for node in constants[:1]]
    return [Fix(reader, constant) for constant in constants]


def _suggest(changes: SizeChanges, suspect: Suspect, constant: Node, count: int) -> Fix | None:
    """Suggest a value for one of `count` constants. Return None if it holds no old size."""
    reader, value, elements = suspect
    assert value is not None
    output, held = constant.output(), _held(changes, constant)
    if elements is not None:
        old = changes.old.type(value).elements
        if held == old or (count == 1 and len(held) == len(elements) == 1):
            return Fix(reader, constant, _tensor(constant, elements))
        if (start := _offset(changes, value.producer, output, len(elements))) is not None:
            part = elements[start : start + len(held)]
            is_same = all(size in (was, -1) for was, size in zip(held, part, strict=False))
            is_open = part == [-1] and held != (-1,) and reader.op == "Reshape"
            fix = Fix(reader, constant, _tensor(constant, part))
            return fix if is_open or not is_same else None
    # A tensor that is one number throughout broadcasts from 1 to any size.
    is_filled = value is output or value.producer.op == "Fill"
    broadcasts = is_filled and is_broadcast(reader) and any(map(changes.axes, reader.inputs))
    any_size = 1 if broadcasts else None
    if output.dtype in ("int32", "int64") and len(output.shape) < 2 and held:
        new = _renumbered(changes, held, any_size)
        is_same = new is not None and tuple(new) == held
        return None if is_same else Fix(reader, constant, _tensor(constant, new))
    shape = changes.old_shape(output)
    new = _renumbered(changes, shape, any_size)
    if new is not None and tuple(new) == shape:
        return None
    fill = uniform_element(output)
    if new is None or not isinstance(fill, int | float):
        return Fix(reader, constant)
    return Fix(reader, constant, Tensor(dtype=output.dtype or "", shape=new, fill=fill))


def _offset(changes: SizeChanges, vector: Node, part: Value, length: int) -> int | None:
    """Return where `part` lies in the `length` elements that a Pack or a ConcatV2 joins."""
    parts = {"Pack": vector.inputs, "ConcatV2": vector.inputs[:-1]}.get(vector.op, [])
    counts = [known(product(changes.old_shape(one))) or 0 for one in parts]
    return sum(counts[: parts.index(part)]) if part in parts and sum(counts) == length else None


def _held(changes: SizeChanges, constant: Node) -> Dims:
    """Return the traced elements of an integer constant."""
    elements = changes.old.type(constant.output()).elements or ()
    return tuple(e if isinstance(e, int) else None for e in elements)


def _renumbered(changes: SizeChanges, sizes: Dims, any_size: int | None) -> list[int] | None:
    """Replace each old size with its new one. An open one becomes `any_size`, if there is one."""
    if twin := changes.by_old_shape.get(sizes):
        new = changes.new_shape(twin)
        if new is None or (-1 in new and any_size is None):
            return None
        return [any_size or 0 if size == -1 else size for size in new]
    found: list[int] = []
    for at, size in enumerate(sizes):
        if not isinstance(size, int):
            return None
        is_old = size in changes.new_sizes and (size > 1 or (at == 0 and len(sizes) > 1))
        options = changes.new_sizes[size] - {-1} if is_old else {size}
        if len(options) != 1:
            return None
        found += options
    return found


def _tensor(constant: Node, elements: Sequence[object] | None) -> Tensor | None:
    output = constant.output()
    sizes = [size for size in elements or () if isinstance(size, int)]
    if not sizes or output.shape == "unknown" or len(output.shape) > 1:
        return None
    return Tensor(dtype=output.dtype or "", shape=output.shape, values=[*sizes])
