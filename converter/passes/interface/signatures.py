"""The edits `add_output`, `remove_output` and `keep_signatures`."""

from collections.abc import Iterable, Iterator
from itertools import islice

from graphdef_ir.converter.analysis.contexts import Contexts
from graphdef_ir.converter.errors import Fault, faults_under
from graphdef_ir.converter.findings import counted, quote, quote_some
from graphdef_ir.converter.ir.calls import CallGraph, call_site
from graphdef_ir.converter.ir.graph import Function, Graph
from graphdef_ir.converter.ir.interface import Anchor
from graphdef_ir.converter.ir.node import Node, Value
from graphdef_ir.converter.ir.order import reachable
from graphdef_ir.converter.ir.signatures import Signature
from graphdef_ir.converter.passes.interface.keys import entries, entries_called
from graphdef_ir.converter.passes.interface.sign import (
    default_among,
    ensure_signature,
    record_types,
)
from graphdef_ir.converter.passes.interface.unlift import name_for
from graphdef_ir.converter.rewrite.dead_code import removing_orphans
from graphdef_ir.converter.rewrite.lookup import read_edge
from graphdef_ir.converter.rewrite.rewriter import Rewriter
from graphdef_ir.schemas.signatures import AddOutput, KeepSignatures, RemoveOutput

_MAX_PATHS, _MAX_LISTED = 1000, 5


def add_output(rewriter: Rewriter, edit: AddOutput) -> None:
    graph = _signed_graph(rewriter)
    with faults_under("key"):
        signature, key = _place_of_new_key(graph, edit.key)
    with faults_under("edge"), removing_orphans(rewriter):
        value = read_edge(graph, edit.edge)
        _require_fetchable(value)
        if value.producer.graph is not graph:
            value = _returned(value, _calls_to(value.producer, signature, edit.edge), key)
    if value.producer.name != key or value.port:
        value = graph.add("Identity", [value], id=name_for(key)).output()
    signature.add("outputs", key, value)
    record_types(signature)
    message = f"The signature {quote(signature.name)} now gives {quote(edit.edge)} as {quote(key)}."
    rewriter.note(message)


def remove_output(rewriter: Rewriter, edit: RemoveOutput) -> None:
    graph = _signed_graph(rewriter)
    module, signatures = graph.module, graph.module.signatures
    if not (found := entries_called(module, edit.key, ("outputs",))):
        keys = [entry.key for entry in entries(module, ("outputs",))]
        message = f"No signature has the output {quote(edit.key)}."
        raise Fault("unknown-node", message, "key", near=(edit.key, keys))
    for name, side, key, _ in found:
        if len(signatures[name].record.outputs) == 1:
            message = f"{quote(key)} is the only output of {quote(name)}. Add another one first."
            raise Fault("invalid-edit", message, "key")
        ends = _ends(a for a in graph.anchors if a.lies_under("signatures", name, side, key))
        signatures[name].remove(side, key)
        rewriter.note(f"The signature {quote(name)} no longer gives {quote(key)}.")
        _erase_behind(rewriter, ends)


def keep_signatures(rewriter: Rewriter, edit: KeepSignatures) -> None:
    graph, signatures = rewriter.graph(), rewriter.module.signatures
    require_signatures([*signatures], edit.names)
    dropped = [name for name in signatures if name not in edit.names]
    anchors = [a for a in graph.anchors if a.entry and a.entry.signature in dropped]
    ends = _ends(anchors)
    graph.erase(anchors)
    for name in dropped:
        del graph.module.shell.signatures[name]
        rewriter.note(f"Removed the signature {quote(name)}.")
    _erase_behind(rewriter, ends)


def require_signatures(known: list[str], names: list[str]) -> None:
    if not names:
        raise Fault("invalid-edit", "Name at least one signature.", "names")
    for name in (name for name in names if name not in known):
        message = f"No signature {quote(name)}. The model has {quote_some(known, 8) or 'none'}."
        raise Fault("unknown-signature", message, "names", near=(name, known))


def _signed_graph(rewriter: Rewriter) -> Graph:
    graph = rewriter.graph()
    if not rewriter.module.signatures:
        if graph.args or graph.results:
            message = "This graph has args or results, and no signature. Use `extract` instead."
            raise Fault("invalid-edit", message)
        ensure_signature(rewriter.module)
    return graph


def _place_of_new_key(graph: Graph, text: str) -> tuple[Signature, str]:
    """Read `KEY`, which is for the default signature, or `SIGNATURE/outputs/KEY`."""
    signatures = graph.module.signatures
    name, is_path, key = text.partition("/outputs/")
    if not is_path:
        name, key = default_among(signatures) or "", text
    if name not in signatures:
        paths = quote_some([f"{one}/outputs/{key}" for one in signatures], _MAX_LISTED)
        raise Fault("unknown-signature", f"Say which signature is to give it: write {paths}.")
    if not key or key in signatures[name].record.outputs:
        message = f"The outputs of {quote(name)} have the key {quote(key)} already."
        raise Fault("invalid-edit", message if key else "The key is empty.")
    return signatures[name], key


def _require_fetchable(value: Value) -> None:
    node, edge = value.producer, quote(value.edge)
    if value.is_list or value.dtype in ("resource", "variant"):
        message = f"{edge} is a handle or a list, and no tensor. Name a node that reads it."
        raise Fault("invalid-edit", message)
    context = node.graph.module.analysis(Contexts, node.graph).of_value(value)
    if context.frame or context.depth:
        raise _not_run_once(edge)


def _not_run_once(name: str) -> Fault:
    return Fault(
        "invalid-edit",
        f"{name} lies in a loop or a branch, which may run it often or never. "
        "Name a tensor before or after that.",
    )


def _calls_to(node: Node, signature: Signature, edge: str) -> list[Node]:
    """Return the one chain of calls by which the signature runs `node`, outermost first."""
    graph = signature.graph
    calls = graph.module.analysis(CallGraph, graph.module)
    running = reachable((v.producer for v in signature.outputs.values()), lambda n: n.predecessors)
    bodies = calls.run_by(running)

    def chains() -> Iterator[list[Node]]:
        pending = [[node]]
        while pending:
            if isinstance(body := (chain := pending.pop())[0].graph, Function):
                callers = (c for c in calls.callers(body) if c in running or c.graph in bodies)
                pending += [[call, *chain] for call in callers if call not in chain]
            else:
                yield chain

    found = {"/".join(step.id for step in chain): chain for chain in islice(chains(), _MAX_PATHS)}
    name = edge.partition(":")[0]
    paths = [name] if name in found else [path for path in found if f"/{name}/" in f"/{path}/"]
    if len(paths := sorted(paths or found)) > 1:
        message = f"It is computed by several calls. Name one of {quote_some(paths, _MAX_LISTED)}."
        raise Fault("ambiguous-reference", message)
    if not paths:
        raise Fault("invalid-edit", f"{quote(signature.name)} does not run {quote(edge)}.")
    chain = found[paths[0]][:-1]
    for call in chain:
        site, is_enclosed = call_site(call), call in Contexts(call.graph).enclosed
        if site is None or site.kind != "call" or is_enclosed:
            raise _not_run_once(quote(edge))
    return chain


def _returned(value: Value, chain: list[Node], key: str) -> Value:
    """Return `value` through the calls. Each gets its own copy of a function that others use."""
    body = chain[0].graph
    calls, sites = CallGraph(body.module), []
    for call in chain:
        site = call_site(body.by_id[call.id])
        assert site is not None
        sites.append(calls.make_private(site))
        body = sites[-1].callees[0]
    value = body.by_id[value.producer.id].output(value.port)
    for site in reversed(sites):
        # `tf.saved_model.load` tells results apart by their tensors, so each needs its own.
        own = site.callees[0].add("Identity", [value], id=name_for(key))
        value = site.add_output([own.output()], "added_output")
    return value


def _ends(anchors: Iterable[Anchor]) -> list[Node]:
    return [node for anchor in anchors for node in anchor.predecessors]


def _erase_behind(rewriter: Rewriter, ends: list[Node]) -> None:
    """Erase the nodes that only these former inputs and outputs needed."""
    graph = rewriter.graph()
    theirs = reachable(ends, lambda node: node.predecessors)
    others = [n for n in graph.members if n not in theirs or n.id in graph.ambiguous]
    kept = reachable([*others, *graph.anchors], lambda node: node.predecessors)
    if gone := [node for node in graph.nodes if node not in kept]:
        with removing_orphans(rewriter):
            graph.erase(gone)
            rewriter.note(f"Removed {counted(len(gone), 'node')} that nothing else needs.")
