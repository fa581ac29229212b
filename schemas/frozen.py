"""What freezing reports."""

from graphdef_ir.schemas.base import Record
from graphdef_ir.schemas.changes import Change
from graphdef_ir.schemas.diagnostics import Diagnostic, Quantized
from graphdef_ir.schemas.document import Document
from graphdef_ir.schemas.running import Comparison


class Taken(Record, kw_only=True):
    """What freezing chose and read. A path is as it was given, or lies within the archive."""

    version: str | None = None
    """The numbered folder that was chosen among a model's versions."""
    tags: list[str] | None = None
    """The tags of the meta graph, if the model has one."""
    signature: str | None = None
    """The key of the signature that was kept."""
    checkpoint: str | None = None
    """The prefix of the checkpoint that the variables were read from."""
    assets: list[str] = []
    """The path of each file that was embedded."""


class FreezeReport(Record, kw_only=True):
    """How to run a frozen graph, and what was done to make it."""

    document: Document | None = None
    """The frozen graph, if it was asked for."""
    inputs: dict[str, str]
    """The name of the tensor to feed, such as `x:0`, by its key."""
    outputs: dict[str, str]
    """The name of the tensor to fetch, by its key."""
    taken: Taken
    """What was chosen and read."""
    changes: list[Change]
    """What was done."""
    diagnostics: list[Diagnostic] | None = None
    """The warnings, if there are any."""
    verified: Comparison | None = None
    """With `verify`, how the result agrees with its source."""
    quantized: Quantized | None = None
    """Present with `float16` or `int8`."""
