"""A whole model in memory: its graph, its functions, and what their ops mean."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, TypeVar

from graphdef_ir.converter.ir.attrs import NO_ATTRS, Attrs
from graphdef_ir.converter.ir.graph import Function, Graph
from graphdef_ir.converter.ir.names import NameMaker
from graphdef_ir.converter.ir.node import Value
from graphdef_ir.converter.ir.ops.inference import determined_attrs
from graphdef_ir.converter.ir.ops.ports import Ports, Span
from graphdef_ir.converter.ir.ops.table import OpTable
from graphdef_ir.converter.ir.shapes import producer_version
from graphdef_ir.converter.ir.signatures import Signature
from graphdef_ir.converter.ir.traits import FUNCTION_CALL, Traits, traits_of
from graphdef_ir.converter.ir.values.tensors import Weights
from graphdef_ir.schemas import graph as records
from graphdef_ir.schemas.containers import OPERATION_SIGNATURES
from graphdef_ir.schemas.document import Document
from graphdef_ir.schemas.values import AttrValue

S = TypeVar("S", bound=Hashable)
T = TypeVar("T")
_ANY_VERSION = -2


class Module:
    def __init__(self, shell: Document, weights: Weights | None = None) -> None:
        self.shell = shell
        """The rest of the document: it has no graph and no functions. Anchors hold its edges."""
        self.weights: Weights = {} if weights is None else weights
        self.ops = OpTable(shell)
        self.traits = _TraitTable(self)
        self.graph: Graph | None = None
        self.functions: list[Function] = []
        self.by_id: dict[str, Function] = {}
        """Of several functions with one id, the first."""
        self.ambiguous: set[str] = set()
        self.anchored: set[str] = set()
        """The ids of the functions that the meta graph names."""
        self.version = 0
        """Grows with each change to ops, attrs, edges or members."""
        self._analyses: dict[Callable[[Any], Any], tuple[int, dict[Any, Any]]] = {}
        self._defaults: dict[str, Mapping[str, AttrValue]] = {}
        self._types: dict[str, AttrValue] = {}
        self._names: NameMaker | None = None

    @property
    def graphs(self) -> list[Graph]:
        """The graph, if there is one, and then every function."""
        return [*filter(None, [self.graph]), *self.functions]

    @property
    def signatures(self) -> dict[str, Signature]:
        """The signatures that users call, by name: not those that name an op for the loader."""
        names = [name for name in self.shell.signatures if name not in OPERATION_SIGNATURES]
        return {name: Signature(self.graph, name) for name in names} if self.graph else {}

    @property
    def producer(self) -> int:
        return producer_version(self.shell)

    def ports(self, op: str, attrs: Attrs) -> Ports | None:
        function = self.by_id.get(op)
        return function.ports(attrs) if function else self.ops.ports(op, attrs)

    def defaults(self, op: str) -> Mapping[str, AttrValue]:
        if op not in self._defaults:
            ports = self.ports(op, NO_ATTRS)
            attrs = ports.definition.attrs if ports else ()
            self._defaults[op] = {attr.name: attr.default for attr in attrs if attr.default}
        return self._defaults[op]

    def completed(self, op: str, attrs: Mapping[str, AttrValue], inputs: list[Value]) -> Attrs:
        """Return `attrs`, with those added that the inputs or the value determine."""
        # Not through `self.ports`, whose cache would keep a constant's bytes alive.
        blank = self.ports(op, NO_ATTRS)
        if blank is None or any(value.is_list for value in inputs):
            return Attrs(attrs)
        given = dict(attrs)
        types = [Span("", 1, False, value.dtype) for value in inputs]
        is_blank = given.keys().isdisjoint(blank.read_attrs)
        ports = blank if is_blank else Ports(blank.definition, given)
        added = determined_attrs(ports, given, types, defaults=True)
        for key, value in added.items():
            # Ports are remembered by the identity of these values.
            given[key] = self._types.setdefault(value.type, value) if value.type else value
        return Attrs(sorted(given.items()))

    def add_function(
        self, stem: str, spec: records.Function | None = None, attrs: Attrs = NO_ATTRS
    ) -> Function:
        """An empty function, with `stem` or something near it as its id and name."""
        if self._names is None:
            used = [text for function in self.functions for text in (function.id, function.name)]
            self._names = NameMaker([*used, *self.ops.names(), *self.traits])
        spec = spec or records.Function()
        spec.id = spec.name = self._names.fresh(stem)
        function = Function(self, spec, attrs)
        self.enlist(function)
        return function

    def enlist(self, function: Function) -> None:
        """Makes `function` the last of this module."""
        function.module = self
        self.functions.append(function)
        if self.by_id.setdefault(function.id, function) is not function:
            self.ambiguous.add(function.id)
        if self._names is not None:
            self._names.take(function.id)
        self.version += 1

    def erase(self, functions: Iterable[Function]) -> None:
        """Remove functions, with their gradient entries and aliases. Nothing may call them."""
        gone = {function.id for function in functions}
        self.functions = [function for function in self.functions if function.id not in gone]
        for id in gone:
            del self.by_id[id]
        shell, meta = self.shell, self.shell.meta_graph
        shell.gradients = [entry for entry in shell.gradients if entry.function not in gone]
        if meta is not None:
            meta.function_aliases = [a for a in meta.function_aliases if a.function not in gone]
        self.version += 1

    def rename_functions(self, ids: Mapping[str, str]) -> None:
        """Gives functions new ids, wherever they are named. The module must have no meta graph."""
        for graph in self.graphs:
            for node in graph.members:
                node.op = ids.get(node.op, node.op)
                node.set_attrs(node.attrs.with_functions(ids))
        for function in self.functions:
            old, function.id = function.id, ids.get(function.id, function.id)
            function.name = function.id if function.name == old else function.name
            function.attrs = function.attrs.with_functions(ids)
            for attr in function.spec.func_attrs:
                held = NO_ATTRS.updated({"default": attr.default, "allowed": attr.allowed_values})
                held = held.with_functions(ids)
                attr.default, attr.allowed_values = held.get("default"), held.get("allowed")
        for entry in self.shell.gradients:
            entry.function = ids.get(entry.function, entry.function)
            entry.gradient = ids.get(entry.gradient, entry.gradient)
        for registered in self.shell.registered_gradients:
            registered.gradient = ids.get(registered.gradient, registered.gradient)
        self.by_id = {function.id: function for function in reversed(self.functions)}
        self.version += 1

    def analysis(self, compute: Callable[[S], T], subject: S) -> T:
        """`compute(subject)`, which is remembered until the module changes."""
        version, known = self._analyses.get(compute, (-1, {}))
        if version not in (self.version, _ANY_VERSION):
            known = {}
            self._analyses[compute] = self.version, known
        if subject not in known:
            known[subject] = compute(subject)
        found: T = known[subject]
        return found

    @contextmanager
    def preserving(self, *analyses: Callable[[Any], Any]) -> Iterator[None]:
        """For changes that leave these analyses true, so that they need not run again."""
        valid = [a for a in analyses if self._analyses.get(a, (-1,))[0] == self.version]
        self._analyses |= {a: (_ANY_VERSION, self._analyses[a][1]) for a in valid}
        version = -1
        try:
            yield
            version = self.version
        finally:
            self._analyses |= {a: (version, self._analyses[a][1]) for a in valid}


class _TraitTable(dict[str, Traits]):
    def __init__(self, module: Module) -> None:
        self._module = module

    def __missing__(self, op: str) -> Traits:
        module = self._module
        self[op] = FUNCTION_CALL if op in module.by_id else traits_of(op, module.ops.definition(op))
        return self[op]
