"""Decides which requests for a name cannot be granted, and what each gets instead."""

import functools
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence, Set
from typing import NamedTuple, TypeVar

import msgspec

from graphdef_ir.converter.findings import Place
from graphdef_ir.converter.ir.attrs import Role
from graphdef_ir.converter.ir.names import NameMaker
from graphdef_ir.converter.ir.traits import PLACEHOLDER_OPS
from graphdef_ir.converter.serde.index.references import (
    Reference,
    body_references,
    function_references,
    outside_references,
)
from graphdef_ir.converter.serde.index.symbol_table import SymbolTable
from graphdef_ir.converter.serde.naming.legal import all_legal, legal_name
from graphdef_ir.schemas.diagnostics import Rename
from graphdef_ir.schemas.document import Document
from graphdef_ir.schemas.graph import ControlResult, Function, Member, Node, Result

Named = Function | ControlResult | Member
T = TypeVar("T", bound=Named)


class Change(NamedTuple):
    symbols: SymbolTable
    item: Named
    requested: str
    name: str
    reason: str

    @property
    def place(self) -> Place:
        if isinstance(self.item, Function):
            return self.symbols.place
        if isinstance(self.item, ControlResult):
            return self.symbols.place.at("control_results")
        return self.symbols.place_of(self.item)

    def reported(self) -> Rename:
        function = None if isinstance(self.item, Function) else self.symbols.place.function
        id = getattr(self.item, "id", "") or self.requested
        return Rename(function=function, id=id, from_=self.requested, to=self.name)


def plan_names(
    document: Document, tables: list[SymbolTable], preferred: Set[str] = frozenset()
) -> list[Change]:
    """Return the renames that make every name legal and unique.

    `preferred` holds the ids of top-level nodes that stand in for results.
    """
    planner = _Planner(document)
    planner.functions(tables)
    for symbols in tables:
        planner.body(symbols, preferred)
    return planner.changes


class _Planner:
    def __init__(self, document: Document) -> None:
        self._document = document
        self.changes: list[Change] = []

    @functools.cached_property
    def _outside(self) -> dict[int, list[Reference]]:
        by_body: dict[int, list[Reference]] = defaultdict(list)
        for reference in outside_references(self._document):
            by_body[id(reference.body)].append(reference)
        return by_body

    def functions(self, tables: list[SymbolTable]) -> None:
        by_body = {id(symbols.body): symbols for symbols in tables}
        functions, repeats = without_repeats(
            [w.body for w in tables if isinstance(w.body, Function)]
        )
        names = [function.name for function in functions]
        if len(set(names)) == len(names) and not any(tables[0].ops.is_op(name) for name in names):
            return
        ops = tables[0].ops
        used = {reference.id for reference in function_references(self._document)}
        used |= {node.op for symbols in tables for node in symbols.body.nodes}
        functions.sort(key=lambda function: function.name == function.id)
        reserved = {name for name in ops.names() if ops.is_op(name)}
        for first, name, reason, holder in _grant(
            functions, str, reserved, used - ops.functions.keys()
        ):
            if holder is not None:
                reason = f"{reason} (it is also at {by_body[id(holder)].place.pointer})"
            for function in [first, *repeats[id(first)]]:
                self.changes.append(
                    Change(by_body[id(function)], function, first.name, name, reason)
                )

    def body(self, symbols: SymbolTable, preferred: Set[str]) -> None:
        body = symbols.body
        members: list[Member] = [*body.args, *body.nodes]
        reserved: set[str] = set()
        if isinstance(body, Function):
            # Results and control results each have a name space of their own.
            given = self._note(symbols, _grant(body.results, _legal_output_name, set(), set()))
            self._note(symbols, _grant(body.control_results, str, set(), set()))
            reserved = {f"{given.get(id(result), result.name)}_RetVal" for result in body.results}
            preferred = set()
        else:
            members += body.results
        names = [member.name for member in members]
        distinct = set(names)
        if len(distinct) == len(names) and all_legal(names) and distinct.isdisjoint(reserved):
            return
        outside = self._outside[id(body)]
        used = {reference.id for reference in [*body_references(body, symbols.place), *outside]}
        signed = {reference.id for reference in outside if reference.use is Role.SIGNATURE}
        outputs = signed
        if not (signed or body.results or isinstance(body, Function)):
            outputs = {node.id for node in body.nodes} - used
        yielding = _giving_way(body.nodes, preferred, outputs)
        members.sort(key=lambda one: (id(one) in yielding, _rank(one, preferred, signed)))
        # An id that something has is replaced by its name, so only the others are in the way.
        self._note(symbols, _grant(members, legal_name, reserved, used - symbols.members.keys()))

    def _note(
        self, symbols: SymbolTable, given: list[tuple[T, str, str, T | None]]
    ) -> dict[int, str]:
        for item, name, reason, holder in given:
            if isinstance(holder, Member):
                reason = f"{reason} (it is also at {symbols.place_of(holder).pointer})"
            self.changes.append(Change(symbols, item, item.name, name, reason))
        return {id(item): name for item, name, *_ in given}


def without_repeats(functions: list[Function]) -> tuple[list[Function], dict[int, list[Function]]]:
    """The functions but for identical repeats, and those by the identity of the first."""
    counts = Counter(function.name for function in functions)
    firsts: dict[object, Function] = {}
    repeats: dict[int, list[Function]] = defaultdict(list)
    for function in functions:
        key = id(function) if counts[function.name] == 1 else _content(function)
        if firsts.setdefault(key, function) is not function:
            repeats[id(firsts[key])].append(function)
    return list(firsts.values()), repeats


def _content(function: Function) -> bytes:
    return msgspec.json.encode(function, order="sorted")


def _legal_output_name(name: str) -> str:
    return legal_name(f"{name or 'output'}_RetVal").removesuffix("RetVal")[:-1]


def _rank(member: Member, preferred: Set[str], signed: Set[str]) -> int:
    if isinstance(member, Result) or member.id in preferred:
        return 0
    if not isinstance(member, Node):
        return 1
    if member.op in PLACEHOLDER_OPS:
        return 2
    if member.id in signed:
        return 3
    return 4 if member.name != member.id else 5


def _giving_way(nodes: list[Node], preferred: Set[str], outputs: Set[str]) -> set[int]:
    """Return the identities of renamed nodes that ask for an untouched input's or output's name."""
    taken = {
        node.name
        for node in nodes
        if node.name == node.id and (node.op in PLACEHOLDER_OPS or node.id in outputs)
    }
    return {
        id(node)
        for node in nodes
        if node.name != node.id and node.id not in preferred and node.name in taken
    }


def _grant(
    ranked: Sequence[T], make_legal: Callable[[str], str], reserved: Set[str], avoided: Set[str]
) -> list[tuple[T, str, str, T | None]]:
    """Each name goes to the first that requests it.

    Returns the others, each with its name, the reason, and what holds the name that it requested.
    """
    granted: dict[str, T | None] = dict.fromkeys(reserved)
    refused = []
    for item in ranked:
        legal = make_legal(item.name)
        if legal == item.name and legal not in granted:
            granted[legal] = item
        else:
            refused.append((item, legal))
    maker = NameMaker(granted.keys() | avoided)
    # Names that were made legal go first, so that no suffix takes one of them.
    names = {id(item): maker.fresh(legal) for item, legal in refused if maker.is_free(legal)}
    return [
        (
            item,
            names.get(id(item)) or maker.fresh(legal),
            _reason(item.name, legal, reserved),
            granted.get(item.name),
        )
        for item, legal in refused
    ]


def _reason(requested: str, legal: str, reserved: Set[str]) -> str:
    if legal != requested:
        return "illegal"
    return "reserved" if requested in reserved else "repeated"
