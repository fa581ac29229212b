"""Names the steps of long work, for a caller that shows them. Nothing is printed here."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_RUNNING: ContextVar[list[str]] = ContextVar("running steps")


@contextmanager
def step(name: str) -> Iterator[None]:
    """Mark a block or a function as a step, with a name such as "simplifying"."""
    running = _RUNNING.get([])
    running.append(name)
    try:
        yield
    finally:
        running.pop()


@contextmanager
def watching_steps() -> Iterator[list[str]]:
    """Yield a list that holds the running steps at any time, the outermost first."""
    token = _RUNNING.set(running := list[str]())
    try:
        yield running
    finally:
        _RUNNING.reset(token)
