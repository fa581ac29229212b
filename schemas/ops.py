"""Op definitions."""

from graphdef_ir.schemas.base import Int32, Record, always_written
from graphdef_ir.schemas.values import AttrValue, DType, Int64


class AttrDef(Record, kw_only=True):
    """An attr that an op or a generic function takes."""

    name: str
    """The attr's name."""
    type: str
    """Its kind, as TensorFlow spells it: `int`, `type`, `list(shape)` and so on."""
    default: AttrValue | None = None
    """The value of an attr that is left out."""
    description: str = ""
    """What the attr is for."""
    minimum: Int64 | None = None
    """The least value of an integer, or the least length of a list."""
    allowed_values: AttrValue | None = None
    """A list of the values that the attr may take."""


class ArgDef(Record, kw_only=True):
    """An input or output of an op."""

    name: str
    """The name, as in the edge `node:name:0`."""
    type: DType | None = None
    """A fixed dtype."""
    type_attr: str = ""
    """The attr that gives the dtype."""
    number_attr: str = ""
    """The attr that gives the length of a list of one dtype."""
    type_list_attr: str = ""
    """The attr that gives the dtypes of a list."""
    is_ref: bool = False
    """Whether the tensor is a mutable reference."""


class Deprecation(Record, kw_only=True):
    """When an op was removed."""

    version: Int32 = always_written(int)
    """The first producer version that refuses the op."""
    explanation: str = ""
    """What to use instead."""


class OpDef(Record, kw_only=True):
    """The definition of an op."""

    name: str
    """The op's name."""
    inputs: list[ArgDef] = always_written(list)
    """The inputs, in order."""
    outputs: list[ArgDef] = always_written(list)
    """The outputs, in order."""
    attrs: list[AttrDef] = always_written(list)
    """The attrs."""
    is_stateful: bool = False
    """Whether the op has state or side effects."""
    deprecation: Deprecation | None = None
    """Set if the op was removed."""
