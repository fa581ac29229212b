"""The edit `rename`."""

from graphdef_ir.converter.errors import Fault, faults_under
from graphdef_ir.converter.findings import quote
from graphdef_ir.converter.ir.graph import Function
from graphdef_ir.converter.ir.interface import Result
from graphdef_ir.converter.ir.node import Node
from graphdef_ir.converter.ir.ops.edges import without_zero
from graphdef_ir.converter.rewrite.rewriter import (
    Rewriter,
    functions_by_name,
    members_by_name,
    only_one,
)
from graphdef_ir.schemas.edits import SetName


def rename(rewriter: Rewriter, edit: SetName) -> None:
    if not edit.to:
        raise Fault("invalid-edit", "The new name is empty.", "to")
    module, item = rewriter.module, _find(rewriter, edit)
    old = item.name
    if isinstance(item, Function):
        functions = module.analysis(functions_by_name, module)
        functions[edit.to][item] = functions[old].pop(item)
    else:
        members = module.analysis(members_by_name, item.graph)
        members[edit.to][item] = members[old].pop(item)
    item.name = edit.to
    if isinstance(item, Result) and isinstance(item.graph, Function):
        item.graph.forget_ports()
    rewriter.note(f"Renamed {quote(old)} to {quote(edit.to)}.", item)


def _find(rewriter: Rewriter, edit: SetName) -> Node | Function:
    module, key = rewriter.module, without_zero(edit.from_)
    if edit.function is None and not (module.graph and key in module.graph.by_id):
        is_member = module.graph is not None and rewriter.named(module.graph, key)
        if key in module.by_id or (
            module.analysis(functions_by_name, module)[key] and not is_member
        ):
            return rewriter.function(key)
    graph = rewriter.body(edit.function)
    # Export gives a name to a result first, so that is what users know by it.
    results = [member for member in rewriter.named(graph, key) if isinstance(member, Result)]
    with faults_under("from"):
        return only_one([*results]) if results else rewriter.node(graph, key)
