"""Compares what lies outside the graphs: versions, gradients, signatures and the meta graph."""

import operator
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

import msgspec

from graphdef_ir.converter.errors import Fault
from graphdef_ir.converter.findings import quote
from graphdef_ir.converter.ir.attrs import Path
from graphdef_ir.converter.ir.graph import Graph
from graphdef_ir.converter.ir.shapes import versions_of
from graphdef_ir.converter.serde.containers.packed import NotUnderstood, unpack
from graphdef_ir.converter.views.diff.canonical import CanonicalModule
from graphdef_ir.converter.views.diff.graphs import GraphDiff
from graphdef_ir.converter.views.diff.messages import changed, sentence
from graphdef_ir.schemas.changes import Change
from graphdef_ir.schemas.containers import MetaGraph, Packed

# These follow from the graph, or say who wrote it.
_WITHOUT_MEANING = (
    *("op_list", "stripped_default_attrs", "tensorflow_version", "tensorflow_git_version"),
    "position",
)
_BOOKKEEPING = ("gradient", "collection", "`object_graph`", "`saver`", "`function_aliases`")

# What a message calls it, with `{}` for each of the names that follow; and its value.
_Part = tuple[tuple[str, ...], Any]


def container_changes(
    modules: tuple[CanonicalModule, CanonicalModule],
    diffs: Mapping[Graph, GraphDiff],
    old_ids: Mapping[str, str],
) -> Iterator[tuple[bool, Change]]:
    """Yield each change, after whether it is bookkeeping that no signature's result depends on.

    `diffs` are by the new graph. `old_ids` has the id before for a function after.
    """
    old, new = modules
    for graph in (*old.module.graphs, *new.module.graphs):
        for anchor in (anchor for anchor in graph.anchors if anchor.write):
            text = diffs[graph].as_before(anchor.target) if graph in diffs else anchor.target
            # Not through `write`, which keeps the document's own spelling of an edge.
            _assign(graph.module.shell, anchor.path, text)
    before, after = dict(_parts(old, {})), dict(_parts(new, old_ids))
    for key in before | after:
        if before.get(key) != after.get(key):
            what = key[0].format(*map(quote, key[1:]))
            message = sentence([changed(what, before.get(key), after.get(key))])
            yield any(word in key[0] for word in _BOOKKEEPING), Change(message=message)


def _assign(holder: Any, path: Path, text: str) -> None:
    key: Any = int(path[0]) if isinstance(holder, list) else path[0]
    is_record = isinstance(holder, msgspec.Struct)
    if path[1:]:
        _assign(getattr(holder, key) if is_record else holder[key], path[1:], text)
    else:
        (setattr if is_record else operator.setitem)(holder, key, text)


def _parts(module: CanonicalModule, ids: Mapping[str, str]) -> Iterator[_Part]:
    shell = module.module.shell
    yield ("`kind`",), shell.kind
    if module.module.graph is not None:
        yield ("`versions`",), versions_of(shell)
    gradients: dict[str, set[str]] = defaultdict(set)
    for e in shell.gradients:
        gradients[ids.get(e.function, e.function)].add(ids.get(e.gradient, e.gradient))
    for id, listed in gradients.items():
        yield ("the gradient of {}", id), sorted(listed) if len(listed) > 1 else min(listed)
    registered = [
        (module.without_counters(e.op_type), ids.get(e.gradient, e.gradient))
        for e in shell.registered_gradients
    ]
    yield ("`registered_gradients`",), sorted(registered)
    for key, signature in shell.signatures.items():
        where = "of the signature {}"
        yield (f"the method {where}", key), signature.method_name or "(none)"
        for noun, infos in (("input", signature.inputs), ("output", signature.outputs)):
            yield from (((f"the {noun} {{}} {where}", k, key), _plain(v)) for k, v in infos.items())
        yield (f"the defaults {where}", key), _plain(signature.defaults) or None
        yield (f"the unreadable defaults {where}", key), signature.unreadable_defaults or None
    if shell.meta_graph is not None:
        yield from _meta_graph_parts(shell.meta_graph, ids)


def _meta_graph_parts(meta: MetaGraph, ids: Mapping[str, str]) -> Iterator[_Part]:
    parts = msgspec.structs.asdict(meta)
    parts["tags"] = sorted(meta.tags)
    aliases = meta.function_aliases
    parts["function_aliases"] = sorted((ids.get(a.function, a.function), a.alias) for a in aliases)
    parts["object_graph"] = meta.object_graph and _unpacked(
        meta.object_graph, ids, "SavedObjectGraph"
    )
    parts["others"] = b"".join(meta.others) or None
    for name, collection in parts.pop("collections").items():
        packed = collection.packed and _unpacked(collection.packed, ids, "CollectionDef", name)
        yield ("the collection {}", name), packed or collection.proto or _plain(collection)
    for key, value in parts.items():
        if key not in _WITHOUT_MEANING:
            yield (f"the meta graph's `{key}`",), _plain(value)


def _unpacked(
    packed: Packed, ids: Mapping[str, str], message_name: str, collection: str = ""
) -> bytes:
    packed.functions = {name: ids.get(id, id) for name, id in packed.functions.items()}
    try:
        return unpack(packed, message_name, collection)
    except (Fault, NotUnderstood):
        return packed.data


def _plain(value: Any) -> Any:
    """Plain values, without the hints of any record."""
    if isinstance(value, msgspec.Struct):
        fields = msgspec.structs.asdict(value).items()
        return {key: _plain(held) for key, held in fields if key != "hints" and held is not None}
    if isinstance(value, dict):
        return {key: _plain(held) for key, held in value.items()}
    return [_plain(item) for item in value] if isinstance(value, list) else value
