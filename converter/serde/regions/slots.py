"""Where regions lie in a document, and the attrs that they stand for."""

import operator
from collections.abc import Iterator
from typing import NamedTuple

from graphdef_ir.converter.ir.traits import CALL_KINDS
from graphdef_ir.schemas.document import Document
from graphdef_ir.schemas.graph import Body, Node, Region, Regions

_regions_of = operator.attrgetter("regions")


class Form(NamedTuple):
    """What one kind of control flow looks like."""

    keys: tuple[str, ...]
    """Of its func attrs, and of its regions."""
    first_operand: int
    operand_types: str
    result_types: str

    @property
    def is_loop(self) -> bool:
        return self.operand_types == self.result_types


_FORMS = {
    "if": Form(("then_branch", "else_branch"), 1, "Tin", "Tout"),
    "case": Form(("branches",), 1, "Tin", "Tout"),
    "while": Form(("cond", "body"), 0, "T", "T"),
}
FORMS = {op: _FORMS[kind] for op, kind in CALL_KINDS.items() if kind in _FORMS}


def regions_in(regions: Regions) -> Iterator[tuple[tuple[str | int, ...], Region]]:
    """Each with its path, which starts with its key."""
    for key in regions.__struct_fields__:
        held = getattr(regions, key)
        if isinstance(held, list):
            yield from (((key, index), region) for index, region in enumerate(held))
        elif held is not None:
            yield (key,), held


def holders(body: Body) -> list[tuple[int, Node]]:
    """The nodes that have regions, each with its index."""
    if not any(map(_regions_of, body.nodes)):
        return []
    return [(index, node) for index, node in enumerate(body.nodes) if node.regions]


def levels(document: Document) -> Iterator[list[Body]]:
    """The graph and the functions, then their regions, then the regions of those, and so on."""
    level: list[Body] = [*filter(None, [document.graph]), *document.functions]
    while level:
        yield level
        held = (node.regions for body in level for _, node in holders(body))
        level = [region for regions in held if regions for _, region in regions_in(regions)]
