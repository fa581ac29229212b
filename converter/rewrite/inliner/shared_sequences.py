"""Keeps the calls of a seeded function on one random sequence, while a step copies functions."""

from collections.abc import Iterator
from contextlib import contextmanager

from msgspec.structs import replace

from graphdef_ir.converter.analysis.seeds import sharing_a_sequence
from graphdef_ir.converter.errors import InvalidError
from graphdef_ir.converter.findings import quote
from graphdef_ir.converter.ir.calls import ORIGINAL, CallGraph
from graphdef_ir.converter.ir.graph import Function
from graphdef_ir.converter.ir.module import Module
from graphdef_ir.converter.ir.order import leaves_first
from graphdef_ir.converter.serde.from_core import function_record
from graphdef_ir.schemas.values import AttrValue


@contextmanager
def rejoining_copies(module: Module) -> Iterator[None]:
    """After the block, merge the copies of each seeded function into one function again."""
    sharing = sharing_a_sequence(module)
    for function in sharing:
        function.attrs = function.attrs.updated({ORIGINAL: AttrValue(string=function.id)})
    yield
    if sharing:
        _rejoin(module)
        for function in module.functions:
            function.attrs = function.attrs.updated({ORIGINAL: None})


def _rejoin(module: Module) -> None:
    calls = CallGraph(module)

    def callees(function: Function) -> list[Function]:
        return [callee for node in function.nodes for callee in calls.callees(node)]

    kept: dict[str, Function] = {}
    for function in leaves_first(module.functions, callees):
        if ORIGINAL not in function.attrs or not (callers := calls.callers(function)):
            continue
        # Freezing a read leaves these in some copies only, and an arg has nothing to run.
        args = set(function.args)
        function.erase(
            c for c in function.control_results if c.control_inputs and args >= {*c.control_inputs}
        )
        original = function.attrs[ORIGINAL].string or ""
        first = kept.setdefault(original, function)
        if first is function:
            continue
        if replace(function_record(function), id=first.id, name=first.name) != function_record(
            first
        ):
            message = (
                f"The calls of {quote(original)} share a seeded random op, and would need "
                "different functions. Give each call its own seed, or first run the edit "
                "`inline` with `noinline`, after which they draw the same numbers."
            )
            raise InvalidError.of("cannot-freeze", message)
        for call in callers:
            op = first.id if call.op == function.id else call.op
            call.become(op, call.inputs, call.attrs.with_functions({function.id: first.id}))
        module.erase([function])
