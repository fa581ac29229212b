"""Writes a scene as SVG.

Colours are attributes, not a style sheet: every viewer shows them, a strict
Content-Security-Policy allows them, and the page's own rules override them by class.
"""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterator
from xml.etree.ElementTree import Element, SubElement, tostring

from graphdef_ir.converter.views.draw.captions import DETAIL_SIZE, LINE_HEIGHT, NAME_SIZE, Role
from graphdef_ir.converter.views.draw.edge_labels import LABEL_SIZE, Room
from graphdef_ir.converter.views.draw.folding import Group, Item
from graphdef_ir.converter.views.draw.layout import Layout, Rectangle, Route
from graphdef_ir.converter.views.draw.leaves import Leaf
from graphdef_ir.converter.views.draw.lettering import shortened, text_width
from graphdef_ir.converter.views.draw.links import Link
from graphdef_ir.converter.views.draw.opening import MAX_BOXES
from graphdef_ir.converter.views.draw.scene import Scene
from graphdef_ir.schemas.values import Shape

_MARGIN = 16
_HEADER = 68
_MAX_HOVERED_WIRES = 5
_FONT = "ui-monospace, Menlo, Consolas, 'DejaVu Sans Mono', monospace"
_INK, _FAINT_INK, _DATA, _CONTROL = "#1c2330", "#535d6e", "#6b7688", "#b4489b"
_DASHES = "4 3"
_FILL_AND_STROKE: dict[Role, tuple[str, str]] = {
    "arg": ("#dcf5e3", "#2e8b4f"),
    "result": ("#ffe8d1", "#c96a12"),
    "op": ("#ffffff", "#8792a5"),
    "constant": ("#f1f3f6", "#c3cad6"),
    "variable": ("#fdf5ce", "#a98b12"),
    "call": ("#eee6fd", "#7c57cf"),
    "scope": ("#e0ecfd", "#4679c9"),
    "missing": ("#fde4e4", "#cc3333"),
}


def write_svg(scene: Scene, layout: Layout) -> str:
    svg = Element("svg", xmlns="http://www.w3.org/2000/svg")
    _set(svg, font_family=_FONT, font_size=NAME_SIZE, fill=_INK)
    _add(svg, "title", scene.title)
    _add(svg, "rect", width="100%", height="100%", fill="#ffffff")
    _add(svg, "text", scene.title, x=_MARGIN, y=28, font_size=15, font_weight="bold")
    widths = layout.width, text_width(scene.title, 15), _add_legend(svg, scene)
    width, height = math.ceil(max(widths)) + 2 * _MARGIN, math.ceil(layout.height) + _HEADER + 24
    _set(svg, width=width, height=height, viewBox=f"0 0 {width} {height}")
    if scene.left_folded:
        note = f"Some scopes stay folded: at most {MAX_BOXES} boxes fit."
        _add(svg, "text", note, class_="note", x=_MARGIN, y=height - 8, font_size=DETAIL_SIZE)

    shift = f"translate({(width - layout.width) / 2:.0f} {_HEADER})"
    graph = _add(svg, "g", class_="graph", transform=shift)
    numbers = {item: number for number, item in enumerate(scene.boxes)}
    taken = [*(layout.places[item] for item in scene.boxes), *_headings(scene, layout)]
    room = Room(taken, (width + layout.width) / 2)
    for link, route in layout.routes.items():
        edge = _add_edge(graph, route, link.is_control, len(link.wires))
        _set(edge, data_from=numbers[link.source], data_to=numbers[link.target], aria_hidden="true")
        _explain(edge, link)
        _add_label(edge, link, route, room)
    _add_contents(graph, scene.root, scene, layout, numbers)
    return tostring(svg, encoding="unicode") + "\n"


def _headings(scene: Scene, layout: Layout) -> Iterator[Rectangle]:
    for group, heading in scene.frames.items():
        place = layout.places[group]
        yield Rectangle(place.x + 8, place.y + 4, text_width(heading, NAME_SIZE), 14)


def _add_contents(
    parent: Element, group: Group, scene: Scene, layout: Layout, numbers: dict[Item, int]
) -> None:
    for child in group.children:
        place = layout.places[child]
        if isinstance(child, Group) and child in scene.frames:
            frame = _add_frame(parent, child.key, scene.frames[child], place)
            _add_contents(frame, child, scene, layout, numbers)
            continue
        caption = scene.boxes[child]
        box = _add_shape(parent, caption.role, place)
        _set(box, data_box=numbers[child], text_anchor="middle")
        if isinstance(child, Group):
            _set(box, data_scope=child.key, font_weight="bold", **_held(child))
        elif child.pointer:
            _set(box, data_pointer=child.pointer)
        if child in scene.incomplete:
            _set(box, data_incomplete="")
        _add(box, "title", caption.hover)
        x, y = place.x + place.width / 2, place.y + 15.5
        _add(box, "text", caption.name, x=x, y=y)
        for line in caption.details:
            y += LINE_HEIGHT
            detail = _add(box, "text", line, class_="detail", x=x, y=y, fill=_FAINT_INK)
            _set(detail, font_size=DETAIL_SIZE, font_weight="normal")


def _held(group: Group) -> dict[str, str]:
    """The indices of the members in a folded group, by list, as in `data-nodes="0-12 40"`."""
    indices: dict[str, list[int]] = defaultdict(list)
    for leaf in group.leaves():
        if leaf.pointer:
            *_, key, index = leaf.pointer.split("/")
            indices[f"data_{key}"].append(int(index))
    return {key: " ".join(_ranges(numbers)) for key, numbers in indices.items()}


def _ranges(numbers: list[int]) -> Iterator[str]:
    for _, run in itertools.groupby(enumerate(sorted(numbers)), lambda pair: pair[1] - pair[0]):
        first, *rest = (number for _, number in run)
        yield f"{first}-{rest[-1]}" if rest else str(first)


def _add_frame(parent: Element, key: str, heading: str, place: Rectangle) -> Element:
    _, colour = _FILL_AND_STROKE["scope"]
    frame = _add(parent, "g", class_="frame")
    outline = _add(frame, "rect", **place._asdict(), rx=8, fill=colour, stroke=colour)
    _set(outline, fill_opacity="0.05", stroke_opacity="0.5", pointer_events="none")
    handle = _add(frame, "g", class_="handle", data_scope=key)
    _add(handle, "title", key)
    _add(handle, "rect", **place._replace(height=22)._asdict(), rx=8, fill_opacity=0)
    text = _add(handle, "text", heading, x=place.x + 8, y=place.y + 15, font_weight="bold")
    # The halo keeps it legible where a line passes under it.
    _set(text, fill="#2c5aa5", stroke="#f6f8fc", stroke_width=4, paint_order="stroke")
    _set(text, stroke_linejoin="round")
    return frame


def _add_shape(parent: Element, role: Role, place: Rectangle) -> Element:
    """Args and results are round, so that colour is not all that marks them."""
    fill, stroke = _FILL_AND_STROKE[role]
    box = _add(parent, "g", class_=f"box {role}")
    radius = min(place.height / 2, 18) if role in ("arg", "result") else 4
    shape = _add(box, "rect", **place._asdict(), rx=radius, fill=fill, stroke=stroke)
    if role == "missing":
        _set(shape, stroke_dasharray=_DASHES)
    return box


def _add_edge(parent: Element, route: Route, is_control: bool, count: int = 1) -> Element:
    kind, colour = ("control", _CONTROL) if is_control else ("data", _DATA)
    edge = _add(parent, "g", class_=f"edge {kind}", color=colour)
    start, *rest = (f"{x:.1f},{y:.1f}" for x, y in route.curve)
    line = _add(edge, "path", d=f"M{start}C{' '.join(rest)}", fill="none", stroke="currentColor")
    _set(line, stroke_width=min(1.1 + math.log10(count) / 2, 2.2))
    if is_control:
        _set(line, stroke_dasharray=_DASHES)
    (x, y), (tip_x, tip_y) = route.curve[-1], route.tip
    dx, dy = (tip_y - y) * 0.45, (x - tip_x) * 0.45
    corners = (x + dx, y + dy), route.tip, (x - dx, y - dy)
    points = " ".join(f"{x:.1f},{y:.1f}" for x, y in corners)
    _add(edge, "polygon", points=points, fill="currentColor")
    return edge


def _explain(edge: Element, link: Link) -> None:
    """Lists the wires on hover."""
    lines = [
        f"{'^' * (output is None)}{shortened(source.name, 80)}"
        f"{'' if output is None else ':' + shortened(output)} → {shortened(target.name, 80)}"
        f"{_sizes(shape) and '  '}{_sizes(shape)}"
        for source, target, output, shape in link.wires[:_MAX_HOVERED_WIRES]
    ]
    more = len(link.wires) - len(lines)
    _add(edge, "title", "\n".join(lines) + (f"\nand {more:,} more" if more else ""))


def _add_label(edge: Element, link: Link, route: Route, room: Room) -> None:
    """Any output but the first, and the shape if there is room for it."""
    port = sizes = ""
    outputs = sorted({wire.output or "0" for wire in link.wires})
    if isinstance(link.source, Leaf) and outputs != ["0"]:
        port = f"{len(outputs)} outputs" if outputs[2:] else shortened(f":{','.join(outputs)}", 16)
    # The box of a constant or a Placeholder shows the shape already.
    first = link.wires[0]
    is_one_tensor = all(w.source is first.source and w.output == first.output for w in link.wires)
    if is_one_tensor and (member := first.source.member) and (member.inputs or member.op == "_Arg"):
        sizes = shortened(_sizes(first.shape), 24)
    for label in filter(None, (f"{port} {sizes}".strip(), port)):
        if at := room.claim(label, route, must_show=label == port):
            _add(edge, "text", label, x=at[0], y=at[1], font_size=LABEL_SIZE, fill="currentColor")
            return


def _sizes(shape: Shape) -> str:
    """Nothing for a scalar, or for any rank."""
    sizes = shape if isinstance(shape, list) else []
    return "\N{MULTIPLICATION SIGN}".join("?" if size < 0 else str(size) for size in sizes)


def _add_legend(svg: Element, scene: Scene) -> float:
    """Explains the marks that the picture uses. Returns its width."""
    legend = _add(svg, "g", class_="legend", font_size=DETAIL_SIZE)
    roles = {caption.role for caption in scene.boxes.values()}
    x, y = float(_MARGIN), 46.0

    def add_word(word: str) -> float:
        _add(legend, "text", word, x=x + 27, y=y + 3.5)
        return text_width(word, DETAIL_SIZE) + 41

    for word in ("data", "control"):
        _add_edge(legend, Route([(x, y)] * 2 + [(x + 16, y)] * 2, (x + 22, y)), word == "control")
        x += add_word(word)
    for role in _FILL_AND_STROKE:
        if role in roles:
            _add_shape(legend, role, Rectangle(x, y - 6, 22, 12))
            x += add_word("input or arg" if role == "arg" else role)
    return x - _MARGIN


def _add(parent: Element, tag: str, text: str | None = None, /, **attributes: object) -> Element:
    element = SubElement(parent, tag)
    element.text = text
    _set(element, **attributes)
    return element


def _set(element: Element, /, **attributes: object) -> None:
    for name, value in attributes.items():
        text = f"{value:.1f}" if isinstance(value, float) else str(value)
        element.set(name.rstrip("_").replace("_", "-"), text)
