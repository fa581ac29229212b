"""What a target asks of freezing."""

from typing import NamedTuple


class FreezeRules(NamedTuple):
    max_bytes: int | None
    """The most that the variables may take, if there is a limit."""
    unfuses: bool = True
    """Whether fused ops must become plain ones."""
    inlines_compiled: bool = False
    """Whether to inline the calls that may run differently without XLA."""
    keeps_meta_graph: bool = False
    """Whether the target reads the meta graph's version, whatever kind is written."""
