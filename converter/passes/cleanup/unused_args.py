"""Removes the args, results and loop variables that no caller and no callee needs."""

from collections.abc import Iterable

from graphdef_ir.converter.findings import counted
from graphdef_ir.converter.ir.calls import CallGraph, CallSite, call_site, remove_from_signature
from graphdef_ir.converter.ir.graph import Function
from graphdef_ir.converter.ir.interface import Arg
from graphdef_ir.converter.ir.node import Node
from graphdef_ir.converter.ir.order import reachable
from graphdef_ir.converter.rewrite.dead_code import Sweeper
from graphdef_ir.converter.rewrite.rewriter import Rewriter


def remove_unused_args(rewriter: Rewriter, sweeper: Sweeper) -> None:
    module = rewriter.module
    if module.graph is None:
        return  # The functions are there for callers that cannot be seen.
    calls = module.analysis(CallGraph, module)
    pending = dict.fromkeys(module.functions)
    # A function that has lost a use of an arg waits until the calls inside it are done.
    deferred: dict[Function, None] = {}
    while pending or deferred:
        function, _ = (pending or deferred).popitem()
        site = next(filter(None, map(call_site, calls.callers(function)[:1])), None)
        if not (sites := site and calls.group(site)):
            continue
        for callee in _callees(sites):
            pending.pop(callee, None)
        for node in _trim(rewriter, sweeper, sites):
            if isinstance(node, Arg) and isinstance(node.graph, Function):
                deferred[node.graph] = None
            elif node.traits.call:
                pending |= dict.fromkeys(calls.callees(node)[:1])


def _callees(sites: list[CallSite]) -> list[Function]:
    return [*dict.fromkeys(callee for site in sites for callee in site.callees)]


def _trim(rewriter: Rewriter, sweeper: Sweeper, sites: list[CallSite]) -> list[Node]:
    """Remove the args and results that `sites` do not need. Return the nodes that lost a use."""
    callees, is_loop = _callees(sites), sites[0].kind == "while"
    returning = [*dict.fromkeys(callee for site in sites for callee in site.returning)]
    args, results = _needed_by_callers(sweeper, sites, returning)
    positions = {arg: index for callee in callees for index, arg in enumerate(callee.args)}

    def needs(item: Node | int) -> Iterable[Node | int]:
        """Return what `item` needs. A number stands for that result of each function."""
        if isinstance(item, int):
            return [callee.results[item] for callee in returning]
        return [positions[item]] if is_loop and isinstance(item, Arg) else item.predecessors

    starts: list[Node | int] = [*results, *(args if is_loop else ())]
    starts += [root for callee in callees for root in sweeper.roots(callee)]
    starts += [result for callee in set(callees) - set(returning) for result in callee.results]
    live = reachable(starts, needs)
    dead_results = {index for index in range(len(returning[0].results)) if index not in live}
    args.update(index for arg, index in positions.items() if arg in live)
    dead_args = dead_results if is_loop else set(positions.values()) - args
    if not (dead_args or dead_results):
        return []

    dead = [node for callee in callees for node in callee.nodes if node not in live]
    unread = [callee.results[index] for callee in returning for index in sorted(dead_results)]
    freed = [other for node in (*dead, *unread) for other in node.predecessors]
    freed += [v.producer for s in sites for i, v in enumerate(s.operands) if i in dead_args]
    for node in (*dead, *unread):
        node.set_inputs(())
    remove_from_signature(sites, dead_args, dead_results)
    for node in dead:
        node.graph.erase([node])
    counts = {"loop variable": dead_args} if is_loop else {"arg": dead_args, "result": dead_results}
    gone = " and ".join(counted(len(held), noun) for noun, held in counts.items() if held)
    for callee in callees:
        rewriter.note(f"Removed {gone}.", callee)
    return sweeper.sweep(freed)


def _needed_by_callers(
    sweeper: Sweeper, sites: list[CallSite], returning: list[Function]
) -> tuple[set[int], set[int]]:
    """Return the positions of needed args and results. Some only carry an order or deadness."""
    ordering, is_loop = sweeper.ordering.local, sites[0].kind == "while"
    args = {i for site in sites for i, v in enumerate(site.operands) if v.producer in ordering}
    results = {
        value.port
        for site in sites
        for value in site.node.outputs
        if value.uses or site.node in sweeper.outputs
    }
    # A PartitionedCall runs an effect that a result needs, even if nothing reads that result.
    if is_loop or any(site.node.control_outputs or site.kind == "call" for site in sites):
        for callee in returning:
            returned = enumerate(result.inputs[0].producer for result in callee.results)
            results.update(index for index, source in returned if source in ordering)
    # TensorFlow cannot lower a loop without a variable.
    if is_loop and returning[0].results and not (args or results):
        results.add(0)
    return args, results
