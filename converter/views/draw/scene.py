"""All that one picture shows, before anything has a place."""

from collections.abc import Container, Sequence
from dataclasses import dataclass

from graphdef_ir.converter.ir.graph import Graph
from graphdef_ir.converter.views.draw.captions import Caption, caption_of
from graphdef_ir.converter.views.draw.folding import Group, Item, Tree
from graphdef_ir.converter.views.draw.leaves import Leaf, leaves_and_wires
from graphdef_ir.converter.views.draw.lettering import shortened
from graphdef_ir.converter.views.draw.links import Link, join_wires, thin_out
from graphdef_ir.converter.views.draw.opening import choose_open, shown_items
from graphdef_ir.converter.views.draw.upkeep import upkeep_of


@dataclass(frozen=True, kw_only=True)
class Scene:
    title: str
    root: Group
    boxes: dict[Item, Caption]
    """Leaves and folded groups."""
    frames: dict[Group, str]
    """The heading of each open group but the root."""
    links: list[Link]
    incomplete: set[Item]
    """The boxes at either end of an edge that is not drawn."""
    left_folded: int


def compose(graph: Graph, pointer: str, functions: Container[str], expand: Sequence[str]) -> Scene:
    leaves, wires = leaves_and_wires(graph, pointer)
    tree = Tree(leaves, wires)
    opened, left_folded, wished = choose_open(tree, leaves, expand)
    items = shown_items(tree.root, opened)
    selected = {item for item in wished if isinstance(item, Leaf)}
    every = join_wires(wires, items)
    links, undrawn = thin_out(every, upkeep_of(graph), selected)
    return Scene(
        title=shortened(graph.name, 80),
        root=tree.root,
        boxes={i: caption_of(i, tree.labels[i], undrawn[i], functions) for i in items},
        frames={g: f"\N{MINUS SIGN} {shortened(tree.labels[g], 40)}" for g in opened - {tree.root}},
        links=links,
        incomplete={end for link in {*every} - {*links} for end in (link.source, link.target)},
        left_folded=left_folded,
    )
