"""Reads what `draw_document` wrote, as an XML parser does."""

from xml.etree import ElementTree

from graphdef_ir import draw_document
from tests.support import documents

MARKUP = "<img src=x onerror=alert(1)>"


def node(id, *inputs, op="Neg", **keys):
    """To a picture, the op seldom matters."""
    return documents.node(id, op, *inputs, **keys)


def graph_of(nodes, **keys):
    return documents.graph(*nodes, **keys)


def chain_of(names):
    return [node(name, *names[i - 1 : i]) for i, name in enumerate(names)]


def drawn(document, **options):
    return Picture(draw_document(document, **options))


class Picture:
    def __init__(self, svg):
        self.root = ElementTree.fromstring(svg)
        groups = self.root.findall(".//*[@class='graph']//{*}g")
        self.boxes = [group for group in groups if group.get("data-box")]
        self.lines = [group for group in groups if group.get("data-from")]
        self.open = [group.get("data-scope") for group in groups if group.get("class") == "handle"]
        self.folded = [box.get("data-scope") for box in self.boxes if box.get("data-scope")]
        self.pointers = [box.get("data-pointer") for box in self.boxes if box.get("data-pointer")]
        self.captions = {texts(box)[0]: texts(box)[1:] for box in self.boxes}
        self.roles = {texts(box)[0]: box.get("class").split()[1] for box in self.boxes}
        names = {box.get("data-box"): texts(box)[0] for box in self.boxes}
        self.edges = {
            (names[line.get("data-from")], names[line.get("data-to")], line.get("class").split()[1])
            for line in self.lines
        }

    def rectangle(self, element):
        """Its left, top, right and bottom."""
        shape = element.find("{*}rect")
        x, y, width, height = (float(shape.get(key)) for key in ("x", "y", "width", "height"))
        return x, y, x + width, y + height


def texts(element):
    return [text.text or "" for text in element.findall("{*}text")]
