"""The rule of each op. Every module in `rules` adds its own."""

import functools
import importlib
import pkgutil
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from graphdef_ir.converter.analysis.shapes import rules
from graphdef_ir.converter.analysis.shapes.context import RuleContext
from graphdef_ir.converter.analysis.shapes.dims import Dims
from graphdef_ir.converter.analysis.shapes.types import Type

Output = Type | Dims | None
Outputs = Output | Sequence[Output]
"""A list has one for each output, and any that it lacks are unknown. Else all have the same.

Each size that is None becomes a new symbol.
"""
Rule = Callable[[RuleContext], Outputs]
Evaluator = Callable[[RuleContext], Any]
"""Gives the elements of a small output as numpy holds objects, a list for several, or None."""
R = TypeVar("R", bound=Rule)

_RULES: dict[str, Rule] = {}
_STOCK: dict[str, Rule] = {}
EVALUATORS: dict[str, Evaluator] = {}
REPEATED: set[str] = set()
"""The ops that were registered twice, by mistake."""


def rule(*ops: str) -> Callable[[R], R]:
    """Makes a function the rule of these ops. One text may name several, with spaces between."""
    return functools.partial(_register, _RULES, ops)


def stock_rule(*ops: str) -> Callable[[R], R]:
    """Like `rule`, but it gives way to a rule that is written for the op."""
    return functools.partial(_register, _STOCK, ops)


def evaluator(*ops: str) -> Callable[[R], R]:
    """Register a function that works out the elements of these ops' outputs.

    It is asked after the rule, if an input has known elements and the output is small.
    """
    return functools.partial(_register, EVALUATORS, ops)


@functools.cache
def all_rules() -> Mapping[str, Rule]:
    for module in pkgutil.iter_modules(rules.__path__):
        importlib.import_module(f"{rules.__name__}.{module.name}")
    return _STOCK | _RULES


def _register(table: dict[str, Rule], ops: tuple[str, ...], function: R) -> R:
    for op in " ".join(ops).split():
        if op in table:
            REPEATED.add(op)
        table[op] = function
    return function
