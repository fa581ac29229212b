"""The edit `add_default_attrs`."""

from graphdef_ir.converter.ir.attrs import Attrs
from graphdef_ir.converter.ir.node import Node
from graphdef_ir.converter.passes.cleanup.default_attrs import rewrite_attrs
from graphdef_ir.converter.rewrite.rewriter import Rewriter
from graphdef_ir.schemas.edits import AddDefaultAttrs


def add_default_attrs(rewriter: Rewriter, _: AddDefaultAttrs) -> None:
    rewrite_attrs(rewriter, _completed, "Added")
    if meta := rewriter.module.shell.meta_graph:
        meta.stripped_default_attrs = False


def _completed(node: Node) -> Attrs:
    return Attrs(sorted({**node.graph.module.defaults(node.op), **node.attrs}.items()))
