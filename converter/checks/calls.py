"""Nodes that run a function from an attr, against that function's signature."""

from collections.abc import Iterator

from graphdef_ir.converter.errors import Fault
from graphdef_ir.converter.findings import counted, quote
from graphdef_ir.converter.graph.references import Path, funcs_in
from graphdef_ir.converter.ops.ports import Ports, Types
from graphdef_ir.converter.ops.table import OpTable
from graphdef_ir.converter.values import dtypes
from graphdef_ir.schemas.values import Attrs, FuncValue

# For each op: its func attrs, and which of its inputs is the list that it passes on to them.
_CALLS = {
    "PartitionedCall": (("f",), 0),
    "StatefulPartitionedCall": (("f",), 0),
    "If": (("then_branch", "else_branch"), 1),
    "StatelessIf": (("then_branch", "else_branch"), 1),
    "Case": (("branches",), 1),
    "StatelessCase": (("branches",), 1),
    "While": (("cond", "body"), 0),
    "StatelessWhile": (("cond", "body"), 0),
}


def call_faults(ports: Ports, attrs: Attrs, ops: OpTable) -> Iterator[Fault]:
    op = ports.definition.name
    if op not in _CALLS or op in ops.functions or len(ports.inputs) <= _CALLS[op][1]:
        return
    keys, passed = _CALLS[op]
    for key in keys:
        # A loop's condition returns one tensor of any type.
        results = (None,) if key == "cond" else ports.output_types
        for func, path in funcs_in(attrs[key], ("attrs", key)) if key in attrs else ():
            if not func.function:
                yield Fault("unknown-function", f"The attr {quote(key)} names no function.", *path)
            elif func.function in ops.functions and (
                callee := ops.ports(func.function, func.attrs)
            ):
                args = ports.inputs[passed].types()
                yield from _mismatch(func, "arg", callee.input_types, args, path)
                yield from _mismatch(func, "result", callee.output_types, results, path)


def _mismatch(
    func: FuncValue, noun: str, has: Types | None, wanted: Types | None, path: Path
) -> Iterator[Fault]:
    if has is None or wanted is None or has == wanted:
        return
    name = quote(func.function)
    if len(has) != len(wanted):
        message = f"{name} has {counted(len(has), noun)}, and this node needs {len(wanted)}."
        yield Fault("call-mismatch", message, *path)
        return
    for index, (its, ours) in enumerate(zip(has, wanted, strict=True)):
        if not dtypes.feeds(its, ours):
            message = f"The {noun} {index} of {name} is {its}, and this node's is {ours}."
            yield Fault("call-mismatch", message, *path)
