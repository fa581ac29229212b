"""Attrs that go by position, and must follow when a region's signature is not what it was."""

from typing import NamedTuple

from graphdef_ir.converter.ir.attrs import python_value
from graphdef_ir.converter.ir.shapes import INPUT_SHAPES, OUTPUT_SHAPES
from graphdef_ir.schemas.graph import Function, Node
from graphdef_ir.schemas.values import Attrs, AttrValue, Shape

_READ_ONLY = "_read_only_resource_inputs"


class Moves(NamedTuple):
    """How the args or the results of a function came to be where they are."""

    imported: list[int | None] | None
    """The position that each had on import. None if the region was written by hand."""
    imported_count: int
    written: list[int | None]
    """The position that each has in the region. A capture has none."""

    @property
    def written_count(self) -> int:
        return len(self.written) - self.written.count(None)

    @property
    def is_still(self) -> bool:
        if self.imported is None:
            return None not in self.written
        return self.imported == [*range(self.imported_count)]


def moves_of(now: list[str | None], imported: list[str] | None, written: list[int | None]) -> Moves:
    """Match the ids or names in `now` with their positions in `imported`."""
    if imported is None:
        return Moves(None, 0, written)
    positions: dict[str | None, int] = {key: index for index, key in enumerate(imported)}
    is_same = now == imported
    found = [index if is_same else positions.get(key) for index, key in enumerate(now)]
    return Moves(found, len(imported), written)


def follow_args(function: Function, args: Moves) -> None:
    function.attrs = _with_shapes(function.attrs, f"tf.{INPUT_SHAPES}", args)


def follow_outputs(node: Node, outputs: Moves) -> None:
    for key in ("output_shapes", OUTPUT_SHAPES):
        node.attrs = _with_shapes(node.attrs, key, outputs)
    if not outputs.is_still:
        node.full_type = None


def follow_operands(node: Node, first: int, operands: Moves) -> None:
    listed = python_value(node.attrs[_READ_ONLY]) if _READ_ONLY in node.attrs else None
    if operands.is_still or not listed or node.attrs[_READ_ONLY].ints is None:
        return
    old = {index - first for index in listed}
    # A resource that is not listed counts as written, which is always safe.
    fits = operands.imported is not None or max(old) < operands.written_count
    before = operands.written if operands.imported is None else operands.imported
    kept = [first + new for new, position in enumerate(before) if fits and position in old]
    node.attrs = node.attrs | {_READ_ONLY: AttrValue(ints=list(kept))}


def _with_shapes(attrs: Attrs, key: str, moves: Moves) -> Attrs:
    shapes = attrs[key].shapes if key in attrs else None
    if not shapes or moves.is_still:
        return attrs
    before: list[int | None] = [None] * len(moves.written)
    if moves.imported is not None and len(shapes) == moves.imported_count:
        before = moves.imported
    elif len(shapes) == moves.written_count:
        before = moves.written
    moved: list[Shape] = ["unknown" if old is None else shapes[old] for old in before]
    return attrs | {key: AttrValue(shapes=moved)}
