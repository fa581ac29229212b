"""The v1 control flow ops, and functional ops. Merges and calls are part of the pass itself."""

from graphdef_ir.converter.analysis.shapes.combinators import merge
from graphdef_ir.converter.analysis.shapes.context import RuleContext
from graphdef_ir.converter.analysis.shapes.dims import Dim, Symbol
from graphdef_ir.converter.analysis.shapes.registry import Outputs, rule
from graphdef_ir.converter.analysis.shapes.types import join_shapes, with_symbols


@rule("Switch RefSwitch _SwitchN")
def switch(c: RuleContext) -> Outputs:
    c.scalars(1)
    return c.types[0]


@rule("Enter RefEnter NextIteration RefNextIteration")
def hand_on(c: RuleContext) -> Outputs:
    return c.types[0]


@rule("Exit RefExit")
def leave_loop(c: RuleContext) -> Outputs:
    """The size that a loop variable has at the end is not the one that it has in each pass."""
    variables = [value.producer for value in c.node_in_graph().inputs[0].producer.inputs[:1]]

    def outside(symbol: Symbol) -> Dim:
        return None if any(atom.value.producer in variables for atom in symbol.atoms) else symbol

    return with_symbols(c.types[0], outside)


@rule("LoopCond")
def loop_condition(c: RuleContext) -> Outputs:
    return c.ranked(0, 0)


@rule("RefSelect")
def ref_select(c: RuleContext) -> Outputs:
    c.scalars(0)
    shape = c.shape(1)
    for other in c.shapes(2):
        shape = join_shapes(shape, other)
    return shape


@rule("ToBool")
def to_bool(c: RuleContext) -> Outputs:
    return c.types[0] if c.attr("T") == "bool" and c.shape(0) == () else ()


@rule("FakeParam")
def fake_param(c: RuleContext) -> Outputs:
    return c.attr_shape("shape")


@rule("SymbolicGradient")
def symbolic_gradient(c: RuleContext) -> Outputs:
    """It takes the inputs of a function first, and gives the gradient of each."""
    pairs = zip(c.types, c.node_in_graph().inputs, strict=True)
    return [
        (merge(*type.handle.shapes[:1]) if type.handle else None)
        if value.dtype == "resource"
        else type.shape
        for type, value in pairs
    ]
