"""The edit `replace_uses`."""

from graphdef_ir.converter.analysis.contexts import Contexts
from graphdef_ir.converter.errors import faults_under
from graphdef_ir.converter.findings import quote
from graphdef_ir.converter.ir.calls import CallGraph
from graphdef_ir.converter.ir.interface import Anchor
from graphdef_ir.converter.ir.node import Node, Value
from graphdef_ir.converter.ir.shapes import is_supertype_of
from graphdef_ir.converter.rewrite.lookup import members_by_name
from graphdef_ir.converter.rewrite.rewriter import Rewriter, require_same_dtype
from graphdef_ir.converter.rewrite.shape_fit import is_interchangeable, require_fit
from graphdef_ir.converter.rewrite.stale_shapes import Downstream, forget_shapes
from graphdef_ir.converter.rewrite.uses import require_same_context, uses_to_move
from graphdef_ir.schemas.edits import ReplaceUses


def replace_uses(rewriter: Rewriter, edit: ReplaceUses) -> None:
    module, graph = rewriter.module, rewriter.body(edit.function, [edit.from_])
    with faults_under("from"):
        old = rewriter.value(graph, edit.from_)
    with faults_under("to"):
        new = rewriter.value(graph, edit.to)
        require_same_dtype(old, new)
    uses = uses_to_move(old, new)
    rewired = [*dict.fromkeys(node for node, _ in uses)]
    if not is_interchangeable(old, new):
        require_fit(rewriter, rewired)
    contexts = module.analysis(Contexts, graph)
    module.analysis(Downstream, module)
    # A context is known by its predicate, so it may change with a bool.
    same_contexts = [] if contexts.enclosed and old.dtype == "bool" else [Contexts]
    with module.preserving(CallGraph, Downstream, members_by_name, *same_contexts):
        for node, index in uses:
            node.set_input(index, new)
        for node in rewired:
            _note(rewriter, node, old, new)
        require_same_context(contexts, old, new, rewired)
        if old.shape == "unknown" or not is_supertype_of(old.shape, new.shape):
            forget_shapes(rewriter, (node for node in rewired if not isinstance(node, Anchor)))
            for info in (node.info for node in rewired if isinstance(node, Anchor)):
                if info and info.value and info.shape is not None:
                    info.shape = new.shape


def _note(rewriter: Rewriter, node: Node, old: Value, new: Value) -> None:
    if isinstance(node, Anchor) and node.entry:
        output = f"{quote(node.entry.key)} of {quote(node.entry.signature)}"
        rewriter.note(f"The output {output} is now {quote(new.edge)}.")
    else:
        rewriter.note(f"Reads {quote(new.edge)} in place of {quote(old.edge)}.", node)
