"""The lines of a picture: wires joined by the boxes they run between, and thinned out."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from graphdef_ir.converter.drawing.folding import Group, Item
from graphdef_ir.converter.drawing.leaves import Wire

MAX_LINKS = 800
_UNCROWDED = 40
_HUB_DEGREE = 8


@dataclass(eq=False, slots=True)
class Link:
    source: Item
    target: Item
    is_control: bool
    wires: list[Wire] = field(default_factory=list)


def join_wires(wires: list[Wire], boxes: list[Item]) -> list[Link]:
    box_of: dict[Item, Item] = {}
    for box in boxes:
        pending = [box]
        while pending:
            item = pending.pop()
            box_of[item] = box
            pending += item.children if isinstance(item, Group) else ()
    links: dict[tuple[Item, Item, bool], Link] = {}
    for wire in wires:
        key = source, target, _ = box_of[wire.source], box_of[wire.target], wire.output is None
        if source is not target or source is wire.source:
            if key not in links:
                links[key] = Link(*key)
            links[key].wires.append(wire)
    return list(links.values())


def thin_out(links: list[Link]) -> tuple[list[Link], Counter[Item]]:
    """The links to draw, and how many edges of each box are left out.

    Savers, initialisers and optimisers touch every layer, and their lines would bury the model.
    """
    if len(links) <= _UNCROWDED:
        return links, Counter()
    # A box has two sides: False for what comes in, True for what goes out.
    sides: dict[tuple[Item, bool], dict[Link, None]] = defaultdict(dict)
    for link in links:
        sides[link.source, True][link] = sides[link.target, False][link] = None
    dropped: dict[Link, Item] = {}

    def drop(link: Link, hub: Item) -> None:
        del sides[link.source, True][link], sides[link.target, False][link]
        dropped[link] = hub

    busiest = sorted(sides.items(), key=lambda side: -len(side[1]))
    for (hub, outward), own in busiest:
        others = {link: (link.target if outward else link.source, not outward) for link in own}
        # A box keeps its only line, so that a true fan, as from a Split, stays whole.
        spare = [link for link in own if len(sides[others[link]]) > 1]
        if len(spare) > _HUB_DEGREE:
            for link in spare:
                drop(link, hub)
    for (hub, _), own in busiest:
        for link in list(own)[: max(0, len(links) - len(dropped) - MAX_LINKS)]:
            drop(link, hub)
    undrawn: Counter[Item] = Counter()
    for link, hub in dropped.items():
        undrawn[hub] += len(link.wires)
    return [link for link in links if link not in dropped], undrawn
