"""Collects diagnostics, and words the parts that many of them share."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Literal, NamedTuple

from graphdef_ir.converter.errors import Fault, InvalidError, Near
from graphdef_ir.schemas.diagnostics import Diagnostic
from graphdef_ir.schemas.graph import Member, Result

MAX_LISTED = 100
_MAX_QUOTED = 200


def quote(text: object) -> str:
    """A user's text for a message: escaped, and too short to echo weights."""
    return repr(shorten(text)) if isinstance(text, str) else shorten(str(text))


def quote_some(names: Sequence[str], most: int) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(quote, names[:most])) + more


def shorten(text: str) -> str:
    return text if len(text) <= _MAX_QUOTED else f"{text[:_MAX_QUOTED]}…"


def suggest(word: str, known: Iterable[str], limit: int = 1) -> str:
    """A sentence that offers the nearest of `known`, with a space before it, or nothing."""
    from rapidfuzz import fuzz, process  # Slow to load, and only a mistake needs it.

    matches = process.extract(
        word[:_MAX_QUOTED],
        list(known),
        scorer=fuzz.ratio,
        processor=str.lower,
        limit=limit,
        score_cutoff=60,
    )
    return f" Did you mean {' or '.join(quote(m[0]) for m in matches)}?" if matches else ""


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


class Place(NamedTuple):
    """Where something lies. `unreachable` marks a function that nothing calls."""

    pointer: str = ""
    function: str | None = None
    node: str | None = None
    unreachable: bool = False

    def at(self, *path: str | int) -> "Place":
        steps = "".join(f"/{str(step).replace('~', '~0').replace('/', '~1')}" for step in path)
        return Place(self.pointer + steps, self.function, self.node, self.unreachable)

    def member(self, key: str, index: int, member: Member) -> "Place":
        """The place of `member`, which is item `index` of this body's list `key`."""
        label = member.id or (member.name if isinstance(member, Result) else None)
        return Place(f"{self.pointer}/{key}/{index}", self.function, label, self.unreachable)


class Findings:
    """Keeps the first errors and warnings, and counts all of them.

    Near matches are sought only for the first `MAX_LISTED`, so that many faults in a large graph
    stay cheap.
    """

    def __init__(self, matches: int = 1, listed: int = MAX_LISTED) -> None:
        self._listed = listed
        self._matches = matches
        self._counts = {"error": 0, "warning": 0}
        self._kept: list[Diagnostic] = []
        self.unwritable = False

    @property
    def errors(self) -> int:
        return self._counts["error"]

    @property
    def warnings(self) -> int:
        return self._counts["warning"]

    @property
    def diagnostics(self) -> list[Diagnostic]:
        return sorted(self._kept, key=lambda diagnostic: diagnostic.severity)

    def error(self, code: str, place: Place, message: str, near: Near = None) -> None:
        """Something that TensorFlow would refuse or miscompute, if it ever ran it."""
        self._add("warning" if place.unreachable else "error", code, place, message, near)

    def warning(self, code: str, place: Place, message: str, near: Near = None) -> None:
        self._add("warning", code, place, message, near)

    def fatal(self, place: Place, fault: Fault) -> None:
        """Something that cannot be written, even by force."""
        self.unwritable = True
        self._add("error", fault.code, place.at(*fault.path), fault.message, fault.near)

    @contextmanager
    def catching(self, place: Place) -> Iterator[None]:
        """Notes a `Fault` raised inside as fatal, and goes on after the block."""
        try:
            yield
        except Fault as fault:
            self.fatal(place, fault)

    def refusal(self) -> InvalidError:
        return InvalidError(self.diagnostics, self.errors, self.warnings)

    def _add(
        self,
        severity: Literal["error", "warning"],
        code: str,
        place: Place,
        message: str,
        near: Near,
    ) -> None:
        self._counts[severity] += 1
        if self._counts[severity] > self._listed:
            return
        if self._counts[severity] > MAX_LISTED:
            near = None
        self._kept.append(
            Diagnostic(
                severity=severity,
                code=code,
                function=place.function,
                node=place.node,
                pointer=place.pointer,
                message=message + (suggest(*near, self._matches) if near and self._matches else ""),
            )
        )
