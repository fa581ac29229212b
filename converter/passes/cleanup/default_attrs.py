"""The edits `strip_default_attrs` and `add_default_attrs`."""

from collections.abc import Callable

from graphdef_ir.converter.findings import counted
from graphdef_ir.converter.ir.attrs import Attrs
from graphdef_ir.converter.ir.node import Node
from graphdef_ir.converter.ir.values.canonical import canonical_key
from graphdef_ir.converter.rewrite.rewriter import Rewriter
from graphdef_ir.schemas.edits import AddDefaultAttrs, StripDefaultAttrs


def strip_default_attrs(rewriter: Rewriter, _: StripDefaultAttrs) -> None:
    _rewrite_attrs(rewriter, _stripped, "Removed")
    if meta := rewriter.module.shell.meta_graph:
        meta.stripped_default_attrs = True


def _stripped(node: Node) -> Attrs:
    defaults = node.graph.module.defaults(node.op)
    stated = [key for key in defaults if key in node.attrs]
    usual = [
        key for key in stated if canonical_key(node.attrs[key]) == canonical_key(defaults[key])
    ]
    return node.attrs.updated(dict.fromkeys(usual))


def add_default_attrs(rewriter: Rewriter, _: AddDefaultAttrs) -> None:
    _rewrite_attrs(rewriter, _completed, "Added")
    if meta := rewriter.module.shell.meta_graph:
        meta.stripped_default_attrs = False


def _completed(node: Node) -> Attrs:
    return Attrs(sorted({**node.graph.module.defaults(node.op), **node.attrs}.items()))


def _rewrite_attrs(rewriter: Rewriter, rewrite: Callable[[Node], Attrs], verb: str) -> None:
    # Each holds the old attrs too, so that no other object can get that id.
    known: dict[tuple[str, int], tuple[Attrs, Attrs]] = {}
    for graph in rewriter.module.graphs:
        count = 0
        # TensorFlow neither strips nor always restores the defaults of a function's attrs.
        for node in (node for node in graph.nodes if node.op not in rewriter.module.by_id):
            if (key := (node.op, id(node.attrs))) not in known:
                known[key] = node.attrs, rewrite(node)
            old, new = known[key]
            if len(new) != len(old):
                count += abs(len(new) - len(old))
                node.set_attrs(new)
        if count:
            rewriter.note(f"{verb} {counted(count, 'default attr')}.", graph)
