"""Variables, by reference and by handle."""

from graphdef_ir.converter.analysis.shapes.combinators import merge
from graphdef_ir.converter.analysis.shapes.context import RuleContext
from graphdef_ir.converter.analysis.shapes.dims import Dims
from graphdef_ir.converter.analysis.shapes.registry import Outputs, rule
from graphdef_ir.converter.analysis.shapes.rules.array_indexing import (
    gathered,
    gathered_nd,
    scattered,
    scattered_nd,
)
from graphdef_ir.converter.analysis.shapes.rules.array_layout import shape_tensor
from graphdef_ir.converter.analysis.shapes.types import Handle, Type
from graphdef_ir.converter.ir.graph import Graph
from graphdef_ir.converter.ir.node import Node
from graphdef_ir.converter.ir.order import reachable
from graphdef_ir.converter.ir.values import dtypes


def held(c: RuleContext, index: int = 0) -> Dims | None:
    """The shape of the variable, or of the items of the list, that an input is a handle to."""
    handle = c.types[index].handle
    return handle.shapes[0] if handle and len(handle.shapes) == 1 else None


def _storage(variable: Node) -> object:
    return variable.attr("shared_name") or variable.name


def _resized(graph: Graph) -> set[object]:
    """The variables that an Assign may give another shape, through a branch or a loop too."""
    free = (n for n in graph.nodes if n.op == "Assign" and not n.attr("validate_shape"))
    refs = reachable(
        (value for node in free for value in node.inputs[:1]),
        lambda ref: (v for v in ref.producer.inputs if dtypes.is_ref(v.dtype or "")),
    )
    return {_storage(ref.producer) for ref in refs if not ref.producer.inputs}


@rule("Variable VariableV2 TemporaryVariable")
def ref_variable(c: RuleContext) -> Outputs:
    shape, node = c.attr_shape("shape"), c.node_in_graph()
    is_resized = _storage(node) in node.graph.module.analysis(_resized, node.graph)
    # The first version cannot tell a scalar from a shape that is not known.
    return None if is_resized or (c.node.op == "Variable" and shape == ()) else shape


@rule("Assign")
def assign(c: RuleContext) -> Outputs:
    return merge(c.shape(1), c.shape(0)) if c.attr("validate_shape") else c.shape(1)


@rule("AssignAdd AssignSub")
def update(c: RuleContext) -> Outputs:
    return merge(*c.shapes())


@rule("DestroyTemporaryVariable")
def last_value(c: RuleContext) -> Outputs:
    return c.shape(0)


@rule("CountUpTo")
def count_up(c: RuleContext) -> Outputs:
    return c.ranked(0, 0)


@rule("VarHandleOp")
def variable(c: RuleContext) -> Outputs:
    return Type((), None, Handle((c.attr_shape("shape"),)))


@rule("_VarHandlesOp")
def variables(c: RuleContext) -> Outputs:
    return [Type((), None, Handle((shape,))) for shape in c.attr_shapes("shapes")]


@rule("ReadVariableOp _ReadVariablesOp")
def read(c: RuleContext) -> Outputs:
    return [held(c, index) for index in range(len(c.types))]


@rule("VariableShape")
def variable_shape(c: RuleContext) -> Outputs:
    return shape_tensor(c, held(c))


@rule("AssignVariableOp AssignAddVariableOp AssignSubVariableOp")
def write(c: RuleContext) -> Outputs:
    return merge(held(c), c.shape(1))


@rule("ResourceCountUpTo")
def count_up_by_handle(c: RuleContext) -> Outputs:
    return merge((), held(c))


@rule("ResourceGather")
def gather(c: RuleContext) -> Outputs:
    return gathered(held(c), c.shape(1), 0, c.attr("batch_dims"))


@rule("ResourceGatherNd")
def gather_nd(c: RuleContext) -> Outputs:
    return gathered_nd(held(c), c.shape(1))


@rule(*(f"ResourceScatter{kind}" for kind in ("Update", "Add", "Sub", "Mul", "Div", "Min", "Max")))
def scatter(c: RuleContext) -> Outputs:
    return scattered(c, held(c))


@rule(*(f"ResourceScatterNd{kind}" for kind in ("Update", "Add", "Sub", "Min", "Max")))
def scatter_nd(c: RuleContext) -> Outputs:
    return scattered_nd(c, held(c), 1)
