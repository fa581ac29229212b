"""The edit `set_shape`. `resizing` makes the change, together with the others of its request."""

from graphdef_ir.converter.errors import Fault, faults_under
from graphdef_ir.converter.passes.shapes.resizing import resizing_of
from graphdef_ir.converter.rewrite.rewriter import Rewriter
from graphdef_ir.schemas.edits import SetShape


def set_shape(rewriter: Rewriter, edit: SetShape) -> None:
    shape = edit.shape
    with faults_under("node"):
        nodes = rewriter.inputs(edit.node)
    if shape != "unknown" and min(shape, default=0) < -1:
        raise Fault("invalid-shape", "A size is -1, for any, or at least 0.", "shape")
    for node in nodes:
        rewriter.note(f"Changed the shape from {node.output().shape} to {shape}.", node)
    resizing_of(rewriter).add(nodes, shape, is_forced=edit.force)
