"""The edit `remove_dead_branches`."""

from graphdef_ir.converter.analysis.effects import Effects
from graphdef_ir.converter.ir.calls import CALL_LOWERED, LOWERED, CallSite, call_site
from graphdef_ir.converter.ir.graph import Function, Graph
from graphdef_ir.converter.ir.node import Node, Value
from graphdef_ir.converter.passes.control_flow.conditions import (
    Conditions,
    Known,
    branch_taken,
    is_cond,
)
from graphdef_ir.converter.passes.control_flow.dead_switches import remove_switches
from graphdef_ir.converter.rewrite.control_edges import pivot
from graphdef_ir.converter.rewrite.dead_code import erase_unused, removing_orphans
from graphdef_ir.converter.rewrite.inliner.inliner import Inliner
from graphdef_ir.converter.rewrite.rewriter import Rewriter
from graphdef_ir.schemas.freezing import RemoveDeadBranches
from graphdef_ir.schemas.values import AttrValue, FuncValue


def remove_dead_branches(
    rewriter: Rewriter, _: RemoveDeadBranches, *, computes_floats: bool = False
) -> None:
    """Remove the branches that a constant predicate rules out.

    `computes_floats` also computes predicates from floats, for a caller that would fold them
    anyway.
    """
    module, first_version = rewriter.module, rewriter.module.version
    version, kept = None, dict[Node, str]()
    # A branch that takes its cond's place may bring conds along, or decide those after it.
    while version != module.version:
        version = module.version
        if decided := _decided(rewriter, computes_floats):
            with removing_orphans(rewriter):
                kept = _remove(rewriter, decided)
    # A run that changes nothing is silent, so that `simplify` can repeat it.
    for node, reason in kept.items() if version != first_version else ():
        rewriter.note(f"Kept: {reason}.", node)


def _decided(rewriter: Rewriter, computes_floats: bool) -> dict[Graph, dict[Node, Known]]:
    """Return each If, Case and Switch whose condition is known."""
    module, decided = rewriter.module, dict[Graph, dict[Node, Known]]()
    choices = [
        node
        for graph in module.graphs
        for node in graph.nodes
        if node.traits.switch or is_cond(node)
        if node.inputs and node.has_plain_edges and node.id not in graph.ambiguous
    ]
    if choices:
        conditions = Conditions(module, computes_floats=computes_floats)
        for node in choices:
            if known := conditions.of(node.inputs[-1 if node.traits.switch else 0]):
                decided.setdefault(node.graph, {})[node] = known
    return decided


def _remove(rewriter: Rewriter, decided: dict[Graph, dict[Node, Known]]) -> dict[Node, str]:
    effects, kept = Effects(rewriter.module), dict[Node, str]()
    calls: dict[Graph, set[Node]] = {}
    for graph, choices in decided.items():
        if switches := {node: known for node, known in choices.items() if node.traits.switch}:
            kept |= remove_switches(rewriter, graph, switches, effects)
        for node, known in choices.items():
            site = None if node.is_erased or node in switches else call_site(node)
            if site and _call_branch(rewriter, site, known, effects):
                calls.setdefault(graph, set()).add(node)
    if calls:
        inliner = Inliner(rewriter.module, noinline=False)
        for graph, nodes in calls.items():
            inliner.run(graph, nodes)
    return kept


def _call_branch(rewriter: Rewriter, site: CallSite, known: Known, effects: Effects) -> bool:
    """Turn an If or a Case into a call of the branch that it takes."""
    node, index = site.node, branch_taken(site.kind, len(site.callees), known.array)
    if index is None:
        return False
    condition, branch = node.inputs[0], site.callees[index]
    if not known.is_free:
        node.add_control_inputs([pivot(condition, node)])
    _become_call(node, branch, site.operands)
    erase_unused([condition.producer], effects)
    name = f"branch {index}" if site.kind == "case" else f"the {('then', 'else')[index]} branch"
    rewriter.note(f"Kept only {name}, since the condition is constant.", node)
    return True


def _become_call(node: Node, branch: Function, operands: list[Value]) -> None:
    """Turn `node` into the kind of call that runs the same effects of `branch`."""
    if not node.attr(LOWERED):
        node.become(branch.id, operands)
        return
    attrs = {
        "f": AttrValue(func=FuncValue(function=branch.id)),
        "Tout": node.attrs.get("Tout"),
        CALL_LOWERED: AttrValue(bool=True),
    }
    op = "PartitionedCall" if node.op.startswith("Stateless") else "StatefulPartitionedCall"
    node.become(op, operands, {key: value for key, value in attrs.items() if value})
