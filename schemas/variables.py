"""The variables in a checkpoint."""

from graphdef_ir.schemas.base import Record, always_written
from graphdef_ir.schemas.values import DType, Tensor


class Variable(Record, kw_only=True):
    """A tensor in a checkpoint, whole even if it is partitioned, or a frozen model's weight."""

    key: str
    """What the checkpoint stores it under, or the id of the constant."""
    name: str | None = None
    """The variable's own name, where TensorFlow 2 has noted one. Several may share it."""
    dtype: DType
    """The element type."""
    shape: list[int] = always_written(list)
    """The size of each dimension; `[]` is a scalar."""
    bytes: int
    """What it takes in the checkpoint."""
    value: Tensor | None = None
    """Present if the variable was asked for by key or name."""


class Variables(Record, kw_only=True):
    """A model's variables."""

    variables: list[Variable] = always_written(list)
    """In the order of their keys, or in the order in which they were asked for."""
