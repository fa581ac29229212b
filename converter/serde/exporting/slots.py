"""Reports the keys of args and results that the kind of body being written cannot hold."""

from graphdef_ir.converter.findings import Findings
from graphdef_ir.converter.ir.ops.signatures import ARG_FIELDS
from graphdef_ir.converter.serde.index.symbol_table import SymbolTable
from graphdef_ir.schemas.graph import Arg, Result

_GRAPH_ONLY = ("device", "on_device", "control_inputs", "colocate_with", "debug_info")
# By class, and by whether the body is written as a function.
_WITHOUT_SLOT: dict[tuple[type, bool], tuple[str, ...]] = {
    (Arg, True): _GRAPH_ONLY,
    (Result, True): (*_GRAPH_ONLY, "attrs", "index_path"),
    (Arg, False): (*ARG_FIELDS, "resource_arg_unique_id"),
    (Result, False): ARG_FIELDS,
}


def warn_of_missing_slots(symbols: SymbolTable, findings: Findings) -> None:
    holder = "A function" if symbols.as_function else "A graph"
    for cls, key in ((Arg, "args"), (Result, "results")):
        keys = dict(zip(cls.__struct_fields__, cls.__struct_encode_fields__, strict=True))
        for field in _WITHOUT_SLOT[cls, symbols.as_function]:
            for index, member in enumerate(getattr(symbols.body, key)):
                value = getattr(member, field)
                if not value and type(value) is not int:
                    continue
                place = symbols.place.member(key, index, member).at(keys[field])
                cause = f"{holder} has no slot for `{keys[field]}` in its {key}."
                if field == "control_inputs":
                    cure = "Pass the tensor through an Identity that has them."
                    findings.error("no-slot", place, f"{cause} {cure}")
                else:
                    findings.warning("no-slot", place, f"{cause} It is left out.")
