"""Turns options such as `simplify=True` and `rename={"y": "scores"}` into a list of edits."""

import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from msgspec.structs import replace

from graphdef_ir.converter.errors import InvalidError
from graphdef_ir.converter.findings import quote
from graphdef_ir.converter.model.model import Model
from graphdef_ir.converter.model.reading import HoldsModel, Source, read
from graphdef_ir.converter.model.tags import require_serving
from graphdef_ir.converter.pipelines.option_values import pairs, parse_shape
from graphdef_ir.converter.serde.documents.loading import load
from graphdef_ir.schemas.document import IR_VERSION, Document
from graphdef_ir.schemas.edit_options import ChangeOptions, EditOptions, FreezeOptions
from graphdef_ir.schemas.edits import Edit, EditRequest, Extract, SetShape
from graphdef_ir.schemas.options import Limits, declared
from graphdef_ir.schemas.signatures import KeepSignatures

_Plain = dict[str, Any]
_QUALIFIERS = {"edits", "set_weights", "inputs", "signature", "lift", "skip"}
_NO_EDITS = _QUALIFIERS | {option.name for option in declared(ChangeOptions)}


def read_to_change(source: Source, options: ChangeOptions) -> Model:
    """Read a model, but refuse a meta graph that was taken only for being the first."""
    model = read(source, options.limits, tags=options.tags)
    was_chosen = options.tags is not None or isinstance(source, Model | HoldsModel)
    if model.sources.encoding and not was_chosen:
        require_serving(model.shell)
    return model


def requested_edits(options: EditOptions, first: Iterable[Edit] = ()) -> list[Edit]:
    """Return `first`, then the `edits` option, then the edits that other options stand for."""
    plain = [*options.edits, *edits_of_options(options)]
    edits = [*first, *typed_edits(plain, options.limits)]
    if options.force:
        return [replace(e, force=True) if isinstance(e, SetShape) else e for e in edits]
    return edits


def edits_of_freeze(options: FreezeOptions) -> tuple[Extract | KeepSignatures, dict[int, Edit]]:
    """Return what to keep, and the other edits by their index."""
    edits = requested_edits(options)
    ends = [edit for edit in edits if isinstance(edit, Extract | KeepSignatures)]
    if len(ends) > 1:
        message = "What to keep is given twice: drop the `extract` edit."
        raise InvalidError.of("invalid-option", message)
    rest = {index: edit for index, edit in enumerate(edits) if edit not in ends}
    return ends[0] if ends else Extract(), {**rest}


def typed_edits(edits: Iterable[Mapping[str, Any]], limits: Limits) -> list[Edit]:
    request = {"document": Document(ir_version=IR_VERSION), "edits": [*edits]}
    return load(request, EditRequest, limits).edits


def edits_of_options(options: EditOptions) -> list[_Plain]:
    """The order is that of the declaration, but a rename runs first if another edit needs it."""
    is_freeze = isinstance(options, FreezeOptions)  # It has outputs by default.
    has_outputs = bool(options.extract or options.signature)
    if (options.inputs or options.lift) and not (has_outputs or is_freeze):
        raise InvalidError.of(
            "invalid-option", "`input` and `lift` go with `extract` or `signature`."
        )
    if options.skip and not options.simplify:
        raise InvalidError.of("invalid-option", "`skip` goes with `simplify`.")
    given = vars(options) | {"extract": has_outputs or options.inputs or options.lift}
    names = [o.name for o in declared(EditOptions) if o.name not in _NO_EDITS and given[o.name]]
    edits = [edit for name in names for edit in _edits(name, options)]
    used = {
        name
        for edit in edits
        if edit["edit"] != "rename" and not (is_freeze and edit["edit"] == "extract")
        for name in _names_in(edit)
    }
    return sorted(edits, key=lambda edit: not (edit["edit"] == "rename" and edit["to"] in used))


def _signature_names(options: EditOptions) -> list[str]:
    given = options.signature
    return [given] if isinstance(given, str) else [*dict.fromkeys(given or ())]


def _keeps_signatures(options: EditOptions) -> bool:
    """Whether `signature` chooses among a SavedModel's signatures, rather than extracting one."""
    count, is_cut = (
        len(_signature_names(options)),
        options.extract or options.inputs or options.lift,
    )
    stays = options.kind == "saved_model" and not is_cut
    if count > 1 and not stays:
        message = (
            "Several of `signature` need `kind` saved_model, and no `extract`, `input` or `lift`."
        )
        raise InvalidError.of("invalid-option", message)
    return stays and (count > 1 or not isinstance(options, FreezeOptions))


def _edits(name: str, options: EditOptions) -> list[_Plain]:
    given = getattr(options, name)
    match name:
        case "replace_uses" | "rename":
            return [{"edit": name, "from": old, "to": str(new)} for old, new in pairs(name, given)]
        case "add_output":
            return [{"edit": name, "key": key, "edge": edge} for key, edge in pairs(name, given)]
        case "remove_output":
            return [{"edit": name, "key": key} for key in given]
        case "extract":
            names = _signature_names(options)
            if _keeps_signatures(options):
                return [{"edit": "keep_signatures", "names": names}]
            ends = {"outputs": [*given], "inputs": [*options.inputs]}
            return [
                {"edit": name, **ends, "signature": next(iter(names), None), "lift": options.lift}
            ]
        case "set_value":
            return [{"edit": name, "node": n, "text": as_text(v)} for n, v in pairs(name, given)]
        case "set_shape":
            return [
                {"edit": name, "node": n, "shape": parse_shape(s)} for n, s in pairs(name, given)
            ]
        case "set_device" | "set_scope_device":
            key = "matching" if name == "set_device" else "scope"
            return [{"edit": "set_device", key: old, "to": to} for old, to in pairs(name, given)]
        case "bypass" | "bypass_op":
            return [{"edit": "bypass", "nodes" if name == "bypass" else "ops": [*given]}]
        case "inline_call":
            return [{"edit": "inline", "nodes": [*given]}]
        case "inline_noinline":
            return [{"edit": "inline", "noinline": True}]
        case "simplify":
            skipped = [one.replace("-", "_") for one in options.skip]
            return [{"edit": name, "skip": skipped}]
    return [{"edit": name}]


def as_text(value: Any, option: str = "set_value") -> str:
    """Spell a Python or numpy value as a user would type it."""
    try:
        return value if isinstance(value, str) else json.dumps(value, default=lambda v: v.tolist())
    except (AttributeError, TypeError, ValueError):
        message = f"`{option}` takes text, numbers, booleans and arrays, not {quote(repr(value))}."
        raise InvalidError.of("invalid-option", message) from None


def _names_in(edit: _Plain) -> Iterator[str]:
    single = (edit[key] for key in ("from", "to", "node") if key in edit)
    several = (item for key in ("outputs", "inputs", "nodes") for item in edit.get(key, ()))
    return (str(edge).partition(":")[0] for edge in (*single, *several))
