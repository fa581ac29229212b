"""The lines of a picture: wires joined by the boxes they run between, and thinned out."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Container
from dataclasses import dataclass, field

from graphdef_ir.converter.ir.node import Node
from graphdef_ir.converter.views.draw.folding import Group, Item
from graphdef_ir.converter.views.draw.leaves import Wire
from graphdef_ir.converter.views.draw.upkeep import Upkeep

MAX_LINKS = 1000
_MAX_ROWS_PASSED = 4000
_UNCROWDED = 40
_HUB_DEGREE = 8
# These lines may pass every row, so they too need a bound.
_MAX_RESTORED = 50


@dataclass(eq=False, slots=True)
class Link:
    source: Item
    target: Item
    is_control: bool
    wires: list[Wire] = field(default_factory=list)


def join_wires(wires: list[Wire], boxes: list[Item]) -> list[Link]:
    box_of = {
        leaf: box for box in boxes for leaf in (box.leaves() if isinstance(box, Group) else [box])
    }
    links: dict[tuple[Item, Item, bool], Link] = {}
    for wire in wires:
        key = source, target, _ = box_of[wire.source], box_of[wire.target], wire.output is None
        if source is not target or source is wire.source:
            if key not in links:
                links[key] = Link(*key)
            links[key].wires.append(wire)
    return list(links.values())


def thin_out(
    links: list[Link], upkeep: Upkeep, selected: Container[Item]
) -> tuple[list[Link], Counter[Item]]:
    """Return the links to draw, and how many edges of each box are left out.

    The model's own links go last, and those of the `selected` boxes come back.
    """
    not_model = upkeep.saving | upkeep.training
    spare = {link for link in links if all(_touches(wire, not_model) for wire in link.wires)}
    dropped: dict[Link, Item] = {}

    def left() -> list[Link]:
        return [link for link in links if link not in dropped]

    if len(links) > _UNCROWDED:
        dropped |= _saver_links(links, upkeep.saving)
        dropped |= _hub_links(left(), spare)
    if len(left()) > _UNCROWDED:
        dropped |= _hub_links(left(), set(links))
    dropped |= _past_the_budget(left(), spare)
    wanted = [link for link in dropped if link.source in selected or link.target in selected]
    for link in sorted(wanted, key=_importance)[:_MAX_RESTORED]:
        del dropped[link]
    undrawn: Counter[Item] = Counter()
    for link, box in dropped.items():
        undrawn[box] += len(link.wires)
    return left(), undrawn


def _importance(link: Link) -> tuple[bool, int]:
    return link.is_control, abs(link.source.position - link.target.position)


def _touches(wire: Wire, nodes: set[Node]) -> bool:
    return wire.source.member in nodes or wire.target.member in nodes


def _saver_links(links: list[Link], saving: set[Node]) -> dict[Link, Item]:
    """Those from the model to its saver. The lines within the saver stay."""
    return {
        link: link.target
        for link in links
        if all(w.target.member in saving and w.source.member not in saving for w in link.wires)
    }


def _hub_links(links: list[Link], candidates: set[Link]) -> dict[Link, Item]:
    """An optimiser touches every layer, and so its lines would bury the model."""
    # By box and direction: False for what comes in, True for what goes out.
    incident: dict[tuple[Item, bool], set[Link]] = defaultdict(set)
    for link in links:
        incident[link.source, True].add(link)
        incident[link.target, False].add(link)
    dropped: dict[Link, Item] = {}
    for (hub, outward), own in sorted(incident.items(), key=lambda item: -len(item[1])):
        far = {k: incident[k.target if outward else k.source, not outward] for k in own}
        # A box keeps its only line, so that a true fan, as from a Split, stays whole.
        spare = [link for link in own & candidates if len(far[link]) > 1]
        if len(spare) > _HUB_DEGREE:
            for link in spare:
                own.remove(link)
                far[link].remove(link)
                dropped[link] = hub
    return dropped


def _past_the_budget(links: list[Link], spare: set[Link]) -> dict[Link, Item]:
    """The longest lines, where there are too many: layout pays for each row that a line passes."""
    pairs = [sorted((link.source, link.target), key=lambda box: box.position) for link in links]
    downward = sorted(pairs, key=lambda pair: pair[0].position)
    rows: Counter[Item] = Counter()
    for upper, lower in downward:
        rows[lower] = max(rows[lower], rows[upper] + 1)
    # As in the layout, a box sinks to just above the first that reads it.
    sunk: dict[Item, int] = {}
    for upper, lower in reversed(downward):
        above = sunk.get(lower, rows[lower]) - 1
        sunk[upper] = min(above, sunk.get(upper, above))
    lengths = {
        link: abs(sunk.get(lower, rows[lower]) - sunk[upper])
        for link, (upper, lower) in zip(links, pairs, strict=True)
    }
    shortest_first = sorted(links, key=lambda link: (link in spare, lengths[link]))
    totals = itertools.accumulate(lengths[link] for link in shortest_first)
    kept = min(MAX_LINKS, sum(total <= _MAX_ROWS_PASSED for total in totals))
    return {link: link.target for link in shortest_first[kept:]}
