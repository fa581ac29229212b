"""What `inspect` says of a model."""

from graphdef_ir.schemas.base import Record, always_written
from graphdef_ir.schemas.containers import Signature, TensorInfo
from graphdef_ir.schemas.document import Versions
from graphdef_ir.schemas.options import Encoding, Kind
from graphdef_ir.schemas.values import DType, Shape


class ModelInput(Record, kw_only=True):
    """A Placeholder, an arg, or an output of an iterator or a queue."""

    value: str
    """The edge that reads it. For a Placeholder or an arg, that is its id."""
    op: str
    """The node's op; `_Arg` for an arg."""
    dtype: DType | None = None
    """The dtype, where the model tells it."""
    shape: Shape
    """The shape, with -1 for any size, or `unknown` for any rank."""
    optional: bool
    """Whether it need not be fed: it has a default, or an iterator or a queue can give it."""


class LikelyOutput(Record, kw_only=True):
    """A tensor that callers probably fetch."""

    value: str
    """The edge."""
    op: str
    """The op that computes it; `_Arg` for an arg."""
    dtype: DType | None = None
    """The dtype, where the model tells it."""
    shape: Shape
    """The shape that the model records, or `unknown`. Nothing is inferred."""
    guess: bool
    """False where a signature or a result names the tensor."""
    reason: str
    """Why it is listed."""


class TracedFunction(Record, kw_only=True):
    """One trace of a SavedModel's `tf.function`. `signature` may name it."""

    function: str
    """The id of the function that holds the trace."""
    inputs: dict[str, TensorInfo]
    """The dtype and shape of each input, by key. Parts of sparse or ragged ones have neither."""
    outputs: dict[str, TensorInfo]
    """The same for each output."""
    arguments: dict[str, str]
    """The Python values that it was traced for, such as `False` for `training`."""


class Totals(Record, kw_only=True):
    """The size of a set of tensors."""

    tensors: int
    """How many there are."""
    elements: int
    """Their elements."""
    bytes: int
    """The memory that the elements take. A `fill` counts in full."""


class LargeTensor(Record, kw_only=True):
    """One of the largest constants."""

    function: str | None = None
    """The id of the function that holds it; absent for the top-level graph."""
    node: str
    """The id of the node that holds it."""
    dtype: DType
    """The dtype."""
    shape: list[int]
    """The shape."""
    bytes: int
    """The memory that its elements take."""


class ServerResource(Record, kw_only=True):
    """A variable or a resource arg that lies on a parameter server."""

    function: str | None = None
    """The id of the function that holds it; absent for the top-level graph."""
    node: str
    """The id of the node or arg."""
    op: str
    """The node's op; `_Arg` for an arg."""
    device: str
    """The device, in TensorFlow's own spelling."""


class Inspection(Record, kw_only=True):
    """A model at a glance. Every count includes the bodies of functions."""

    kind: Kind
    """What the model is."""
    encoding: Encoding | None = None
    """How it was written. Absent for a document."""
    versions: Versions | None = None
    """The graph's versions."""
    tensorflow_version: str = ""
    """The TensorFlow release that wrote a meta graph."""
    tags: list[str]
    """The tags of a meta graph."""
    tag_sets: list[list[str]] = []
    """The tags of each meta graph, if there are several. The one for serving comes first."""
    checkpoints: list[str] = []
    """The checkpoints beside the graph in a folder or an archive. Freezing takes the first."""
    signatures: dict[str, Signature]
    """The signatures of a meta graph, by key."""
    traced_functions: dict[str, TracedFunction] = {}
    """The functions of a SavedModel that has no signature, by their paths of attributes."""
    inputs: list[ModelInput]
    """The inputs of the graph, or of a lone function. Those that loaders feed are left out."""
    likely_outputs: list[LikelyOutput]
    """The outputs that the model declares. If it has none, up to 20 guesses, the best first."""
    nodes: int
    """The number of nodes."""
    functions: int
    """The number of functions."""
    ops: dict[str, int]
    """How many nodes have each op, the commonest first."""
    devices: dict[str, int]
    """How many nodes, args and results are on each device, the commonest first."""
    on_parameter_servers: list[ServerResource] = always_written(list)
    """What lies on the job `ps`. A function's arg is listed for each server that it is given."""
    unknown_ops: list[str]
    """Ops that are neither bundled nor one of the functions: a runtime must load them."""
    weights: Totals
    """The constants, detached ones included."""
    variables: Totals
    """The variables, whose values lie in a checkpoint. One of unknown shape adds no bytes."""
    largest_tensors: list[LargeTensor]
    """Up to 10 constants, the largest first."""
