"""What running a model reports, and how the numbers of two models compare."""

from typing import Literal

from graphdef_ir.schemas.base import Record
from graphdef_ir.schemas.values import Tensor


class Fed(Record, kw_only=True):
    """An input that a model was run on."""

    dtype: str
    """The dtype."""
    shape: list[int]
    """The shape."""
    made_up: bool
    """Whether it was made up from the seed, and not given."""


class Computed(Record, kw_only=True):
    """An output at a glance."""

    dtype: str
    """The dtype."""
    shape: list[int]
    """The shape."""
    min: int | float | None = None
    """The smallest finite element; absent where there is none, or they have no order."""
    max: int | float | None = None
    """The largest finite element."""
    not_finite: int = 0
    """How many elements are NaN or infinite."""
    first: Tensor
    """The first few elements, as a flat tensor."""


class RunReport(Record, kw_only=True):
    """One run of a model."""

    engine: str
    """What ran it, with its version."""
    inputs: dict[str, Fed]
    """The inputs by key."""
    outputs: dict[str, Computed]
    """The outputs by key."""


class Difference(Record, kw_only=True):
    """How far one tensor of two models lies apart."""

    verdict: Literal["same", "different", "random"]
    """`random` if both models give other values on each run, in ranges that meet."""
    message: str
    """The same in words."""
    absolute: float | None = None
    """The largest difference of two finite elements; absent where the types or shapes differ."""
    relative: float | None = None
    """The largest such difference, divided by the larger of its two elements."""
    atol: float | None = None
    """The absolute tolerance that was applied."""
    rtol: float | None = None
    """The relative tolerance that was applied."""


class FirstDifference(Record, kw_only=True):
    """The first tensor that differs although its inputs agree."""

    before: str
    """Its name in the first model."""
    after: str
    """Its name in the second model."""
    op: str
    """The op that gives it in the first model."""
    inputs_agree: bool
    """False if the second model lacks one of its inputs, so that the cause may lie just before."""
    difference: Difference
    """How far it lies apart."""


class Comparison(Record, kw_only=True):
    """The numbers of two models for the same inputs."""

    same: bool
    """Whether no output is different."""
    engines: list[str]
    """What ran the first model, and what ran the second, each with its version."""
    inputs: dict[str, Fed]
    """The inputs by key."""
    outputs: dict[str, Difference]
    """The outputs by key."""
    first_difference: FirstDifference | None = None
    """Where the two part ways, if that was found."""
    notes: list[str] = []
    """What was paired by guess, and what was not compared."""
