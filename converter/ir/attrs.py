"""A node's attrs, which cannot be changed in place, and the functions that attrs name."""

import copy
import enum
import functools
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple, NoReturn

from graphdef_ir.converter.errors import Fault
from graphdef_ir.converter.ir.shapes import OUTPUT_SHAPES
from graphdef_ir.converter.ir.tensor import LazyTensor
from graphdef_ir.converter.ir.values import dtypes
from graphdef_ir.converter.ir.values.kinds import list_items, only_key
from graphdef_ir.converter.ir.values.numbers import write_int
from graphdef_ir.converter.ir.values.tensors import Weights
from graphdef_ir.schemas.values import AttrValue, FuncValue, Tensor

COLOCATION_PREFIX = "loc:@"
# The string lists that name nodes, and what stands before each name.
NODE_LISTS = {"_class": COLOCATION_PREFIX, "_xla_token_input_nodes": ""}
FUNCTION_LABELS = ("forward_function_name", "backward_function_name")
_LABEL_KEYS = {*FUNCTION_LABELS, *(f"tf.{key}" for key in FUNCTION_LABELS)}

Path = tuple[str | int, ...]


class Role(enum.Enum):
    """Why something names a node or a function."""

    DATA = enum.auto()
    """An input, or a result's value."""
    CONTROL = enum.auto()
    """A control input, or a control result."""
    COLOCATION = enum.auto()
    SIGNATURE = enum.auto()
    CONTAINER = enum.auto()
    """In the saver, an asset, a collection or the object graph."""
    CALL = enum.auto()
    """A function as a node's op, or in a func attr."""
    ANNOTATION = enum.auto()
    """A function in an attr that starts with `_`, such as `_implements`. It need not exist."""
    GRADIENT = enum.auto()
    LABEL = enum.auto()
    """Follows renames, but needs no target: debug info, aliases, forward and backward names."""


class Attrs(dict[str, AttrValue]):
    """Nodes share these, and their values, so a change makes a new one."""

    _constant: LazyTensor | None = None

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise TypeError("Attrs cannot be changed in place. Use `update_attrs` of the node.")

    __setitem__ = __delitem__ = __ior__ = _refuse
    clear = pop = popitem = setdefault = update = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return Attrs, (dict(self),)

    def updated(self, changes: Mapping[str, AttrValue | None]) -> "Attrs":
        """With these values. None removes one."""
        return Attrs({k: v for k, v in {**self, **changes}.items() if v is not None})

    def constant(self, weights: Weights) -> LazyTensor | None:
        """The tensor in `value`. It is the same object each time, so it is decoded once."""
        if self._constant is None or self._constant.weights is not weights:
            held = python_value(self["value"]) if "value" in self else None
            self._constant = LazyTensor(held, weights) if isinstance(held, Tensor) else None
        return self._constant

    def public(self) -> dict[str, AttrValue]:
        """Return the attrs that an op may define: those with no leading `_`."""
        return {key: value for key, value in self.items() if not key.startswith("_")}

    def private(self) -> dict[str, AttrValue]:
        """Return the attrs with a leading `_`, which a node of any op may have."""
        return {key: value for key, value in self.items() if key.startswith("_")}

    @property
    def names_nodes(self) -> bool:
        return not NODE_LISTS.keys().isdisjoint(self)

    @functools.cached_property
    def functions(self) -> tuple[tuple[Role, str], ...]:
        """The id of each function that is named here."""
        return tuple([(s.role, getattr(s.holder, s.field)) for s in function_slots(self, ())])

    @functools.cached_property
    def without_output_shapes(self) -> "Attrs":
        """One object, so that the nodes which shared these attrs go on sharing."""
        return self.updated({OUTPUT_SHAPES: None})

    def with_functions(self, ids: Mapping[str, str]) -> "Attrs":
        """With each function that is a key of `ids` replaced."""
        if not any(id in ids for _, id in self.functions):
            return self
        copied = {key: copy.deepcopy(value) for key, value in self.items()}
        for _, _, holder, field in function_slots(copied, ()):
            setattr(holder, field, ids.get(getattr(holder, field), getattr(holder, field)))
        return Attrs(copied)


NO_ATTRS = Attrs()


def python_value(value: AttrValue) -> Any:
    """A number, text, dtype name, shape, `Tensor`, `FuncValue` or list. None if it is not known."""
    try:
        key, held = only_key(value)
        match key:
            case "int":
                return write_int(held)
            case "ints":
                return [write_int(item) for item in held]
            case "float":
                return float(held)
            case "floats":
                return [float(item) for item in held]
            case "type":
                return dtypes.canonical(held)
            case "types":
                return [dtypes.canonical(item) for item in held]
            case "proto" | "placeholder":
                return list_items(value)
    except (Fault, OverflowError):
        return None
    return held


class Slot(NamedTuple):
    """Where an attr names a function."""

    role: Role
    path: Path
    holder: FuncValue | AttrValue
    field: str


def function_slots(
    attrs: Mapping[str, AttrValue], path: Path, role: Role = Role.CALL
) -> list[Slot]:
    slots: list[Slot] = []
    for key, value in attrs.items():
        if value.func is not None or value.funcs:
            inner = Role.ANNOTATION if key.startswith(("_", "tf._")) else role
            for func, at in funcs_in(value, (*path, key)):
                if func.function:
                    slots.append(Slot(inner, (*at, "function"), func, "function"))
                slots += function_slots(func.attrs, (*at, "attrs"), inner)
        elif key in _LABEL_KEYS and value.string:
            slots.append(Slot(Role.LABEL, (*path, key, "string"), value, "string"))
    return slots


def funcs_in(value: AttrValue, path: Path) -> Iterator[tuple[FuncValue, Path]]:
    """The funcs that `value`, at `path`, holds directly, each with its own path."""
    if value.func is not None:
        yield value.func, (*path, "func")
    for index, func in enumerate(value.funcs or ()):
        yield func, (*path, "funcs", index)
