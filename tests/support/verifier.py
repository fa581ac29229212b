"""The invariants of the core. Every pass that a test runs is followed by `verify`."""

from collections import Counter
from weakref import WeakKeyDictionary

from graphdef_ir.converter.ir.attrs import Attrs
from graphdef_ir.converter.ir.node import NO_PORT
from graphdef_ir.converter.ir.order import dependencies

_LARGE = 1000
_verified_versions = WeakKeyDictionary()


def verify_after_pass(module, function):
    """A large module is verified again only once its version has changed."""
    is_large = sum(len(graph.by_id) for graph in module.graphs) > _LARGE
    if is_large and _verified_versions.get(module) == module.version:
        return
    try:
        verify(module)
    except AssertionError as error:
        raise AssertionError(f"After {getattr(function, '__name__', function)}: {error}") from error
    _verified_versions[module] = module.version


def verify(module):
    for function in module.functions:
        assert module.by_id[function.id] is function or function.id in module.ambiguous
        assert type(function.attrs) is Attrs
    assert module.by_id.keys() == {function.id for function in module.functions}
    for graph in module.graphs:
        assert graph.module is module
        _verify_graph(graph)


def _verify_graph(graph):
    members = graph.members
    listed = [*members, *graph.control_results, *graph.anchors, *graph.missing.values()]
    everything = set(listed)
    assert len(everything) == len(listed), "a node is listed twice"
    assert everything.issuperset(graph.by_id.values())
    assert all(node.id == id for id, node in graph.by_id.items())
    for node in members:
        assert not node.id or graph.by_id.get(node.id) is node or node.id in graph.ambiguous, node
    for anchor in graph.anchors:
        assert len(anchor.predecessors) == 1, anchor.path
    assert +Counter(graph.anchored) == Counter(anchor.predecessors[0] for anchor in graph.anchors)
    for node in listed:
        _verify_node(graph, node, everything)


def _verify_node(graph, node, everything):
    assert node.graph is graph and not node.is_erased, node
    assert type(node.attrs) is Attrs, node
    assert node.traits == graph.module.traits[node.op], node
    for index, value in enumerate(node.inputs):
        assert value.producer in everything, f"{node} reads {value}, which is not in its graph"
        assert (node, index) in value.uses, f"{value} does not know that {node} reads it"
        assert value.producer.values.get(getattr(value, "suffix", value.port)) is value, value
    for value in node.values.values():
        assert value.producer is node, value
        for user, index in value.uses:
            assert user in everything and user.inputs[index] is value, f"{value} has a stale use"
        count = node.output_count
        if value.uses and value.port != NO_PORT and count is not None:
            assert value.port < count, f"{value} is read, and {node} has {count} outputs"
    for other in node.control_inputs:
        assert other in everything and node in other.control_outputs, (node, other)
    for other in node.control_outputs:
        assert other in everything and node in other.control_inputs, (node, other)
    for other in node.colocate_with:
        assert other.survivor is None or other.survivor in everything, (node, other)
    assert all(other.rank <= node.rank for other in dependencies(node)), f"the rank of {node}"
