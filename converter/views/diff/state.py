"""Compares what lies beside two models: the values of their variables, and their assets."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from graphdef_ir.converter.errors import UnreadableError
from graphdef_ir.converter.findings import quote
from graphdef_ir.converter.ir.traits import VARIABLE_OPS
from graphdef_ir.converter.ir.values import dtypes
from graphdef_ir.converter.model.model import Model
from graphdef_ir.converter.serde.checkpoints.assets import Assets, assets_of
from graphdef_ir.converter.serde.checkpoints.index import Entry
from graphdef_ir.converter.serde.checkpoints.names import variable_names
from graphdef_ir.converter.serde.checkpoints.opening import checkpoint_of
from graphdef_ir.converter.serde.checkpoints.reader import Checkpoint, is_readable
from graphdef_ir.converter.views.diff.distance import distance
from graphdef_ir.schemas.changes import Change
from graphdef_ir.schemas.document import Document

_SAVED_TABLES = ("MutableHashTable", "MutableDenseHashTable")
_CHUNK = 2**22


class Side(NamedTuple):
    document: Document
    checkpoint: Checkpoint | UnreadableError | None = None
    """An error counts only if the other side has a checkpoint to compare with."""
    assets: Assets | None = None
    found_at: str | None = None
    """The graph's file, quoted, if a folder or an archive was given. That stands for it all."""

    @classmethod
    def of(cls, model: Model) -> "Side":
        sources, owner = model.sources, model.sources.owner
        if sources.has_changed_state and (sources.variables or owner):
            files = sources.files()
            variables = sources.variables or (checkpoint_of(owner) if owner else None)
            return cls(model.document, variables, Assets(files) if files else None)
        if owner is None:
            return cls(model.document)
        try:
            checkpoint = checkpoint_of(owner)
        except UnreadableError as error:
            return cls(model.document, error, assets_of(owner))
        found_at = owner.files.show(owner.name) if owner.files and owner.was_found else None
        return cls(model.document, checkpoint, assets_of(owner), found_at)


def compare_state(before: Side, after: Side) -> tuple[list[tuple[str, Change]], list[str]]:
    """The changes, and a sentence for what a graph came without. What is unreadable is refused.

    Before each change stands its variable's key, or for an asset, an empty one.
    """
    messages, not_compared = list[tuple[str, str]](), list[str]()
    old, new = _checkpoint(before, after), _checkpoint(after, before)
    if old and new:
        messages += _variable_changes(_opened(old), _opened(new))
    elif _has_variables(before.document) or _has_variables(after.document):
        not_compared.append(_lacking("variables", old, new))
    if before.assets and after.assets:
        messages += [("", text) for text in _asset_changes(before.assets, after.assets)]
    elif _has_assets(before.document) or _has_assets(after.document):
        not_compared.append(_lacking("assets", before.assets, after.assets))
    return [(key, Change(message=message)) for key, message in messages], not_compared


def _checkpoint(side: Side, other: Side) -> Checkpoint | UnreadableError | None:
    """With an error in place of one that a folder lacks."""
    if side.checkpoint or side.found_at is None:
        return side.checkpoint
    if not _has_variables(side.document, even_without_saver=other.checkpoint is not None):
        return None
    return UnreadableError.of(
        "no-checkpoint",
        f"{side.found_at} has variables, and their checkpoint is missing. "
        "To compare only the graphs, give that file itself.",
    )


def _opened(checkpoint: Checkpoint | UnreadableError) -> Checkpoint:
    if isinstance(checkpoint, UnreadableError):
        raise checkpoint
    return checkpoint


def _lacking(what: str, old: object, new: object) -> str:
    who = "`after` came" if old else "`before` came" if new else "both came"
    return f"The {what} were not compared: {who} without them. Give a model's folder or archive."


def _has_variables(document: Document, *, even_without_saver: bool = False) -> bool:
    is_saved = document.meta_graph is not None and document.meta_graph.saver is not None
    nodes = document.graph.nodes if document.graph and (is_saved or even_without_saver) else []
    return any(node.op in VARIABLE_OPS or node.op.startswith(_SAVED_TABLES) for node in nodes)


def _has_assets(document: Document) -> bool:
    meta = document.meta_graph
    return meta is not None and bool(meta.assets or "saved_model_assets" in meta.collections)


def _variable_changes(old: Checkpoint, new: Checkpoint) -> Iterator[tuple[str, str]]:
    old.require_data()
    new.require_data()
    was, now = variable_names(old), variable_names(new)
    for key, name in (was | now).items():
        # A key may be long, and differ from the next only at its end.
        path = key.removesuffix("/.ATTRIBUTES/VARIABLE_VALUE")
        what = f"variable {path!r}"
        what += f" ({quote(name)})" if name and name != path else ""
        if key not in was or key not in now:
            verb, entry = ("Added", new.entry(key)) if key in now else ("Removed", old.entry(key))
            yield key, f"{verb} the {what}, {_type(entry)}."
        elif (a := _type(old.entry(key))) != (b := _type(new.entry(key))):
            yield key, f"The {what} changed from {a} to {b}."
        elif how := _value_change(old, new, key):
            yield key, f"The {what} has other contents: {how}."


def _value_change(old: Checkpoint, new: Checkpoint, key: str) -> str | None:
    if not is_readable(entry := old.entry(key)):
        was, now = ([*map(side.stored, side.entry(key).pieces)] for side in (old, new))
        return None if was == now else "its bytes differ"
    a, b = (side.elements(key).reshape(-1) for side in (old, new))
    return distance(dtypes.BY_NAME[entry.dtype], a, b, len(a))


def _type(entry: Entry) -> str:
    return f"{entry.dtype}{entry.shape}"


def _asset_changes(old: Assets, new: Assets) -> Iterator[str]:
    for name in old.sizes | new.sizes:
        what = f"asset {name.encode(errors='backslashreplace').decode()!r}"
        if name not in old.sizes or name not in new.sizes:
            yield f"{'Added' if name in new.sizes else 'Removed'} the {what}."
            continue
        a, b = old.sizes[name], new.sizes[name]
        if (at := _first_difference(old, new, name, min(a, b))) is not None or a != b:
            size = f"{a:,} bytes" if a == b else f"{a:,} bytes before, and {b:,} now"
            start = min(a, b) if at is None else at
            yield f"The {what} has other contents from byte {start:,} on ({size})."


def _first_difference(old: Assets, new: Assets, name: str, size: int) -> int | None:
    for start in range(0, size, _CHUNK):
        a, b = (side.read(name, start, min(_CHUNK, size - start)) for side in (old, new))
        if a != b:
            return start + int((np.frombuffer(a, "u1") != np.frombuffer(b, "u1")).argmax())
    return None
