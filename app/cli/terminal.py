"""What the command prints, and how it ends."""

import contextlib
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import typer

import graphdef_ir
from graphdef_ir.app.cli import summary
from graphdef_ir.app.cli.progress import showing_progress
from graphdef_ir.converter.api import printable, printable_json
from graphdef_ir.converter.output import streams

if TYPE_CHECKING:
    from graphdef_ir import Change, Diagnostic, Quantized, Rename

FOUND, TROUBLE = 1, 2
# One long name must not push every other row's text aside.
_MAX_PADDED = 100
# A change's message is a sentence, so it needs more of the line.
_MAX_PADDED_PLACE = 40
# Options that messages give as cures. Other words in backticks may be keys of a document.
_CURE = re.compile(
    r"(?<!edit )`(drop_writes|extract|feed|force|inference|replace_uses|set_shape|set_value|trust)`"
    r"(?! edit)"
)
_STYLE = re.compile(r"\x1b\[\d+m")


class Trouble(Exception):
    """The command cannot do what it was asked, for a reason that is its own."""


@contextlib.contextmanager
def working(task: str, *, invalid: int = FOUND, source: str = "") -> Iterator[None]:
    """As `reporting`, and shows `task` on a terminal meanwhile."""
    with reporting(invalid=invalid, source=source), showing_progress(task):
        yield


@contextlib.contextmanager
def reporting(*, invalid: int = FOUND, source: str = "") -> Iterator[None]:
    """Ends the command on a refusal. `invalid` is the status for input that is only wrong."""
    try:
        yield
    except graphdef_ir.GraphDefError as error:
        if source:
            say(f"{source}:")
        print_diagnostics(error.diagnostics, error.errors + error.warnings, err=True)
        if not error.errors:
            say("error: --fail-on-warnings refuses a graph with warnings")
        is_invalid = isinstance(error, graphdef_ir.InvalidError)
        raise typer.Exit(invalid if is_invalid else TROUBLE) from None
    except BrokenPipeError:
        # The reader has had enough, as `head` does, and wants no message.
        raise typer.Exit(TROUBLE) from None
    except OSError as error:
        say(f"error: {error.filename}: {error.strerror}" if error.filename else f"error: {error}")
        raise typer.Exit(TROUBLE) from None
    except Trouble as error:
        say(f"error: {error}")
        raise typer.Exit(TROUBLE) from None


def echo(text: str, *, err: bool = False) -> None:
    stream = sys.stderr if err else sys.stdout
    text = text if streams.is_terminal(stream) else _STYLE.sub("", text)
    data = f"{text}\n".encode(stream.encoding if stream else "utf-8", "backslashreplace")
    # A full disk must not end the command with the status that means "different".
    with contextlib.suppress(OSError) if err else reporting():
        streams.send(data, err=err)


def say(text: str) -> None:
    echo(printable(text), err=True)


def flag(option: str) -> str:
    return f"--{option.replace('_', '-')}"


def print_table(
    rows: Iterable[Sequence[object]],
    *,
    title: str = "",
    err: bool = False,
    max_padded: int = _MAX_PADDED,
) -> None:
    """Nothing for no rows. A row of one cell spans all columns.

    Rich's tables take minutes for as many rows as a diff can have.
    """
    cells = [[printable(str(cell)) for cell in row] for row in rows]
    if not cells:
        return
    columns = zip(*(row for row in cells if len(row) > 1), strict=True)
    widths = [max((n for n in map(len, c) if n <= max_padded), default=0) for c in columns]
    lines = [_aligned(row, widths) if len(row) > 1 else row[0] for row in cells]
    if title:
        lines = ["", typer.style(printable(title), bold=True), *(f"  {line}" for line in lines)]
    echo("\n".join(lines), err=err)


def _aligned(row: list[str], widths: list[int]) -> str:
    pairs = zip(row, widths, strict=True)
    return "  ".join(cell.ljust(width) for cell, width in pairs if cell or width).rstrip()


def print_diagnostics(diagnostics: "list[Diagnostic]", total: int, *, err: bool) -> None:
    for found in diagnostics:
        colour = "red" if found.severity == "error" else "yellow"
        head = typer.style(f"{found.severity}[{found.code}]", fg=colour)
        message = _CURE.sub(lambda cure: flag(cure[1]), found.message)
        echo(f"{head} {printable(message)}", err=err)
        if place := "  ".join(filter(None, [where(found.function, found.node), found.pointer])):
            echo(f"  at {printable(place)}", err=err)
    if total > len(diagnostics):
        echo(f"… and {total - len(diagnostics):,} more", err=err)


def print_findings(found: Any, renames: "list[Rename]", *, err: bool = True) -> None:
    """Print what an export or a check has found and renamed."""
    print_diagnostics(found.diagnostics, found.errors + found.warnings, err=err)
    rows = (("renamed", where(r.function, r.id), f"{r.from_} -> {r.to}") for r in renames)
    print_table(rows, err=err)


def print_quantized(done: "Quantized | None") -> None:
    if done is not None:
        from rich.filesize import decimal

        sizes = f"{decimal(done.bytes_before)} to {decimal(done.bytes_after)}"
        count = f"{done.rounded:,} of {done.rounded + done.kept:,}"
        error = f" The largest error is {done.largest_error:.2g}, in {done.node}." * bool(done.node)
        echo(f"Rounded {count} float tensors, from {sizes}.{error}", err=True)


def print_changes(changes: "list[Change]", *, verbose: bool, err: bool = False) -> None:
    groups = [[change] for change in changes] if verbose else summary.grouped(changes)
    print_table(map(_row, groups), err=err, max_padded=_MAX_PADDED_PLACE)
    if len(groups) < len(changes):
        echo(f"--verbose lists all {len(changes):,} changes.", err=err)


def _row(group: "list[Change]") -> tuple[str, ...]:
    first = group[0]
    place = where(first.function, first.node)
    if len(group) == 1:
        return (place, first.message) if place else (first.message,)
    if any(change.message != first.message for change in group):
        return f"{len(group):,} changes", f"Such as {place or 'this'}: {first.message}"
    noun = "nodes" if first.node else "functions" if first.function else "changes"
    return f"{len(group):,} {noun}", first.message


def print_json(value: object) -> None:
    import msgspec

    print_json_text(msgspec.json.format(msgspec.json.encode(value)))


def print_json_text(data: bytes) -> None:
    """JSON is UTF-8, whatever the locale."""
    with reporting():
        streams.send(printable_json(data.rstrip()) + b"\n")


def where(function: str | None, node: str | None) -> str:
    return " ".join(filter(None, [function and f"{function}()", node]))
