"""Fills in the types that a document leaves out."""

from graphdef_ir.converter.ir.ops.inference import determined_attrs
from graphdef_ir.converter.ir.values import dtypes
from graphdef_ir.converter.serde.index.expansion import Expansion
from graphdef_ir.converter.serde.index.order import callees_first, topological_order
from graphdef_ir.converter.serde.index.symbol_table import SymbolTable
from graphdef_ir.schemas.graph import Node, Result
from graphdef_ir.schemas.hints import NodeHints
from graphdef_ir.schemas.values import Attrs


def fill_in(tables: list[SymbolTable]) -> None:
    """For export: adds what is missing, unless a hint says that the source lacked it too."""
    expansion = Expansion()
    untyped = {
        symbols.place.function: symbols
        for symbols in reversed(tables)
        if symbols.as_function
        and symbols.place.function is not None
        and any(map(_lacks_type, symbols.body.results))
    }
    # Types flow from a function's results to its callers. Only recursion takes a second round.
    calls = {id: dict.fromkeys(node.op for node in w.body.nodes) for id, w in untyped.items()}
    order, recursive = callees_first(calls)
    again = bool(untyped)
    while again:
        _forget_signatures(tables)
        typed = [_fill_in_body(untyped[id], expansion) for id in order]
        again = bool(recursive) and any(typed)
    done = set(untyped.values())
    for symbols in tables:
        if symbols not in done:
            _fill_in_body(symbols, expansion)


def _forget_signatures(tables: list[SymbolTable]) -> None:
    tables[0].ops.forget_functions()
    for symbols in tables:
        symbols.forget_ports()


def note_absent(symbols: SymbolTable) -> None:
    """For import: leaves a hint wherever export would otherwise add something."""
    expansion = Expansion()
    for node in _incomplete_nodes(symbols):
        _count_listed_types(symbols, node, expansion)
        if absent := _determined_attrs(symbols, node):
            node.hints = node.hints or NodeHints()
            node.hints.absent_attrs = sorted(absent)
    for result in symbols.body.results:
        if _determined_type(symbols, result):
            result.hints = result.hints or NodeHints()
            result.hints.absent_attrs = ["T"]


def _fill_in_body(symbols: SymbolTable, expansion: Expansion) -> bool:
    """Returns whether a result got its type."""
    incomplete = {id(node) for node in _incomplete_nodes(symbols)}
    if incomplete:
        # Nodes that shared their attrs go on sharing them, if they read the same types.
        # The ids stay taken, since the op table holds every dict that it has seen.
        completed: dict[tuple[object, ...], Attrs] = {}
        for member in topological_order(symbols).members:
            if id(member) in incomplete and isinstance(member, Node):
                absent = tuple(member.hints.absent_attrs) if member.hints else ()
                given = map(symbols.carried, member.inputs)
                if ":" in "".join(member.inputs):
                    _count_listed_types(symbols, member, expansion)
                key = member.op, id(member.attrs), absent, *given
                if key not in completed:
                    completed[key] = _completed_attrs(symbols, member, absent)
                member.attrs = completed[key]
        symbols.forget_ports()
    typed = False
    for result in symbols.body.results:
        dtype = _determined_type(symbols, result)
        if dtype and not (result.hints and "T" in result.hints.absent_attrs):
            result.type, typed = dtype, True
    return typed


def _count_listed_types(symbols: SymbolTable, node: Node, expansion: Expansion) -> None:
    ports = symbols.ops.ports(node.op, node.attrs)
    if ports and any(arg.type_list_attr in ports.unstated for arg in ports.definition.inputs):
        expansion.add(symbols, node, node.inputs)


def _completed_attrs(symbols: SymbolTable, node: Node, absent: tuple[str, ...]) -> Attrs:
    determined = _determined_attrs(symbols, node)
    added = {name: value for name, value in determined.items() if name not in absent}
    return node.attrs | added if added else node.attrs


def _incomplete_nodes(symbols: SymbolTable) -> list[Node]:
    pairs = zip(symbols.body.nodes, symbols.node_ports, strict=True)
    return [node for node, ports in pairs if ports is not None and ports.unstated]


def _lacks_type(result: Result) -> bool:
    return not (result.type or result.type_attr or result.type_list_attr or "tf.T" in result.attrs)


def _determined_type(symbols: SymbolTable, result: Result) -> str | None:
    if not _lacks_type(result):
        return None
    dtype = symbols.dtype(result.value)
    return dtype and dtypes.base(dtype)


def _determined_attrs(symbols: SymbolTable, node: Node) -> Attrs:
    """Return the attrs that the node lacks, and that its inputs set to other than the default."""
    ports = symbols.ops.ports(node.op, node.attrs)
    if ports is None:
        return {}
    return determined_attrs(ports, node.attrs, [*map(symbols.carried, node.inputs)])
