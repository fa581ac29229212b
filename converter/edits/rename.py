"""The edit `rename`."""

from graphdef_ir.converter.edits.draft import Draft
from graphdef_ir.converter.errors import Fault, faults_under
from graphdef_ir.converter.findings import quote
from graphdef_ir.converter.graph.edges import without_zero
from graphdef_ir.converter.graph.wiring import Wiring, members_of
from graphdef_ir.schemas.edits import SetName
from graphdef_ir.schemas.graph import Function, Member


def rename(draft: Draft, edit: SetName) -> None:
    if not edit.to:
        raise Fault("invalid-edit", "The new name is empty.", "to")
    wiring, item = _find(draft, edit)
    old, item.name = item.name, edit.to
    node = None if isinstance(item, Function) else item.id or item.name
    draft.note(f"Renamed {quote(old)} to {quote(edit.to)}.", wiring, node)


def _find(draft: Draft, edit: SetName) -> tuple[Wiring, Member | Function]:
    wanted = without_zero(edit.from_)
    functions = [w for w in draft.wirings if w.place.function == wanted and edit.function is None]
    if functions and (draft.document.graph is None or wanted not in draft.wirings[0].members):
        wiring = draft.body(wanted)
        assert isinstance(wiring.body, Function)
        return wiring, wiring.body
    wiring = draft.body(edit.function)
    # Export gives a name to a result first, so that is what users know by it.
    named: list[Member] = [result for result in wiring.body.results if result.name == wanted]
    if not named and wanted not in wiring.members:
        named = [member for member in members_of(wiring.body) if member.name == wanted]
    if len(named) > 1:
        message = f"Several have the name {quote(wanted)}. Give the one that you mean an `id`."
        raise Fault("ambiguous-reference", message, "from")
    with faults_under("from"):
        return wiring, named[0] if named else draft.member(wiring, wanted)
