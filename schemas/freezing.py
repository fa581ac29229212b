"""The edits that freezing is made of."""

from graphdef_ir.schemas.changes import Alteration, BaseEdit
from graphdef_ir.schemas.values import Tensor


class Inline(BaseEdit, tag="inline", kw_only=True):
    """Puts the bodies of functions in place of their calls."""

    nodes: list[str] = []
    """The ids of the calls. Left out, every call."""
    function: str | None = None
    """The id of a function. Left out, `nodes` are the graph's, and other calls lie anywhere."""
    noinline: bool = False
    """Inline the calls that are marked `_noinline` too. One in `nodes` always is."""


class SetValue(Alteration, tag="set_value", kw_only=True):
    """Gives an input, a constant or a variable a value."""

    node: str
    """The id of a Placeholder, an arg or a constant, or an input's key in a signature.

    A constant in a function is `id@function`. A variable goes by its name or its key.
    """
    text: str | None = None
    """The value as one types it: `false`, `0.5`, `[[1, 2]]`, `fill([8, 3], 0)`, or a string."""
    tensor: Tensor | None = None
    """Instead of `text`: the value as a document holds it."""


class Inference(Alteration, tag="inference", kw_only=True):
    """Makes batch norms use their moving statistics, and removes dropout."""


class RemoveDeadBranches(BaseEdit, tag="remove_dead_branches", kw_only=True):
    """Removes the branches that a constant condition never takes."""
