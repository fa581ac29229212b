"""The edits, and the requests and answers of edit, merge and diff."""

from msgspec import field

from graphdef_ir.schemas.base import Record
from graphdef_ir.schemas.changes import Alteration, BaseEdit, Change
from graphdef_ir.schemas.document import Document
from graphdef_ir.schemas.freezing import Inference, Inline, RemoveDeadBranches, SetValue
from graphdef_ir.schemas.placement import (
    PlaceConstants,
    PropagateDevices,
    SetDevice,
    SinkIntoBranches,
)
from graphdef_ir.schemas.running import Comparison
from graphdef_ir.schemas.shapes import InferShapes, StripShapes
from graphdef_ir.schemas.signatures import AddOutput, KeepSignatures, RemoveOutput
from graphdef_ir.schemas.simplifying import (
    ChannelsLast,
    DedupeNodes,
    FoldBatchNorms,
    FoldConstants,
    RemoveDeadNodes,
    RemoveNoOps,
    Simplify,
    StripAsserts,
    Unfuse,
)
from graphdef_ir.schemas.values import Shape


class Extract(Alteration, tag="extract", kw_only=True):
    """Keeps what the outputs need, functions included. The result is a `graph_def`."""

    outputs: list[str] = []
    """The edges to keep."""
    inputs: list[str] = []
    """Edges to cut at. Each becomes a Placeholder."""
    signature: str | None = None
    """The key of a signature, whose inputs and outputs are taken instead."""
    lift: bool = False
    """Turn the inputs into args and the outputs into results."""


class ReplaceUses(Alteration, tag="replace_uses", kw_only=True):
    """Rewires the consumers of a tensor, except those that the new one depends on."""

    from_: str = field(name="from")
    """The edge that is read now."""
    to: str
    """The edge to read instead."""
    function: str | None = None
    """The id of the function that holds both. Left out, the graph."""


class Bypass(BaseEdit, tag="bypass", kw_only=True):
    """Removes pass-through nodes, keeping control order and the interface."""

    nodes: list[str] = []
    """The ids of the nodes."""
    ops: list[str] = []
    """Instead of `nodes`: every node that has one of these ops and can go."""
    function: str | None = None
    """The id of a function. Left out, `nodes` are the graph's, and `ops` are sought everywhere."""


class SetShape(Alteration, tag="set_shape", kw_only=True):
    """Changes an input's shape. It is refused if a constant may still hold an old size."""

    node: str
    """The id of a Placeholder or an arg."""
    shape: Shape
    """Dimensions, with -1 for any size, or `unknown` for any rank."""
    force: bool = False
    """Make the change even where a constant may still hold an old size."""


class SetName(BaseEdit, tag="rename", kw_only=True):
    """Renames a node, an arg, a result or a function, whose id stays, or a key or a signature."""

    from_: str = field(name="from")
    """Its id or present name, or a path such as `inputs/x` or `signatures/serve`."""
    to: str
    """The new name."""
    function: str | None = None
    """The id of the function that holds it. Left out, the graph."""


class StripDevices(BaseEdit, tag="strip_devices", kw_only=True):
    """Clears `device` and `tf.device`."""

    matching: str | None = None
    """Only devices that contain this text, in any case, such as `gpu`."""


class StripDefaultAttrs(BaseEdit, tag="strip_default_attrs"):
    """Removes attrs that have their op's default value, for an older TensorFlow."""


class AddDefaultAttrs(BaseEdit, tag="add_default_attrs"):
    """Adds the attrs that are left to their op's default, for a stricter consumer."""


class StripDebugInfo(BaseEdit, tag="strip_debug_info"):
    """Removes stack traces and the names that nodes had before."""


class StripTraining(BaseEdit, tag="strip_training"):
    """Removes optimizers, gradients and training functions, from the checkpoint too."""


class RemoveUnusedFunctions(BaseEdit, tag="remove_unused_functions"):
    """Removes the functions that nothing needs."""


class RemoveStaleColocations(BaseEdit, tag="remove_stale_colocations"):
    """Drops each colocation with a node that is not there."""


class DedupeConstants(BaseEdit, tag="dedupe_constants"):
    """Keeps one of each set of equal constants in a body."""


class Sort(BaseEdit, tag="sort"):
    """Puts each node after all that it depends on, and otherwise keeps the order."""


Edit = (
    Extract
    | ReplaceUses
    | Bypass
    | SetShape
    | SetName
    | StripDevices
    | StripDefaultAttrs
    | AddDefaultAttrs
    | StripDebugInfo
    | StripTraining
    | RemoveUnusedFunctions
    | DedupeConstants
    | RemoveStaleColocations
    | Sort
    | InferShapes
    | StripShapes
    | Inline
    | SetValue
    | Inference
    | RemoveDeadBranches
    | FoldConstants
    | FoldBatchNorms
    | DedupeNodes
    | RemoveDeadNodes
    | RemoveNoOps
    | StripAsserts
    | Simplify
    | Unfuse
    | ChannelsLast
    | SinkIntoBranches
    | PropagateDevices
    | PlaceConstants
    | SetDevice
    | AddOutput
    | RemoveOutput
    | KeepSignatures
)


class EditRequest(Record, kw_only=True):
    """A document, and what to do to it."""

    document: Document
    """The document. Its weights may be detached."""
    edits: list[Edit]
    """The edits, which run in order."""


class Edited(Record, kw_only=True):
    """The outcome of edits or of a merge."""

    document: Document
    """The new document."""
    changes: list[Change]
    """What was done."""


class Part(Record, kw_only=True):
    """One of the documents to merge."""

    document: Document
    """The document. Its weights may be detached."""
    prefix: str = ""
    """Goes, with a `/`, before its ids, names, loop frames and shared names."""


class Connection(Record, kw_only=True):
    """Feeds an output into an input, which goes away."""

    from_: str = field(name="from")
    """An edge or the name of a result, prefix included."""
    to: str
    """A Placeholder or an arg, prefix included."""


class MergeRequest(Record, kw_only=True):
    """Documents to make one graph of."""

    parts: list[Part]
    """The documents, each with a prefix of its own."""
    connect: list[Connection] = []
    """The outputs to feed into inputs."""


class DiffRequest(Record, kw_only=True):
    """Two documents to compare."""

    before: Document
    """The old document."""
    after: Document
    """The new document."""


class Diff(Record, kw_only=True):
    """How two documents differ in meaning."""

    same: bool
    """Whether there are no changes, or with `run`, no output that differs."""
    changes: list[Change]
    """One entry for each node, function or other part that differs.

    What the signatures compute comes first. Without `verbose`, the rest is summed up.
    """
    run: Comparison | None = None
    """With `run`, how the numbers compare. The graphs are then not compared."""
    not_compared: list[str] = []
    """Says so, and why, if variables or assets could not be compared. `same` leaves them out."""
