"""Folds leaves into a tree in which no group has more children than a picture can show."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import takewhile
from operator import attrgetter
from typing import Literal

from graphdef_ir.converter.ir.interface import Arg, Result
from graphdef_ir.converter.views.draw.leaves import Leaf, Wire
from graphdef_ir.converter.views.draw.lettering import shortened

ROOT_KEY = "/"
_MAX_CHILDREN = 300
_RUN_LENGTH = 40
_MAX_DEPTH = 10
_MAX_UNGROUPED = 12
_MAX_KEY = 200

GroupKind = Literal["scope", "run", "arg", "result"]
_Path = tuple[list[str], Leaf]


@dataclass(eq=False, slots=True)
class Group:
    key: str
    """What `expand` calls it."""
    kind: GroupKind
    children: list["Item"]
    size: int
    """The number of leaves below it."""
    position: int

    def leaves(self) -> Iterator[Leaf]:
        for child in self.children:
            yield from child.leaves() if isinstance(child, Group) else [child]


Item = Leaf | Group


class Tree:
    """Name scopes; groups of args and of results; and runs, which split what is still too wide."""

    def __init__(self, leaves: list[Leaf], wires: list[Wire]) -> None:
        self.groups: dict[str, Group] = {}
        self.parents: dict[Item, Group] = {}
        self.labels: dict[Item, str] = {}
        """The part of a name that the scopes around it do not give."""
        interface: dict[tuple[GroupKind, str], list[Item]] = defaultdict(list)
        parts: dict[Leaf, list[str]] = {}
        for leaf in leaves:
            self.labels[leaf] = leaf.name
            if isinstance(leaf.member, Arg):
                is_resource = leaf.member.spec.type == "resource"
                interface["arg", "resources" if is_resource else "args"].append(leaf)
            elif isinstance(leaf.member, Result):
                interface["result", "results"].append(leaf)
            else:
                parts[leaf] = [part for part in leaf.name.split("/", _MAX_DEPTH) if part]
        _move_weights(parts, wires)
        paths = [(path, leaf) for leaf, path in parts.items()]
        children = self._narrowed("", self._scopes(paths, 0))
        for (kind, label), items in interface.items():
            if len(items) > _MAX_UNGROUPED:
                items = [
                    self._group(f"[{label}]", label, kind, self._narrowed(f"[{label}]/", items))
                ]
            children += items
        self.root = self._group(ROOT_KEY, "", "scope", children)

    def around(self, item: Item) -> list[Group]:
        """The groups that hold `item`, the innermost first."""
        groups = []
        while item in self.parents:
            item = self.parents[item]
            groups.append(item)
        return groups

    def _scopes(self, paths: list[_Path], depth: int) -> list[Item]:
        by_part: dict[str | None, list[_Path]] = defaultdict(list)
        for path in paths:
            by_part[path[0][depth] if depth < len(path[0]) else None].append(path)
        items: list[Item] = []
        for inside in by_part.values():
            if len(inside) > 1 and any(len(parts) > depth + 1 for parts, _ in inside):
                items.append(self._scope(inside, depth))
                continue
            for parts, leaf in inside:
                if depth:
                    # A variable `w` lies in the scope of its `w/read`, and has no part left.
                    self.labels[leaf] = "/".join(parts[depth:]) or parts[-1]
                items.append(leaf)
        return items

    def _scope(self, paths: list[_Path], depth: int) -> Item:
        parts = paths[0][0][: depth + 1]
        name, children = "/".join(parts), self._scopes(paths, depth + 1)
        if isinstance(only := children[0], Group) and len(children) == 1:
            self.labels[only] = f"{parts[-1]}/{self.labels[only]}"
            self.groups[self._free_key(name)] = only
            return only
        return self._group(name, parts[-1], "scope", self._narrowed(f"{name}/", children))

    def _group(self, name: str, label: str, kind: GroupKind, children: list[Item]) -> Group:
        children.sort(key=attrgetter("position"))
        size = sum(child.size if isinstance(child, Group) else 1 for child in children)
        position = children[0].position if children else 0
        group = Group(self._free_key(name), kind, children, size, position)
        self.groups[group.key] = group
        self.labels[group] = label
        self.parents.update(dict.fromkeys(children, group))
        return group

    def _narrowed(self, prefix: str, items: list[Item]) -> list[Item]:
        """Too many items become runs of neighbours in the flow of data, and runs of those."""
        if len(items) <= _MAX_CHILDREN:
            return items
        items.sort(key=attrgetter("position"))
        runs, span = items, 1
        while len(runs) > _RUN_LENGTH:
            length = math.ceil(len(runs) / math.ceil(len(runs) / _RUN_LENGTH))
            inner, runs = runs, []
            for start in range(0, len(inner), length):
                first, stop = start * span, min((start + length) * span, len(items))
                bounds = (shortened(self.labels[items[i]], 17) for i in (first, stop - 1))
                key, children = f"{prefix}[{first + 1}-{stop}]", inner[start : start + length]
                runs.append(self._group(key, " … ".join(bounds), "run", children))
            span *= length
        return runs

    def _free_key(self, name: str) -> str:
        """Short, printable and without a comma, so that it survives XML and a query string."""
        key = shortened(name, _MAX_KEY).replace(",", r"\x2c")
        return f"{key}#{len(self.groups)}" if key in self.groups else key


def _move_weights(parts: dict[Leaf, list[str]], wires: list[Wire]) -> None:
    """Put each constant, and each Identity of one, in the scope that holds all its readers.

    Freezing names a weight after its variable, far from its layer. `wires` follow the flow.
    """
    weights = {leaf for leaf in parts if leaf.member and leaf.member.traits.constant}
    readers: dict[Leaf, list[Leaf]] = defaultdict(list)
    for source, target, output, _ in wires:
        if output is not None and source in weights:
            readers[source].append(target)
            if target.member and target.member.op == "Identity":
                weights.add(target)
    for weight, reading in reversed(readers.items()):
        scopes = zip(*(parts.get(reader, [])[:-1] for reader in reading), strict=False)
        shared = [level[0] for level in takewhile(lambda level: len(set(level)) == 1, scopes)]
        if parts[weight][: len(shared)] != shared:
            parts[weight] = [*shared, weight.name]
