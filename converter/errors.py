"""The exceptions that callers see, and the one that codecs raise to their callers."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Self

from graphdef_ir.schemas.diagnostics import Diagnostic

# A word, and the words that it may have been meant as.
Near = tuple[str, Iterable[str]] | None


class GraphDefError(Exception):
    """A refusal. `diagnostics` holds the first causes; `errors` and `warnings` are totals."""

    def __init__(
        self,
        diagnostics: Sequence[Diagnostic],
        errors: int | None = None,
        warnings: int = 0,
    ) -> None:
        self.diagnostics = list(diagnostics)
        self.errors = len(self.diagnostics) if errors is None else errors
        self.warnings = warnings
        # With these as its args, the exception survives pickling.
        super().__init__(self.diagnostics, self.errors, warnings)

    @classmethod
    def of(cls, code: str, message: str, **place: Any) -> Self:
        """A refusal with one cause. `place` takes the other fields of a diagnostic."""
        return cls([Diagnostic(severity="error", code=code, message=message, **place)])

    def __str__(self) -> str:
        first = self.diagnostics[0]
        where = f"{first.pointer}: " if first.pointer else ""
        more = f" (and {self.errors - 1} more)" if self.errors > 1 else ""
        return f"{where}{first.message}{more}"


class UnreadableError(GraphDefError):
    """The input is not a model or a document at all. HTTP 400."""


class TooLargeError(GraphDefError):
    """The input or the result is past a limit. HTTP 413."""


class InvalidError(GraphDefError):
    """The input can be read, but is wrong. HTTP 422."""


class OutputError(OSError):
    """The result cannot go where it was asked to. The message starts in lower case."""


class Fault(Exception):
    """One wrong thing, at `path` below a place that only the caller knows."""

    def __init__(self, code: str, message: str, *path: str | int, near: Near = None) -> None:
        super().__init__(message)
        self.code = code
        self.message = message
        self.path = path
        self.near = near

    def under(self, *path: str | int) -> "Fault":
        return Fault(self.code, self.message, *path, *self.path, near=self.near)


@contextmanager
def faults_under(*path: str | int) -> Iterator[None]:
    """Puts `path` before that of a `Fault` raised inside."""
    try:
        yield
    except Fault as fault:
        raise fault.under(*path) from None
