"""The edits of a model's signatures."""

from graphdef_ir.schemas.changes import Alteration


class AddOutput(Alteration, tag="add_output", kw_only=True):
    """Makes a tensor an output, also from inside calls. Other callers see no change."""

    key: str
    """Its key in the default signature, or `SIGNATURE/outputs/KEY`."""
    edge: str
    """The tensor."""


class RemoveOutput(Alteration, tag="remove_output", kw_only=True):
    """Removes an output, with the nodes of the graph that only it needs."""

    key: str
    """Its key in every signature that has it, or `SIGNATURE/outputs/KEY`."""


class KeepSignatures(Alteration, tag="keep_signatures", kw_only=True):
    """Removes the other signatures. The variables and the rest of the meta graph stay."""

    names: list[str]
    """The signatures to keep."""
