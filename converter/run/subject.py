"""A model that is ready to run, whatever its format and its engine."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from graphdef_ir.converter.ir.values.elements import Array
from graphdef_ir.schemas.values import Shape

Arrays = dict[str, Array]


class Input(NamedTuple):
    name: str
    """The name of its tensor, which may differ from its key."""
    dtype: str
    shape: Shape
    is_optional: bool = False
    """It has a default, and is fed only if the user gives a value."""


@dataclass
class Domain:
    """The values that an input can take without making the model fail."""

    bound: int | None = None
    """It holds ids below this."""
    keys: Sequence[object] = ()
    """It is looked up in a table with these keys."""
    is_positive: bool = False
    needs_feed: bool = False
    """It has a structure that random elements lack, as an encoded image does."""


class Step(NamedTuple):
    """How one tensor is computed."""

    op: str
    inputs: list[str]


class Trace(NamedTuple):
    """One run, with the tensors inside the model."""

    steps: dict[str, Step]
    """By the name of the tensor, each after its inputs."""
    outputs: dict[str, str]
    """The name of each output's tensor, by its key."""
    values: Arrays
    """Those of the tensors that can be fetched."""


class Subject(ABC):
    inputs: dict[str, Input]
    outputs: list[str]
    is_random: bool
    """Whether it has a random op, though perhaps in a branch that never runs."""
    is_converted = False
    """Whether this package froze, simplified and converted it in order to run it."""
    engine = ""
    """The engine's name and version, known once it has run."""

    @abstractmethod
    def run(self, feeds: Arrays) -> Arrays:
        """Return the outputs by key. Every run must feed the same keys and scalar bools."""

    @abstractmethod
    def trace(self, feeds: Arrays) -> Trace:
        """Run the model, and keep its inner tensors."""

    @abstractmethod
    def count_flaws(self, shapes: Mapping[str, Shape]) -> int:
        """Count the nodes that would fail or give an empty tensor, for inputs of these shapes."""

    @abstractmethod
    def known_sizes(self) -> list[int]:
        """Return the fixed sizes of its tensors, those near the inputs first."""

    @abstractmethod
    def domain(self, key: str) -> Domain:
        """Find out from the ops that read an input which values it can take."""
