"""Removes the colocations that name missing nodes."""

from graphdef_ir.converter.findings import quote
from graphdef_ir.converter.ir.attrs import COLOCATION_PREFIX
from graphdef_ir.converter.ir.interface import Missing
from graphdef_ir.converter.rewrite.rewriter import Rewriter
from graphdef_ir.schemas.edits import RemoveStaleColocations
from graphdef_ir.schemas.values import AttrValue


def remove_stale_colocations(rewriter: Rewriter, _: RemoveStaleColocations) -> None:
    for graph in rewriter.module.graphs:
        for member in graph.members if graph.missing else ():
            stale = [other for other in member.colocations if isinstance(other, Missing)]
            for other in stale:
                rewriter.note(f"Dropped the colocation with the missing {quote(other.id)}.", member)
            member.colocate_with = tuple(n for n in member.colocate_with if n not in stale)
            if stale and (entries := member.attr("_class")):
                gone = {COLOCATION_PREFIX + other.id for other in stale}
                kept = [entry for entry in entries if entry not in gone]
                member.update_attrs({"_class": AttrValue(strings=kept)})
