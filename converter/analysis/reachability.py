"""Which functions a model needs."""

from collections import defaultdict
from collections.abc import Iterator

from graphdef_ir.converter.ir.attrs import funcs_in
from graphdef_ir.converter.ir.calls import INTERFACE, CallGraph
from graphdef_ir.converter.ir.graph import Function, Graph
from graphdef_ir.converter.ir.module import Module
from graphdef_ir.converter.ir.names import names_in
from graphdef_ir.converter.ir.order import reachable
from graphdef_ir.schemas.values import Attrs


def unreachable_functions(module: Module) -> list[Function]:
    """Return the functions that neither the graph, nor the meta graph, nor a gradient needs."""
    if not module.functions or module.graph is None:
        return []
    calls, shell = module.analysis(CallGraph, module), module.shell

    def named_in(graph: Graph) -> list[str]:
        return [*(id for _, id in calls.mentions(graph)), *opaque_names(graph)]

    needs: dict[str, list[str]] = defaultdict(list)
    firsts: dict[str | None, str] = {}
    for function in module.functions:
        needs[function.id] += named_in(function)
        if interface := function.attrs.get(INTERFACE):
            first = firsts.setdefault(interface.string, function.id)
            needs[first].append(function.id)
            needs[function.id].append(first)
    for entry in shell.gradients:
        needs[entry.function].append(entry.gradient)
    roots = [*named_in(module.graph), *module.anchored]
    needed = reachable(roots + [e.gradient for e in shell.registered_gradients], needs.__getitem__)
    return [function for function in module.functions if function.id not in needed]


def opaque_names(graph: Graph) -> set[str]:
    """What may be a function's name in the attrs that are kept as bytes."""
    holders: list[Attrs] = [member.attrs for member in graph.members]
    holders += [graph.attrs] if isinstance(graph, Function) else []
    distinct = {id(attrs): attrs for attrs in holders}.values()
    return {name for attrs in distinct for data in _protos_in(attrs) for name in names_in(data)}


def _protos_in(attrs: Attrs) -> Iterator[bytes]:
    for value in attrs.values():
        if value.proto is not None:
            yield value.proto
        for func, _ in funcs_in(value, ()):
            yield from _protos_in(func.attrs)
