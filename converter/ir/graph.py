"""Graphs, and functions, which are graphs with a signature."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from graphdef_ir.converter.ir.attrs import NO_ATTRS, Attrs
from graphdef_ir.converter.ir.interface import Anchor, Arg, ControlResult, Missing, Result
from graphdef_ir.converter.ir.names import NameMaker
from graphdef_ir.converter.ir.node import Node, OpaqueValue, Value
from graphdef_ir.converter.ir.ops.ports import Ports, function_definition
from graphdef_ir.converter.ir.shapes import INPUT_SHAPES
from graphdef_ir.converter.ir.tensor import tensor_of
from graphdef_ir.converter.ir.values import dtypes
from graphdef_ir.schemas import graph as records
from graphdef_ir.schemas.values import AttrValue, Tensor

if TYPE_CHECKING:
    from graphdef_ir.converter.ir.module import Module


class Graph:
    """Read its fields freely. Add and remove members only through its methods."""

    def __init__(self, module: Module, name: str = "main") -> None:
        self.module = module
        self.name = name
        self.args: list[Arg] = []
        self.results: list[Result] = []
        self.control_results: list[ControlResult] = []
        self.anchors: list[Anchor] = []
        self.anchored: dict[Node, int] = {}
        """How many anchors each node has."""
        self.by_id: dict[str, Node] = {}
        """Of several members with one id, the first."""
        self.ambiguous: set[str] = set()
        self.missing: dict[str, Missing] = {}
        self.is_ranked = False
        # Inserting and erasing cost nothing: the list catches up when it is next asked for.
        self._nodes: list[Node] = []
        self._inserted_before: dict[Node, list[Node]] = {}
        self._has_erased = False
        self._names: NameMaker | None = None

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name}>"

    @property
    def nodes(self) -> list[Node]:
        """The operations, in order. A new list, so the graph may change while it is walked."""
        if self._inserted_before:
            pending, self._nodes = self._nodes[::-1], []
            while pending:
                if earlier := self._inserted_before.pop(pending[-1], None):
                    pending += reversed(earlier)
                else:
                    self._nodes.append(pending.pop())
        if self._has_erased:
            self._nodes, self._has_erased = [n for n in self._nodes if not n.is_erased], False
        return self._nodes.copy()

    @property
    def members(self) -> list[Node]:
        return [*self.args, *self.nodes, *self.results]

    def fresh_id(self, stem: str) -> str:
        """Return an id that no member of this graph has, or has had, as its id or name."""
        if self._names is None:
            renamed = [member.name for member in self.members if member.name != member.id]
            self._names = NameMaker([*self.by_id, *self.missing, *renamed])
        return self._names.fresh(stem.replace(":", "_"))

    def set_id(self, node: Node, id: str) -> None:
        """Give a member a new id, which must be free. A name that was the old id follows."""
        assert id not in self.by_id
        self._unlist(node)
        node.id, node.name = id, id if node.name == node.id else node.name
        self.enlist(node)
        self.module.version += 1

    def set_name(self, node: Node, name: str) -> None:
        """Set the name that a member asks for at export. Its id stays."""
        node.name = name
        if self._names is not None:
            self._names.take(name)

    def add(
        self,
        op: str,
        inputs: Iterable[Value] = (),
        attrs: Mapping[str, AttrValue] = NO_ATTRS,
        *,
        id: str | None = None,
        before: Node | None = None,
    ) -> Node:
        """A new node with its types filled in, and `id` or one near it. By default it goes last."""
        node = Node(self, op, self.fresh_id(id or op))
        node.become(op, inputs, attrs)
        self.insert([node], before)
        return node

    def add_constant(
        self, value: Any, dtype: str | None = None, *, id: str = "Const", before: Node | None = None
    ) -> Node:
        """Of a `Tensor`, or of what numpy makes an array of."""
        tensor = value if isinstance(value, Tensor) else tensor_of(value, dtype)
        return self.add("Const", (), {"value": AttrValue(tensor=tensor)}, id=id, before=before)

    def insert(self, nodes: Iterable[Node], before: Node | None = None) -> None:
        """Insert nodes that no graph lists. Before an arg is first, before a result last."""
        nodes = list(nodes)
        if isinstance(before, Arg):
            self._nodes[:0] = nodes
        elif type(before) is Node and not before.is_erased:
            self._inserted_before.setdefault(before, []).extend(nodes)
        else:
            self._nodes += nodes
        by_id = {node.id: node for node in nodes}
        is_plain = len(by_id) == len(nodes) and self.by_id.keys().isdisjoint(by_id.keys())
        if is_plain and self._names is None:
            self.by_id |= by_id
        else:
            for node in nodes:
                self.enlist(node)
        self.module.version += 1

    def enlist(self, node: Node) -> None:
        """Makes a member known by its id."""
        if self.by_id.setdefault(node.id, node) is not node:
            self.ambiguous.add(node.id)
        if self._names is not None:
            self._names.take(node.id)

    def reorder(self, nodes: list[Node]) -> None:
        """Set the order of the nodes. All of them must be given."""
        assert len(nodes) == len(self.nodes)
        self._nodes = list(nodes)
        self.module.version += 1

    def erase(self, nodes: Iterable[Node]) -> None:
        """Nothing that stays may read them or be anchored at them. Their control edges go."""
        gone = dict.fromkeys(nodes)
        for node in gone:
            node.set_inputs(())
            node.remove_control_inputs(node.control_inputs)
        for node in gone:
            assert not (node.is_read or node.is_anchored), f"{node} is still in use"
            for waiting in list(node.control_outputs):
                waiting.remove_control_inputs([node])
            self._unlist(node)
            node.is_erased = self._has_erased = True
        if any(type(node) is not Node for node in gone):
            self.set_signature(
                [arg for arg in self.args if arg not in gone],
                [result for result in self.results if result not in gone],
            )
            self.control_results = [c for c in self.control_results if c not in gone]
            self.anchors = [anchor for anchor in self.anchors if anchor not in gone]

    def replace(self, replacements: Mapping[Node, Node], *, with_ids: bool = False) -> None:
        """Erases each key. What read it, waited for it or lay with it now has its replacement."""
        for old, new in replacements.items():
            for value in old.values.values():
                if isinstance(value, OpaqueValue):
                    heir = new.opaque_output(value.suffix, value.dtype, is_list=value.is_list)
                    value.replace_all_uses_with(heir)
                elif value.uses:
                    value.replace_all_uses_with(new.output(value.port))
            for waiting in list(old.control_outputs):
                waiting.remove_control_inputs([old])
                waiting.add_control_inputs([new])
            old.replacement = new
        self.erase(replacements)
        for old, new in replacements.items() if with_ids else ():
            self.set_id(new, old.id)
            new.name = old.name

    def prefix_members(self, prefix: str) -> None:
        """Puts `prefix` before every id and name."""
        for member in (*self.members, *self.missing.values()):
            name = prefix + member.name
            member.id = name if member.id == member.name else member.id and prefix + member.id
            member.name = name
        self.by_id = {member.id: member for member in self.by_id.values()}
        self.missing = {member.id: member for member in self.missing.values()}
        self.ambiguous = {prefix + id for id in self.ambiguous}
        self._names = None
        self.module.version += 1

    def absorb(self, other: Graph) -> None:
        """Moves the members of `other`, which has no anchors, behind those of this graph."""
        nodes = other.nodes
        for member in (*other.args, *nodes, *other.results, *other.missing.values()):
            member.graph = self
        for member in (*other.args, *(result for result in other.results if result.id)):
            self.enlist(member)
        self.insert(nodes)
        self.args += other.args
        self.results += other.results
        self.missing |= other.missing

    def clone(
        self,
        nodes: Iterable[Node],
        values: dict[Value, Value],
        *,
        prefix: str = "",
        before: Node | None = None,
    ) -> dict[Node, Node]:
        """Copies nodes, of any graph, into this one, and returns the copy of each.

        A copy reads `values[v]` in place of v, and `values` gains the outputs of the copies. A
        control input or a colocation that is not copied stays only if it lies in this graph.
        """
        copies = {node: Node(self, node.op, self.fresh_id(prefix + node.id)) for node in nodes}
        for node, new in copies.items():
            new.name = new.id if node.name == node.id else prefix + node.name
        self.insert(copies.values(), before)
        self.wire_copies(copies, values)
        return copies

    def wire_copies(self, copies: Mapping[Node, Node], values: dict[Value, Value]) -> None:
        """Gives each blank copy the attrs and the edges of its original."""

        def here(nodes: Iterable[Node | None]) -> list[Node]:
            mapped = (copies.get(node, node) for node in nodes if node is not None)
            return [node for node in mapped if node.graph is self]

        for node, new in copies.items():
            for key, value in node.values.items():
                if isinstance(value, OpaqueValue):
                    new.opaque_output(value.suffix, value.dtype, is_list=value.is_list)
                values.setdefault(value, new.values.get(key) or new.output(value.port))
        for node, new in copies.items():
            new.copy_fields(node)
            new.set_attrs(node.attrs)
            new.implied = node.implied
            new.set_inputs(values.get(value, value) for value in node.inputs)
            new.add_control_inputs(here(node.control_inputs))
            new.colocate_with = tuple(here(other.survivor for other in node.colocate_with))
            if node.mentions:
                named = {name: other.survivor or other for name, other in node.mentions.items()}
                new.mentions = {name: copies.get(other, other) for name, other in named.items()}

    def add_anchor(self, node: Node) -> Anchor:
        """Make passes keep a node as it is, until the anchor is erased. No document holds it."""
        self.anchors.append(anchor := Anchor(self, ("outputs",)))
        anchor.add_control_inputs([node])
        return anchor

    def add_arg(self, id: str, dtype: str | None) -> Arg:
        """A new last arg. To change a function together with its callers, use a `CallSite`."""
        arg = Arg(self, records.Arg(id=self.fresh_id(id), type=dtype and dtypes.base(dtype)))
        self.enlist(arg)
        self.set_signature([*self.args, arg], self.results)
        return arg

    def add_result(self, value: Value, name: str) -> Result:
        result = Result(
            self, records.Result(name=name, type=value.dtype and dtypes.base(value.dtype))
        )
        result.set_inputs([value])
        self.set_signature(self.args, [*self.results, result])
        return result

    def set_signature(self, args: list[Arg], results: list[Result]) -> None:
        """Puts the args and results in this order. To remove one, `erase` it."""
        self.args, self.results = args, results
        self.module.version += 1

    def _unlist(self, node: Node) -> None:
        if self.by_id.get(node.id) is node:
            del self.by_id[node.id]


class Function(Graph):
    """Its attrs have no `tf.` prefix here. `spec` holds its other keys, but for the members."""

    def __init__(self, module: Module, spec: records.Function, attrs: Attrs = NO_ATTRS) -> None:
        super().__init__(module, spec.name)
        self.id = spec.id
        self.spec = spec
        self.attrs = attrs
        self._ports: dict[int, tuple[Ports, Attrs]] = {}

    @property
    def is_generic(self) -> bool:
        return bool(self.spec.func_attrs)

    def ports(self, attrs: Attrs) -> Ports:
        """Return the ports of a node that calls this function by op, with these attrs."""
        key = id(attrs) if self.is_generic else 0
        if key not in self._ports:
            args = [arg.spec for arg in self.args]
            results = [replace(result.spec, name=result.name) for result in self.results]
            signature = replace(self.spec, id=self.id, args=args, results=results)
            self._ports[key] = Ports(function_definition(signature), attrs), attrs
        return self._ports[key][0]

    def forget_ports(self) -> None:
        """Call this after changing the name or the type of an arg or a result."""
        self._ports = {}

    def set_signature(self, args: list[Arg], results: list[Result]) -> None:
        shapes = self.attrs[INPUT_SHAPES].shapes if INPUT_SHAPES in self.attrs else None
        if shapes and args != self.args:
            known = dict(zip(self.args, shapes, strict=False))
            moved = AttrValue(shapes=[known.get(arg, "unknown") for arg in args])
            self.attrs = self.attrs.updated({INPUT_SHAPES: moved})
        self.forget_ports()
        super().set_signature(args, results)

    def add_control_result(self, node: Node) -> None:
        names = NameMaker(other.name for other in self.control_results)
        control = ControlResult(self, names.fresh(node.id))
        control.add_control_inputs([node])
        self.control_results.append(control)

    def copy(self) -> Function:
        """A new function of the module that does the same. Its members have the same ids."""
        new = self.module.add_function(self.name, copy.copy(self.spec), self.attrs)
        args = [Arg(new, copy.copy(arg.spec)) for arg in self.args]
        results = [Result(new, copy.copy(result.spec)) for result in self.results]
        nodes = [Node(new, node.op, node.id) for node in self.nodes]
        new.args, new.results = args, results
        new.control_results = [ControlResult(new, c.name) for c in self.control_results]
        new.missing = {id: Missing(new, id) for id in self.missing}
        copies = dict(
            zip(
                [*self.members, *self.control_results, *self.missing.values()],
                [*args, *nodes, *results, *new.control_results, *new.missing.values()],
                strict=True,
            )
        )
        for member, twin in copies.items():
            twin.id, twin.name = member.id, member.name
        for arg in args:
            new.enlist(arg)
        new.insert(nodes)
        new.wire_copies(copies, {})
        return new
