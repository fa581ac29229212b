"""Chooses the groups that a picture shows open, and so bounds its size."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from graphdef_ir.converter.errors import InvalidError
from graphdef_ir.converter.findings import quote, suggest
from graphdef_ir.converter.views.draw.folding import ROOT_KEY, Group, Item, Tree
from graphdef_ir.converter.views.draw.leaves import Leaf

MAX_BOXES = 600
_SHOWN_WHOLE = 40
_AT_A_GLANCE = 24
_TOO_FEW = 12


class Opening(NamedTuple):
    groups: set[Group]
    left_folded: int
    """How many entries of `expand` found no room."""
    wished: list[Item]
    """What the entries of `expand` name."""


def choose_open(tree: Tree, leaves: list[Leaf], expand: Sequence[str]) -> Opening:
    """Later entries come first, and the last is always met: its cost is bounded by the tree."""
    wished = _named(tree, leaves, expand)
    requests = [[item, *tree.around(item)] for item in reversed(wished)]
    opened, left_folded = {tree.root}, 0
    for index, request in enumerate(requests):
        wider = opened.union(item for item in request if isinstance(item, Group))
        if index == 0 or wider == opened or _boxes(wider) <= MAX_BOXES:
            opened = wider
        else:
            left_folded += 1
    if ROOT_KEY not in expand and _boxes(wider := opened | _overview(tree)) <= MAX_BOXES:
        opened = wider
    return Opening(opened, left_folded, wished)


def shown_items(group: Group, opened: set[Group]) -> list[Item]:
    """The leaves and folded groups that can be seen in `group`."""
    items: list[Item] = []
    for child in group.children:
        if isinstance(child, Group) and child in opened:
            items += shown_items(child, opened)
        else:
            items.append(child)
    return items


def _named(tree: Tree, leaves: list[Leaf], expand: Sequence[str]) -> list[Item]:
    known: dict[str, Item] = {
        leaf.member.id: leaf for leaf in reversed(leaves) if leaf.member and leaf.member.id
    }
    known |= tree.groups
    by_pointer = {leaf.pointer: leaf for leaf in leaves if leaf.member}
    items = []
    for name in expand:
        item = by_pointer.get(name) or known.get(name) or known.get(name.removesuffix("/"))
        if item is None:
            message = f"No scope or node {quote(name)}.{suggest(name, known, 3)}"
            raise InvalidError.of("unknown-scope", message)
        items.append(item)
    return items


def _overview(tree: Tree) -> set[Group]:
    """Whole levels while they fit one screen, and the largest group while little else shows."""
    opened = {tree.root}
    while folded := [item for item in shown_items(tree.root, opened) if isinstance(item, Group)]:
        largest = max(folded, key=lambda group: group.size)
        if _boxes([*opened, *folded]) <= _AT_A_GLANCE or tree.root.size <= _SHOWN_WHOLE:
            opened.update(folded)
        elif (
            len(shown_items(tree.root, opened)) < _TOO_FEW
            and largest.kind == "scope"
            and largest.size * 2 > tree.root.size
            and _boxes([*opened, largest]) <= MAX_BOXES // 2
        ):
            opened.add(largest)
        else:
            break
    return opened


def _boxes(opened: Iterable[Group]) -> int:
    """Frames count too."""
    return sum(len(group.children) for group in opened)
