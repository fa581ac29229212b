"""Replaces the handles of variables with their values, and their reads with plain ops."""

from typing import NamedTuple

from graphdef_ir.converter.analysis.contexts import Contexts
from graphdef_ir.converter.findings import quote
from graphdef_ir.converter.ir.calls import CallSite, call_site
from graphdef_ir.converter.ir.graph import Function
from graphdef_ir.converter.ir.interface import Arg, Result
from graphdef_ir.converter.ir.node import Node, Value
from graphdef_ir.converter.ir.order import topological_order
from graphdef_ir.converter.ir.shapes import INPUT_SHAPES, OUTPUT_SHAPES, SCALAR_PLACEHOLDERS
from graphdef_ir.converter.ir.tensor import tensor_of
from graphdef_ir.converter.ir.values import dtypes
from graphdef_ir.converter.pipelines.freeze.handles import Flows, refusal
from graphdef_ir.converter.rewrite.builder import Builder
from graphdef_ir.converter.rewrite.control_edges import pivot
from graphdef_ir.converter.rewrite.forwarding import forward
from graphdef_ir.schemas.values import AttrValue, Shape

# The op that does with a tensor what each of these does with a variable.
READS = {
    "ReadVariableOp": "Identity",
    "_ReadVariablesOp": "IdentityN",
    "ResourceGather": "GatherV2",
    "ResourceGatherNd": "GatherNd",
    "VariableShape": "Shape",
    "VarIsInitializedOp": "Const",
    "IsVariableInitialized": "Const",
    "DisableCopyOnRead": "NoOp",
}
_HANDLE_ATTRS = dict.fromkeys((OUTPUT_SHAPES, "_handle_dtypes", "_handle_shapes"))


class _Type(NamedTuple):
    dtype: str
    shape: Shape


def declared_dtype(handle: Node) -> str:
    return dtypes.base(str(handle.attr("dtype")))


def declared_shape(handle: Node) -> Shape:
    shape = handle.attrs["shape"].shape if "shape" in handle.attrs else None
    # For the oldest op, as for an old Placeholder, a scalar's shape means any shape.
    is_old = handle.op == "Variable" or handle.graph.module.producer < SCALAR_PLACEHOLDERS
    return "unknown" if shape is None or (is_old and shape == []) else shape


class Retyping:
    """Gives each value that carried a handle its variable's type. `apply` it after freezing."""

    def __init__(self, flows: Flows, handles: list[Node]) -> None:
        self._flows = flows
        self._types: dict[Value, _Type] = {}
        self._reads: set[Node] = set()
        for handle in handles:
            own = _Type(declared_dtype(handle), declared_shape(handle))
            for value in flows.values(handle) - {handle.output()}:
                other = self._types.setdefault(value, own)
                if other.dtype != own.dtype:
                    raise _mixed(value.producer)
                self._types[value] = own if own == other else own._replace(shape="unknown")
            self._reads.update(use.node for use in flows.uses(handle) if use.node.op in READS)

    def apply(self) -> None:
        sites = self._flows.sites
        # A loop may carry thousands of variables, so each node is changed once for all its ports.
        by_node: dict[Node, dict[int, _Type]] = {}
        for value, held in self._types.items():
            by_node.setdefault(value.producer, {})[value.port] = held
        for node, ports in by_node.items():
            if isinstance(node, Arg):
                _retype_member(node, ports[0])
            elif node in sites:
                _retype_outputs(sites[node], ports)
            else:
                _retype_node(node, ports)
        for site in sites.values():
            _update_site(site)
        for node in sites | by_node:
            is_mixed = (
                node.traits.merge and len({dtypes.base(v.dtype or "") for v in node.inputs}) > 1
            )
            if is_mixed or (node in sites and call_site(node) is None):
                raise _mixed(node)
        for graph in dict.fromkeys(node.graph for node in self._reads):
            enclosed = Contexts(graph).enclosed
            for node in filter(self._reads.__contains__, topological_order(graph).members):
                _rewrite_read(node, is_enclosed=node in enclosed)


def _mixed(node: Node) -> Exception:
    message = f"{quote(node.label)} may be a variable or a resource of another type."
    return refusal(node, message)


def _retype_member(member: Arg | Result, held: _Type) -> None:
    member.spec.type, member.spec.handle_data, member.spec.full_type = held.dtype, None, None
    member.full_type = None
    member.update_attrs(_HANDLE_ATTRS)
    if isinstance(member, Arg):
        member.spec.resource_arg_unique_id = None
    function = member.graph
    assert isinstance(function, Function)
    function.forget_ports()
    # It holds the scalar shape of each handle.
    function.attrs = function.attrs.updated({INPUT_SHAPES: None})


def _retype_outputs(site: CallSite, ports: dict[int, _Type]) -> None:
    for callee in site.returning:
        for port, held in ports.items():
            _retype_member(callee.results[port], held)
    for key in ("output_shapes", OUTPUT_SHAPES):
        if old := site.node.attr(key):
            shapes = [ports[i].shape if i in ports else shape for i, shape in enumerate(old)]
            site.node.update_attrs({key: AttrValue(shapes=shapes)})


def _update_site(site: CallSite) -> None:
    site.update_types(range(len(site.returning[0].results)))
    site.node.update_attrs({"_read_only_resource_inputs": None})


def _retype_node(node: Node, ports: dict[int, _Type]) -> None:
    types = AttrValue(type=next(iter(ports.values())).dtype)
    if node.op == "IdentityN":
        types = AttrValue(
            types=[ports[i].dtype if i in ports else t for i, t in enumerate(node.attr("T"))]
        )
    node.become(
        node.op.removeprefix("Ref"), node.inputs, node.attrs.updated({**_HANDLE_ATTRS, "T": types})
    )


def _rewrite_read(node: Node, *, is_enclosed: bool) -> None:
    op, inputs = READS[node.op], list(node.inputs)
    attrs = {k: v for k, v in node.attrs.items() if k in (OUTPUT_SHAPES, "out_type", "batch_dims")}
    # A constant lies in a v1 branch or loop only if it waits for something there.
    is_bare = op in ("Const", "NoOp", "GatherV2")
    pivots = [pivot(value, node) for value in inputs] if is_enclosed and is_bare else []
    if op == "GatherV2":
        axis = node.attr("batch_dims") or 0
        inputs.append(Builder(node, after=pivots[-1:]).const(axis, "int32", name="axis"))
    elif is_bare:
        inputs = []
        node.add_control_inputs(pivots)
        attrs = {"value": AttrValue(tensor=tensor_of(True))} if op == "Const" else {}
    node.become(op, inputs, attrs)
    if op == "Identity" and not node.control_inputs:
        forward(node, inputs)
