"""Answers and refusals as plain data, so that workers can make them without importing FastAPI."""

import errno
import os
import traceback
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import msgspec

from graphdef_ir.converter.api import GraphDefError, TooLargeError, UnreadableError
from graphdef_ir.schemas.diagnostics import Diagnostic, Problem

JSON = "application/json"
PROBLEM = "application/problem+json"

# RFC 9110's phrases. Those in `http.HTTPStatus` differ between Python versions.
_TITLES = {
    400: "Bad Request",
    404: "Not Found",
    405: "Method Not Allowed",
    408: "Request Timeout",
    413: "Content Too Large",
    415: "Unsupported Media Type",
    422: "Unprocessable Content",
    500: "Internal Server Error",
    503: "Service Unavailable",
}


@dataclass(frozen=True)
class Answer:
    body: bytes
    media_type: str = JSON
    status: int = 200
    headers: Mapping[str, str] = field(default_factory=dict)
    bug: str | None = None
    """For the log: where an unexpected exception came from."""
    pieces: Iterable[bytes] = ()
    """A job's large body, in place of `body`, where joining it would copy the weights."""
    subject: object = None
    """What the body was made of. Freeing a large document takes time, so that is put off."""


class Refusal(GraphDefError):
    """A refusal that is the service's own, and not the library's."""

    def __init__(
        self, status: int, code: str, message: str, headers: Mapping[str, str] | None = None
    ) -> None:
        super().__init__([Diagnostic(severity="error", code=code, message=message)])
        self.status = status
        self.headers = headers or {}


def json_line(value: object) -> bytes:
    return msgspec.json.encode(value) + b"\n"


def unavailable(code: str, message: str) -> Refusal:
    return Refusal(503, code, message, {"Retry-After": "1"})


def storage_refusal(error: OSError) -> Refusal:
    """For a temporary file that cannot be made, written or read."""
    if error.errno == errno.EFBIG:
        message = "The body or its answer is past the server's limit on a file's size (ulimit -f)."
        return Refusal(413, "file-size-limit", message)
    return unusable_storage(error)


def unusable_storage(error: OSError) -> Refusal:
    cause = os.strerror(error.errno) if error.errno else "Unknown error"
    return unavailable("no-space", f"The folder for temporary files (TMPDIR) is unusable: {cause}.")


def answer_to(error: Exception) -> Answer:
    """The problem+json for any exception."""
    match error:
        case Refusal():
            return Answer(_problem(error.status, error), PROBLEM, error.status, error.headers)
        case GraphDefError():
            status = _status(error)
            return Answer(_problem(status, error), PROBLEM, status)
        case MemoryError():
            return answer_to(Refusal(413, "out-of-memory", "The machine ran out of memory."))
        case OSError(errno=errno.ENOSPC | errno.EDQUOT | errno.EFBIG):
            return answer_to(storage_refusal(error))
    cause = GraphDefError.of("internal-error", "This is a bug in graphdef-ir; its log says where.")
    # The exception's own message may quote the body, so it stays out of the log.
    frames = "".join(traceback.format_tb(error.__traceback__))
    return Answer(_problem(500, cause), PROBLEM, 500, bug=f"{frames}{type(error).__name__}")


def _status(error: GraphDefError) -> int:
    if isinstance(error, UnreadableError):
        return 400
    return 413 if isinstance(error, TooLargeError) else 422


def _problem(status: int, error: GraphDefError) -> bytes:
    problem = Problem(
        type="about:blank",
        title=_TITLES.get(status, "Error"),
        status=status,
        detail=str(error),
        errors=error.errors,
        warnings=error.warnings,
        diagnostics=error.diagnostics,
    )
    return json_line(problem)
