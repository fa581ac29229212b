"""What the converter has to say: diagnostics, renames, reports and refusals."""

from typing import Literal

from msgspec import field

from graphdef_ir.schemas.base import Record, bounded


class Diagnostic(Record, kw_only=True):
    """One fault, or one thing worth knowing."""

    severity: Literal["error", "warning"]
    """An error is something that TensorFlow would refuse or miscompute."""
    code: str
    """A stable name for the kind of fault, such as `unknown-input`."""
    function: str | None = None
    """The id of the function that it lies in; absent for the top-level graph."""
    node: str | None = None
    """The id of the node or arg, or the name of the result."""
    pointer: str | None = None
    """A JSON Pointer to the place in the document or request."""
    line: int | None = None
    """The line, from 1, in text that could not be read."""
    column: int | None = None
    """The column, from 1, in text that could not be read."""
    message: str
    """The cause, with a suggestion where there is one."""


class Rename(Record, kw_only=True):
    """A name that export changed."""

    function: str | None = None
    """The id of the function that holds it; absent in the top-level graph and for a function."""
    id: str
    """The id of what was renamed; for a result without one, the requested name."""
    from_: str = field(name="from")
    """The requested name."""
    to: str
    """The name given."""

    def __post_init__(self) -> None:
        self.function = self.function and bounded(self.function)


class Quantized(Record, kw_only=True, omit_defaults=False):
    """What `float16` and `int8` did to the float32 constants."""

    rounded: int = 0
    """The number of tensors that are stored in fewer bits."""
    kept: int = 0
    """The number of small or sensitive tensors, which stay as they are."""
    bytes_before: int = 0
    """What all of them take as float32."""
    bytes_after: int = 0
    """What they take now, with their scales."""
    largest_error: float = 0.0
    """The most by which one element has changed."""
    node: str | None = None
    """The constant that holds that element."""


class Report(Record, kw_only=True):
    """What export would find and do."""

    ok: bool
    """Whether export would write the model."""
    errors: int
    """The number of errors."""
    warnings: int
    """The number of warnings."""
    diagnostics: list[Diagnostic]
    """The first errors, then the first warnings: 100 of each, or `max_diagnostics`."""
    renames: list[Rename]
    """Every name that would change."""
    quantized: Quantized | None = None
    """Present with `float16` or `int8`."""


class Problem(Record, kw_only=True):
    """A refusal, as RFC 9457 defines it."""

    type: str
    """Always `about:blank`: the diagnostics' codes say what kind of problem it is."""
    title: str
    """The phrase of the HTTP status."""
    status: int
    """The HTTP status."""
    detail: str
    """The first cause, and how many more there are."""
    errors: int
    """The number of errors."""
    warnings: int
    """The number of warnings."""
    diagnostics: list[Diagnostic]
    """The first 100 errors, then the first 100 warnings."""
