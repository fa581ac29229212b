"""How the source spelled what has no effect on meaning. A hint never overrides an edit."""

from typing import Literal

from graphdef_ir.schemas.base import Count, Int32, Record


class TensorHints(Record, kw_only=True):
    """How the source stored a tensor."""

    storage: Literal["content", "field"] | None = None
    """Whether the elements were in `tensor_content` or in the dtype's own field."""
    stored: Count | None = None
    """How many elements that field held, where the last one stood for the rest."""
    no_shape: bool = False
    """A scalar had no `tensor_shape`."""
    source: bytes | None = None
    """The serialized `TensorProto`, written again while it holds the same elements."""


class NodeHints(Record, kw_only=True):
    """How the source spelled a node, an arg or a result."""

    position: Count | None = None
    """Where an `_Arg` or `_Retval` stood among the graph's nodes."""
    source_inputs: list[str] = []
    """The data inputs as written, such as `x:0`. Each is used while it is the same edge."""
    absent_attrs: list[str] = []
    """Attrs that the source lacked, and that export therefore does not fill in."""
    unknown_fields: bytes = b""
    """Fields of the `NodeDef` that TensorFlow 2.21 does not define."""
    debug_info_source: bytes | None = None
    """The serialized debug info, written again while it reads the same."""
    full_type_source: bytes | None = None
    """The serialized full type, written again while it reads the same."""
    arg_def_source: bytes | None = None
    """The serialized `ArgDef` without its name, written again while it reads the same."""


class FunctionHints(Record, kw_only=True):
    """How the source spelled a function."""

    no_signature: bool = False
    """The function had no `signature`."""
    signature_source: bytes | None = None
    """The serialized signature without names and args, written again while it reads the same."""
    stray_ret: dict[str, str] = {}
    """Entries of `ret` that are empty or belong to no result."""
    unlisted_control_results: list[str] = []
    """Entries of `control_ret` that the signature did not list."""
    rest: bytes = b""
    """A `FunctionDef` of what is left: unknown fields, and per-arg entries that say nothing."""


class MessageHints(Record, kw_only=True):
    """How the source spelled a small message."""

    port: Literal["written", "omitted"] | None = None
    """Whether output 0 was `x:0` or `x`."""
    source: bytes | None = None
    """The serialized message, written again while it reads the same."""
    unknown_fields: bytes = b""
    """Fields that TensorFlow 2.21 does not define."""


class DocumentHints(Record, kw_only=True):
    """How the source spelled the graph and what holds it."""

    no_versions: bool = False
    """The graph had no `versions`."""
    empty_library: bool = False
    """The graph had a `library` with nothing in it."""
    legacy_version: Int32 = 0
    """The deprecated `GraphDef.version`."""
    no_graph: bool = False
    """The meta graph had no `graph_def`."""
    empty_meta_info: bool = False
    """The meta graph had a `meta_info_def` with nothing in it."""
    top_level_digest: str = ""
    """A digest of the imported graph and signatures, from which export sees an edit to them."""
    unknown_fields: dict[str, bytes] = {}
    """Fields that TensorFlow 2.21 does not define, by the name of the message that held them."""
    stripped_debug_info: bool = False
    """Whether `strip_debug_info` ran, so that a SavedModel's debug file is not copied back."""
    unfed_inputs: list[str] = []
    """Placeholders that the source's own signatures need and do not take. Export accepts these."""
