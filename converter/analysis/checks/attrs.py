"""A node's attrs against its op's definition."""

from collections.abc import Iterator
from typing import Any

from graphdef_ir.converter.analysis.checks.context import Context
from graphdef_ir.converter.analysis.checks.nesting import value_nesting_faults
from graphdef_ir.converter.analysis.checks.shapes import shape_faults
from graphdef_ir.converter.errors import Fault
from graphdef_ir.converter.findings import counted, quote
from graphdef_ir.converter.ir.attrs import funcs_in
from graphdef_ir.converter.ir.values import dtypes
from graphdef_ir.converter.ir.values.kinds import EMPTY_LIST, UNSET, key_of, kind_of, list_items
from graphdef_ir.converter.ir.values.numbers import write_int
from graphdef_ir.schemas.ops import AttrDef, OpDef
from graphdef_ir.schemas.values import Attrs, AttrValue

_COLOCATION = AttrDef(name="_class", type="list(string)")


class AttrChecker:
    """Checks attrs in the bodies whose own generic attrs are `func_attrs`.

    A value that cannot be written at all gives no fault here: the writer reports that.
    """

    def __init__(self, func_attrs: list[AttrDef], context: Context) -> None:
        self._context = context
        self._func_attrs = {attr.name: attr for attr in func_attrs}
        self._definitions: dict[int, tuple[dict[str, AttrDef], set[str]]] = {}
        self._values: dict[tuple[int, str, int], list[Fault]] = {}

    def faults(self, definition: OpDef, attrs: Attrs) -> list[Fault]:
        if id(definition) not in self._definitions:
            self._definitions[id(definition)] = (
                {attr.name: attr for attr in definition.attrs},
                {attr.name for attr in definition.attrs if attr.default is None},
            )
        defined, required = self._definitions[id(definition)]
        faults: list[Fault] = []
        if missing := required.difference(attrs):
            faults += [MissingAttr(definition, a) for a in definition.attrs if a.name in missing]
        for name, value in attrs.items():
            # Every tensor is distinct, and what is inside it is for the writer to check.
            key = id(definition), name, id(value) if value.tensor is None else 0
            if key not in self._values:
                found = self._value_faults(definition, defined, name, value)
                holds_funcs = value.func is not None or value.funcs
                if holds_funcs or value.proto is not None:
                    found += value_nesting_faults(value, self._context.node_depth)
                if holds_funcs and self._context.in_function:
                    found += self._inner_placeholder_faults(value)
                self._values[key] = [fault.under("attrs", name) for fault in found]
            faults += self._values[key]
        return faults

    def _value_faults(
        self, definition: OpDef, defined: dict[str, AttrDef], name: str, value: AttrValue
    ) -> list[Fault]:
        try:
            if value.placeholder is not None:
                return [*self._placeholder_faults(value.placeholder, defined.get(name))]
            if name in defined:
                return [*value_faults(defined[name], value)]
        except Fault:
            return []
        if name == "_class":
            return colocation_faults(value, self._context)
        if name.startswith("_") or name == "tf_saved_model.index_path":
            return []
        message = f"The op {quote(definition.name)} defines no attr {quote(name)}."
        return [Fault("unknown-attr", message, near=(name, defined))]

    def _inner_placeholder_faults(self, value: AttrValue) -> Iterator[Fault]:
        for func, path in funcs_in(value, ()):
            for key, item in func.attrs.items():
                faults = self._inner_placeholder_faults(item)
                if item.placeholder is not None:
                    faults = self._placeholder_faults(item.placeholder, None)
                yield from (fault.under(*path, "attrs", key) for fault in faults)

    def _placeholder_faults(self, name: str, wanted: AttrDef | None) -> Iterator[Fault]:
        given = self._func_attrs.get(name)
        if given is None:
            message = f"The placeholder {quote(name)} is not one of the body's `tfg.func_attrs`."
            yield Fault("unknown-placeholder", message, near=(name, self._func_attrs))
        elif wanted is not None and given.type != wanted.type:
            message = (
                f"This attr takes {quote(wanted.type)}, and {quote(name)} is {quote(given.type)}."
            )
            yield Fault("attr-kind", message)


class MissingAttr(Fault):
    def __init__(self, definition: OpDef, attr: AttrDef) -> None:
        message = (
            f"The op {quote(definition.name)} needs the attr {quote(attr.name)}, "
            f'as {{"{key_of(attr.type)}": …}}.'
        )
        super().__init__("missing-attr", message, "attrs")
        self.attr = attr.name


def colocation_faults(value: AttrValue, context: Context) -> list[Fault]:
    """Of the attr `_class`, which TensorFlow's Python importer reads as a list of strings."""
    try:
        return [*value_faults(_COLOCATION, value)] if context.imported else []
    except Fault:
        return []  # The writer reports a value that cannot be written.


def value_faults(attr: AttrDef, value: AttrValue) -> Iterator[Fault]:
    kind = kind_of(value)
    is_list = attr.type.startswith("list(")
    if kind != attr.type and not (is_list and kind in (EMPTY_LIST, UNSET)):
        yield Fault(
            "attr-kind",
            f"The attr {quote(attr.name)} takes `{key_of(attr.type)}`, not `{key_of(kind)}`.",
        )
        return
    if kind == "tensor":
        return
    items = list_items(value)
    if attr.minimum is not None:
        yield from _below_minimum(attr, value, items)
    if kind.removeprefix("list(").removesuffix(")") == "type":
        yield from _type_faults(attr, value.types or [value.type])
    elif attr.allowed_values is not None and attr.allowed_values.strings is not None:
        given = (
            value.strings
            or value.bytes_list
            or [value.string if value.bytes is None else value.bytes]
        )
        yield from _not_allowed(attr, given, attr.allowed_values.strings)
    if kind in ("shape", "list(shape)"):
        yield from shape_faults(value)


def is_tensor_type(dtype: str) -> bool:
    """Whether a canonical dtype is one that TensorFlow has, and no ref."""
    return dtype in dtypes.BY_NAME


def _below_minimum(attr: AttrDef, value: AttrValue, items: list[Any] | None) -> Iterator[Fault]:
    least = write_int(attr.minimum)
    if value.int is not None and write_int(value.int) < least:
        yield Fault(
            "attr-minimum", f"The attr {quote(attr.name)} is at least {least}, not {value.int}."
        )
    elif items is not None and len(items) < least:
        yield Fault(
            "attr-minimum",
            f"The attr {quote(attr.name)} has at least {counted(least, 'item')}, not {len(items)}.",
        )


def _type_faults(attr: AttrDef, names: list[Any]) -> Iterator[Fault]:
    given = [dtype for name in names if (dtype := dtypes.canonical(name))]
    for dtype in given:
        if not is_tensor_type(dtype):
            yield Fault("attr-not-allowed", f"A type attr cannot be {quote(dtype)}.")
            return
    if attr.allowed_values is not None and attr.allowed_values.types:
        yield from _not_allowed(attr, given, attr.allowed_values.types)


def _not_allowed(attr: AttrDef, given: list[Any], allowed: list[str]) -> Iterator[Fault]:
    refused = [item for item in given if item is not None and item not in allowed]
    if refused and allowed:
        listed = ", ".join(map(quote, allowed[:40]))
        yield Fault(
            "attr-not-allowed",
            f"The attr {quote(attr.name)} cannot be {quote(refused[0])}. It takes {listed}.",
        )
