"""Gives an input a new shape. `resizing` then deals with the constants that hold the old one."""

from graphdef_ir.converter.errors import Fault, faults_under
from graphdef_ir.converter.ir.interface import Anchor
from graphdef_ir.converter.ir.node import Node
from graphdef_ir.converter.ir.shapes import OUTPUT_SHAPES, is_supertype_of
from graphdef_ir.converter.ir.traits import ARG_OPS
from graphdef_ir.converter.passes.shapes.resizing import resizing_of
from graphdef_ir.converter.rewrite.rewriter import Rewriter
from graphdef_ir.converter.rewrite.stale_shapes import Downstream, forget
from graphdef_ir.schemas.edits import SetShape
from graphdef_ir.schemas.values import AttrValue, Shape


def set_shape(rewriter: Rewriter, edit: SetShape) -> None:
    shape = edit.shape
    with faults_under("node"):
        nodes = rewriter.inputs(edit.node)
    if shape != "unknown" and min(shape, default=0) < -1:
        raise Fault("invalid-shape", "A size is -1, for any, or at least 0.", "shape")
    old = nodes[0].output().shape
    for node in nodes:
        rewriter.note(f"Changed the shape from {old} to {shape}.", node)

    downstream = Downstream(rewriter.module).more(nodes)
    resizing_of(rewriter).add(nodes, downstream, is_forced=edit.force)
    noted = [before for node in nodes for before in node.attr(OUTPUT_SHAPES) or ()]
    if not all(is_supertype_of(before, shape) for before in [old, *noted]):
        for stale in downstream:
            forget(stale)
    for node in nodes:
        _declare(node, shape)


def _declare(node: Node, shape: Shape) -> None:
    if node.op not in ARG_OPS:
        node.update_attrs({"shape": AttrValue(shape=shape)})
    if node.op in ARG_OPS or OUTPUT_SHAPES in node.attrs:
        node.update_attrs({OUTPUT_SHAPES: AttrValue(shapes=[shape])})
    if node.has_legacy_shape:
        version = node.graph.module.producer
        message = (
            f"In a graph of producer {version}, [] means any shape. Raise `versions.producer`."
        )
        raise Fault("invalid-edit", message, "shape")
    for user in node.consumers:
        if isinstance(user, Anchor) and user.info and user.info.value:
            user.info.shape = shape
