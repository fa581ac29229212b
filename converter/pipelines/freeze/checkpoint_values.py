"""Reads the values of constants from the checkpoint, after checking their total size."""

import heapq
import math
import re
from collections.abc import Callable
from functools import cache, cached_property
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from graphdef_ir.converter.analysis.identities import behind_identities
from graphdef_ir.converter.errors import Fault, TooLargeError
from graphdef_ir.converter.findings import quote
from graphdef_ir.converter.ir.node import Node, Value
from graphdef_ir.converter.ir.shapes import compatible
from graphdef_ir.converter.ir.values import dtypes
from graphdef_ir.converter.pipelines.freeze.handles import refusal, resource_of
from graphdef_ir.converter.pipelines.freeze.load_steps import is_restore
from graphdef_ir.converter.progress import step
from graphdef_ir.converter.serde.checkpoints.index import Entry
from graphdef_ir.converter.serde.checkpoints.names import variable_names
from graphdef_ir.converter.serde.checkpoints.reader import Checkpoint
from graphdef_ir.converter.serde.containers.assets import Files
from graphdef_ir.schemas.values import AttrValue, Shape

_LIMIT = "and a protobuf message holds less than 2 GiB"
_PART = re.compile(r"(.+)/part_(\d{1,9})")


class Slice(NamedTuple):
    key: str
    spec: str = ""
    """Empty for the whole tensor."""


class CheckpointValues:
    def __init__(self, open_checkpoint: Callable[[], Checkpoint], max_bytes: int) -> None:
        """A graph that needs no checkpoint never opens one."""
        self._open, self._max_bytes = open_checkpoint, max_bytes
        self._wanted: dict[Node, Slice] = {}
        self._names: dict[Node, list[bytes]] = {}
        self._parts: dict[str, dict[int, Slice]] = {}
        self._entry_bytes = cache(lambda key: self.checkpoint.entry(key).size)
        self.size = 0
        """The bytes that have been read."""
        self.assets: list[str] = []
        """The path of each asset that was embedded, as `Files.spell` gives it."""
        self.asset_paths: list[Path] = []
        """The embedded assets that lie on disk."""
        self.used_checkpoint: Checkpoint | None = None

    @property
    def checkpoint(self) -> Checkpoint:
        if self.used_checkpoint is None:
            self.used_checkpoint = self._open()
        return self.used_checkpoint

    def restored(self, value: Value) -> Slice | None:
        """Return the checkpoint's tensor for `value`, if a restore op produces it."""
        value = behind_identities(value)
        node = value.producer
        if not is_restore(node):
            return None
        try:
            texts = [self._strings(operand)[value.port].decode() for operand in node.inputs[1:3]]
            return Slice(*texts)
        except (Fault, IndexError, TypeError, UnicodeDecodeError):
            message = f"The keys that {quote(node.id)} restores are no constant texts."
            raise refusal(node, message) from None

    def is_at(self, path: str) -> bool:
        """Whether the checkpoint is the one at that path, as far as the ends of the two tell."""
        files, prefix = self.checkpoint.files, self.checkpoint.prefix
        own = (files.path.resolve().parts if files.path else files.folder)[-1:]
        named = PurePosixPath(path.replace("\\", "/")).parts
        return named[-2:] in ((*own, prefix), (prefix,))

    def by_name(self, handle: Node, shapes: dict[str, Shape]) -> Slice | None:
        """Look a variable up by its name. `shapes` are those of all variables, by name."""
        name, entries = resource_of(handle).name, self.checkpoint.entries
        if name in entries:
            return Slice(name)
        if len(keys := self._keys_by_name.get(name, [])) == 1:
            return Slice(keys[0])
        if not (part := _PART.fullmatch(name)) or part[1] not in entries:
            return None
        if part[1] not in self._parts:
            self._parts[part[1]] = _parts_of(entries[part[1]], shapes)
        return self._parts[part[1]].get(int(part[2]))

    def request(self, node: Node, held: Slice, dtype: str, shape: Shape = "unknown") -> None:
        """Turn `node` into a constant, to which `read` will give its value."""
        found = self.checkpoint.entry(held.key).dtype, self.checkpoint.shape(*held)
        if found[0] != dtype or not compatible(shape, found[1]):
            message = (
                f"{quote(node.id)} is {dtype} {shape}, and {quote(held.key)} in the checkpoint is "
                f"{found[0]} {found[1]}."
            )
            raise refusal(node, message, "checkpoint-mismatch")
        node.become("Const", (), {"dtype": AttrValue(type=dtype)})
        self._wanted[node] = held

    def read_file(self, files: Files, name: str) -> bytes:
        """Read an asset, and record its path."""
        if (size := files.size(name)) > self._max_bytes:
            message = f"{files.show(name)} has {size:,} bytes, {_LIMIT}."
            raise TooLargeError.of("result-too-large", message)
        if (shown := files.spell(name)) not in self.assets:
            self.assets.append(shown)
            self.asset_paths += [files.path / name] if files.path else []
        return files.read(name)

    @step("reading the variables")
    def read(self) -> None:
        sizes = [(self._size(held), held.key) for held in self._wanted.values()]
        self.size += sum(size for size, _ in sizes)
        if self.size > self._max_bytes:
            largest = (f"{quote(key)} ({size:,} bytes)" for size, key in heapq.nlargest(5, sizes))
            raise TooLargeError.of(
                "result-too-large",
                f"The variables would take {self.size:,} bytes, {_LIMIT}. "
                f"The largest are {', '.join(largest)}.",
            )
        # In the order of the file, since an archive cannot jump back at no cost.
        for node, held in sorted(self._wanted.items(), key=lambda item: self._place(item[1])):
            node.update_attrs({"value": AttrValue(tensor=self.checkpoint.tensor(*held))})
        self._wanted = {}

    @cached_property
    def _keys_by_name(self) -> dict[str | None, list[str]]:
        keys: dict[str | None, list[str]] = {}
        for key, name in variable_names(self.checkpoint).items():
            keys.setdefault(name, []).append(key)
        return keys

    def _strings(self, value: Value) -> list[bytes]:
        value = behind_identities(value)
        if value.producer not in self._names:
            held = value.constant
            is_listed = held and held.record.dtype == "string"
            is_listed = is_listed and held and held.size <= len(self.checkpoint.entries) + 2**20
            self._names[value.producer] = [*held.numpy().flat] if held and is_listed else []
        return self._names[value.producer]

    def _size(self, held: Slice) -> int:
        entry = self.checkpoint.entry(held.key)
        share = math.prod(self.checkpoint.shape(*held))
        if entry.dtype == "string" or entry.dtype not in dtypes.BY_NAME:
            return self._entry_bytes(held.key) * share // max(math.prod(entry.shape), 1)
        return share * dtypes.BY_NAME[entry.dtype].array.itemsize

    def _place(self, held: Slice) -> list[tuple[int, int]]:
        return [(piece.shard, piece.offset) for piece in self.checkpoint.entry(held.key).pieces[:1]]


def _parts_of(entry: Entry, shapes: dict[str, Shape]) -> dict[int, Slice]:
    """Return the slice of each `part_N`, or nothing if the graph has other partitions."""
    boxes = sorted((p.box for p in entry.pieces), key=lambda box: [r.start for r in box])
    declared = [shapes.get(f"{entry.key}/part_{index}") for index in range(len(boxes))]
    if declared != [[*map(len, box)] for box in boxes]:
        return {}
    whole = " ".join(map(str, entry.shape))
    extents = (":".join(f"{span.start},{len(span)}" for span in box) for box in boxes)
    return {index: Slice(entry.key, f"{whole} {text}") for index, text in enumerate(extents)}
