"""Runs a pass. Every pass goes through here, so that tests can verify the module after each."""

from collections.abc import Callable
from typing import ParamSpec, TypeVar

from graphdef_ir.converter.ir.module import Module

P = ParamSpec("P")
T = TypeVar("T")

OBSERVERS: list[Callable[[Module, Callable[..., object]], None]] = []
"""Each is called with the module and the pass, after every pass that succeeds."""


def run_pass(module: Module, function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
    """Call `function`, which changes `module`, and return its result."""
    result = function(*args, **kwargs)
    for observe in OBSERVERS:
        observe(module, function)
    return result
