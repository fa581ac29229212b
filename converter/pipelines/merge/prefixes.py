"""Puts a prefix before everything in a part that has a name space in common with other parts."""

from graphdef_ir.converter.findings import quote
from graphdef_ir.converter.ir.calls import INTERFACE
from graphdef_ir.converter.ir.graph import Function, Graph
from graphdef_ir.converter.ir.node import Node
from graphdef_ir.converter.ir.ops.resources import identity_attr
from graphdef_ir.converter.ir.traits import ANONYMOUS_NAME
from graphdef_ir.converter.rewrite.rewriter import Rewriter
from graphdef_ir.schemas.values import AttrValue

# Nodes that have one value for any of these share a resource, or are compiled together.
_NAME_SPACES = frozenset(
    (
        *("shared_name", "var_name", "_xla_compile_id", "_XlaScope", "_XlaInternalScope"),
        *("_XlaCluster", "_tpu_replicate", "_replication_info", "_tpu_compilation_status"),
        "_pivot_for_cluster",
    )
)


def add_prefix(rewriter: Rewriter, prefix: str) -> None:
    module = rewriter.module
    channels: dict[str, list[Node]] = {}
    for graph in module.graphs:
        for node in graph.members:
            if node.traits.pure and _NAME_SPACES.isdisjoint(node.attrs):
                continue
            if names := _names_in_attrs(node):
                node.update_attrs({k: AttrValue(string=prefix + name) for k, name in names.items()})
            if "tensor_name" in names:
                channels.setdefault(prefix + names["tensor_name"], []).append(node)
    for name, ends in channels.items():
        if len({node.traits.sends for node in ends}) == 1:
            message = f"The other end of the channel that is now {quote(name)} is not in this part."
            rewriter.note(message)
    for function in module.functions:
        if (interface := function.attrs.get(INTERFACE)) and interface.string:
            prefixed = AttrValue(string=prefix + interface.string)
            function.attrs = function.attrs.updated({INTERFACE: prefixed})
    if module.graph is not None:
        _prefix_members(module.graph, prefix)


def _prefix_members(graph: Graph, prefix: str) -> None:
    # `restore_names` follows an index path that names a result.
    returned = {result.name for result in graph.results}
    for result in graph.results:
        head, *rest = result.spec.index_path or [0]
        if isinstance(head, str) and head.partition(":")[0] in returned:
            result.spec.index_path = [prefix + head, *rest]
    graph.prefix_members(prefix)


def _names_in_attrs(node: Node) -> dict[str, str]:
    """The names of the node's resource, cluster, channel and loop frame."""
    module, in_function = node.graph.module, isinstance(node.graph, Function)
    keys = [key for key in node.attrs if key in _NAME_SPACES]
    # Each call has frames of its own.
    keys += ["frame_name"] if node.traits.enter and not in_function else []
    keys += ["tensor_name"] if node.traits.sends or node.traits.receives else []
    names = {key: node.attrs[key].string for key in keys if key in node.attrs}
    found = {key: name for key, name in names.items() if name and name != ANONYMOUS_NAME}
    if node.op == "VarHandleOp" and not names.get("shared_name"):
        # For this op, the empty name is a name like any other.
        found["shared_name"] = ""
    elif in_function:
        definition = module.ops.definition(node.op) if module.shell.meta_graph else None
        if key := identity_attr(node.op, node.attrs, definition):
            found[key] = node.id
    return found
