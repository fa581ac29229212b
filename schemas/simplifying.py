"""The edits that simplify a graph."""

from typing import Literal

from graphdef_ir.schemas.changes import BaseEdit

Pass = Literal[
    "inline",
    "remove_dead_nodes",
    "remove_no_ops",
    "fold_constants",
    "remove_dead_branches",
    "fold_batch_norms",
    "dedupe_nodes",
    "sort",
]


class FoldConstants(BaseEdit, tag="fold_constants", kw_only=True):
    """Computes what depends on no input."""


class FoldBatchNorms(BaseEdit, tag="fold_batch_norms", kw_only=True):
    """Folds batch norms into the weights before them."""


class DedupeNodes(BaseEdit, tag="dedupe_nodes", kw_only=True):
    """Keeps one of each set of pure nodes with equal inputs."""


class RemoveDeadNodes(BaseEdit, tag="remove_dead_nodes", kw_only=True):
    """Removes what no output needs."""


class RemoveNoOps(BaseEdit, tag="remove_no_ops", kw_only=True):
    """Removes nodes that give their input back."""


class StripAsserts(BaseEdit, tag="strip_asserts", kw_only=True):
    """Removes assertions."""


class Simplify(BaseEdit, tag="simplify", kw_only=True):
    """Inlines, folds, dedupes and removes until nothing changes, and sorts."""

    skip: list[Pass] = []
    """The passes to leave out."""
    keep: list[str] = []
    """The ids of nodes that keep their names, besides the inputs and the outputs."""


class Unfuse(BaseEdit, tag="unfuse", kw_only=True):
    """Turns the fused ops of Grappler and TensorFlow.js into plain ones."""


class ChannelsLast(BaseEdit, tag="channels_last", kw_only=True):
    """Turns NCHW convolutions, pools and batch norms into NHWC ones, which any CPU runs."""
