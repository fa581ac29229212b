"""The options of edit, freeze and merge."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Annotated, Any

from graphdef_ir.schemas.options import (
    CHECKPOINT,
    ENCODING,
    READING,
    TAGS,
    UNGUARDED,
    About,
    Encoding,
    Items,
    Kind,
    Pairs,
    Source,
    ToleranceOptions,
    WriteOptions,
    running,
    writing,
)

Edits = Iterable[Mapping[str, Any]]
"""Edits as `/edit` takes them, such as `{"edit": "sort"}`."""

_rewiring = partial(About, heading="Rewiring")
_simplifying = partial(About, heading="Simplifying")
_placing = partial(About, heading="Devices")
_tidying = partial(About, heading="Tidying")


@dataclass(frozen=True, kw_only=True)
class ChangeOptions(WriteOptions):
    """The options of every operation that changes a model."""

    encoding: Annotated[Encoding | None, About(ENCODING, left_out="as the input is")] = None
    verbose: Annotated[bool, writing("List every change, with no summary.")] = False


@dataclass(frozen=True, kw_only=True)
class MergeOptions(ChangeOptions):
    connect: Annotated[Pairs, About("Feed an output into an input.", "FROM=TO")] = field(
        default=(), kw_only=False
    )


@dataclass(frozen=True, kw_only=True)
class EditOptions(ChangeOptions):
    """The edits run in the order of these fields. A switch stands for the edit of its name."""

    force: Annotated[
        bool, writing("Write the model in spite of errors, and force each `set_shape`.")
    ] = False
    set_weights: Annotated[
        Source, About("New values for variables or weights.", "FILE.npz", READING)
    ] = None
    edits: Annotated[Edits, _rewiring("A JSON list of edits, which run first.", "FILE")] = field(
        default=(), kw_only=False
    )
    replace_uses: Annotated[
        Pairs, _rewiring("Make the readers of one tensor read another.", "FROM=TO")
    ] = ()
    set_value: Annotated[
        Pairs,
        About("Give an input, constant or variable a fixed value, such as false.", "NODE=VALUE"),
    ] = ()
    extract: Annotated[
        Items,
        About(
            "Make this tensor, such as logits or split:1, an output. Drop what no output needs.",
            "EDGE",
        ),
    ] = ()
    inputs: Annotated[
        Items,
        About("Cut the graph at this tensor, and make it an input.", "EDGE", singular="input"),
    ] = ()
    signature: Annotated[Items | None, About("Keep only what this signature needs.", "KEY")] = None
    lift: Annotated[bool, _rewiring("Make the extracted graph a function.")] = False
    add_output: Annotated[
        Pairs, _rewiring("Add this tensor to the signature's outputs.", "KEY=EDGE")
    ] = ()
    remove_output: Annotated[Items, _rewiring("Remove an output from the signature.", "KEY")] = ()
    set_shape: Annotated[Pairs, About("Change an input's shape.", "NODE=-1,4")] = ()
    bypass: Annotated[Items, _rewiring("Remove a pass-through node.", "NODE")] = ()
    bypass_op: Annotated[Items, _rewiring("Remove the pass-through nodes of an op.", "OP")] = ()
    rename: Annotated[
        Pairs, _rewiring("Rename a node, function, key or signature.", "OLD=NEW")
    ] = ()
    strip_training: Annotated[bool, _simplifying("Remove optimizers, gradients and slots.")] = False
    inline_call: Annotated[Items, _simplifying("Inline this call.", "NODE")] = ()
    inline: Annotated[bool, _simplifying("Inline every call.")] = False
    inline_noinline: Annotated[bool, _simplifying("Inline _noinline calls as well.")] = False
    inference: Annotated[
        bool, About("Remove dropout, and make batch norms use their moving statistics.")
    ] = False
    unfuse: Annotated[bool, _simplifying("Turn fused ops into plain ones.")] = False
    strip_asserts: Annotated[bool, _simplifying("Remove assertions.")] = False
    remove_dead_branches: Annotated[bool, _simplifying("Remove branches that never run.")] = False
    fold_constants: Annotated[bool, _simplifying("Compute what depends on no input.")] = False
    fold_batch_norms: Annotated[bool, _simplifying("Fold batch norms into weights.")] = False
    remove_no_ops: Annotated[bool, _simplifying("Remove nodes that return their input.")] = False
    dedupe_nodes: Annotated[bool, _simplifying("Merge pure nodes with equal inputs.")] = False
    remove_dead_nodes: Annotated[bool, _simplifying("Remove what no output needs.")] = False
    simplify: Annotated[
        bool, About("Inline calls, fold constants and batch norms, and remove unneeded nodes.")
    ] = False
    skip: Annotated[Items, _simplifying("With `simplify`, leave this pass out.", "PASS")] = ()
    channels_last: Annotated[bool, _placing("Rewrite NCHW ops, so that any CPU runs them.")] = False
    sink_into_branches: Annotated[
        bool, _placing("Move nodes into the only branch that reads them.")
    ] = False
    strip_devices: Annotated[bool, _placing("Clear every device.")] = False
    set_device: Annotated[
        Pairs, _placing("Move the nodes on a matching device to another.", "FROM=TO")
    ] = ()
    set_scope_device: Annotated[
        Pairs, _placing("Move the nodes of a scope to a device.", "SCOPE=TO")
    ] = ()
    propagate_devices: Annotated[bool, _placing("Place unplaced nodes with their inputs.")] = False
    place_constants: Annotated[bool, _placing("Copy constants to their readers' devices.")] = False
    remove_stale_colocations: Annotated[bool, _placing("Drop broken colocations.")] = False
    strip_shapes: Annotated[bool, _tidying("Remove the recorded shapes.")] = False
    infer_shapes: Annotated[bool, _tidying("Record every tensor's shape.")] = False
    strip_default_attrs: Annotated[bool, _tidying("Remove attrs that equal their default.")] = False
    add_default_attrs: Annotated[bool, _tidying("Write out the attrs that have their default.")] = (
        False
    )
    strip_debug_info: Annotated[bool, _tidying("Remove debug info.")] = False
    dedupe_constants: Annotated[bool, _tidying("Merge equal constants.")] = False
    remove_unused_functions: Annotated[bool, _tidying("Remove unused functions.")] = False
    sort: Annotated[bool, _tidying("Put the nodes in topological order.")] = False


@dataclass(frozen=True, kw_only=True)
class FreezeOptions(ToleranceOptions, EditOptions):
    tags: Annotated[str | None, About(TAGS, "A,B", READING, left_out="those for serving")] = None
    kind: Annotated[Kind, writing("The kind of model to write.")] = "graph_def"
    encoding: Annotated[Encoding, About(ENCODING)] = "binary"
    verify: Annotated[
        bool, running("Run the original and the result, and write nothing if their outputs differ.")
    ] = False
    # Not `force`: whoever forces a model to be written has not agreed to what it may do when run.
    trust: Annotated[bool, UNGUARDED] = False
    checkpoint: Annotated[Source, CHECKPOINT] = None
    drop_writes: Annotated[
        bool, _rewiring("Drop writes to variables if nothing reads the result.")
    ] = False
