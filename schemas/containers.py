"""What a meta graph or a SavedModel holds beside its graph."""

from __future__ import annotations

from graphdef_ir.schemas.base import Count, Int32, Record, always_written
from graphdef_ir.schemas.hints import MessageHints
from graphdef_ir.schemas.values import Base64, DType, Int64, Real, Shape, Tensor

INIT_SIGNATURE = "__saved_model_init_op"
# These signatures name an operation, which may have no output at all.
OPERATION_SIGNATURES = (INIT_SIGNATURE, "__saved_model_train_op")


class Packed(Record, kw_only=True):
    """A serialized message, with tables that tie the names inside it to ids."""

    nodes: dict[str, str] = {}
    """For each top-level node named in `data`, its id."""
    functions: dict[str, str] = {}
    """For each function named in `data`, its id."""
    function_nodes: dict[str, dict[str, str]] = {}
    """For each function named in `data`, the same table as `nodes`."""
    data: Base64 = always_written(bytes)
    """The message, in standard base64."""


class SparseTensor(Record, kw_only=True):
    """The three tensors of a sparse one."""

    values: str = ""
    """The edge of the values."""
    indices: str = ""
    """The edge of the indices."""
    dense_shape: str = ""
    """The edge of the dense shape."""


class CompositeTensor(Record, kw_only=True):
    """A tensor made of others, such as a ragged one."""

    type_spec: Base64 | None = None
    """The serialized `TypeSpecProto`."""
    components: list[TensorInfo] = []
    """The tensors that it is made of."""


class TensorInfo(Record, kw_only=True):
    """A tensor of the top-level graph: one of `value`, `sparse` and `composite`."""

    value: str | None = None
    """The edge of a dense tensor."""
    sparse: SparseTensor | None = None
    """A sparse tensor."""
    composite: CompositeTensor | None = None
    """A composite tensor."""
    dtype: DType | None = None
    """The dtype."""
    shape: Shape | None = None
    """The shape."""
    hints: MessageHints | None = None
    """How the source spelled the entry."""


class Signature(Record, kw_only=True):
    """One way to call the model."""

    inputs: dict[str, TensorInfo] = always_written(dict)
    """The tensors to feed, by key."""
    outputs: dict[str, TensorInfo] = always_written(dict)
    """The tensors to fetch, by key."""
    method_name: str = ""
    """The serving API, such as `tensorflow/serving/predict`."""
    defaults: dict[str, Tensor] = {}
    """Values for inputs that the caller leaves out."""
    unreadable_defaults: Base64 = b""
    """A serialized `SignatureDef` of the defaults that have no readable form."""
    hints: MessageHints | None = None
    """How the source spelled the signature."""


class Saver(Record, kw_only=True):
    """The nodes that save and restore variables."""

    filename_tensor: str = ""
    """The edge to feed with the checkpoint's path."""
    save_tensor: str = ""
    """The edge to fetch in order to save."""
    restore_op: str = ""
    """The id of the node to run in order to restore."""
    max_to_keep: Int32 = 0
    """How many checkpoints to keep."""
    sharded: bool = False
    """Whether each device writes its own file."""
    keep_checkpoint_every_n_hours: Real = 0.0
    """How often a checkpoint is kept for good."""
    version: Int32 = 0
    """The checkpoint format: 0 (legacy), 1 or 2."""
    hints: MessageHints | None = None
    """How the source spelled the saver."""


class Asset(Record, kw_only=True):
    """A file under `assets/`."""

    filename: str = ""
    """The file's name."""
    tensor: TensorInfo | None = None
    """The tensor that is fed with its path."""
    hints: MessageHints | None = None
    """How the source spelled the asset."""


class Collection(Record, kw_only=True):
    """A collection: an object with exactly one key."""

    nodes: list[str] | None = None
    """Operations, as ids."""
    tensors: list[str] | None = None
    """Tensors, as edges."""
    ints: list[Int64] | None = None
    """Integers."""
    floats: list[Real] | None = None
    """Floats."""
    packed: Packed | None = None
    """A `CollectionDef` whose names are understood: variables, savers, contexts, assets."""
    proto: Base64 | None = None
    """Any other `CollectionDef`. A node whose name occurs in it cannot be renamed."""


class FunctionAlias(Record, kw_only=True):
    """A name that the author gave to a traced function."""

    function: str
    """The function's id."""
    alias: str
    """The author's name for it."""


class MetaGraph(Record, kw_only=True):
    """Everything in a meta graph but its graph and signatures."""

    tags: list[str] = always_written(list)
    """The tags that loaders choose a meta graph by."""
    meta_graph_version: str = ""
    """The author's version string."""
    tensorflow_version: str = ""
    """The TensorFlow release that wrote the model."""
    tensorflow_git_version: str = ""
    """The TensorFlow commit that wrote the model."""
    stripped_default_attrs: bool = False
    """Whether attrs with default values were left out."""
    function_aliases: list[FunctionAlias] = []
    """The author's names for functions."""
    saver: Saver | None = None
    """The saver."""
    assets: list[Asset] = []
    """The asset files."""
    collections: dict[str, Collection] = {}
    """The collections, by name."""
    object_graph: Packed | None = None
    """The `SavedObjectGraph`, which `tf.saved_model.load` reads."""
    op_list: Base64 | None = None
    """The serialized `OpList` of the ops in use. Custom ops are known from it."""
    any_info: Base64 | None = None
    """The author's own serialized `Any`."""
    schema_version: Int64 = 1
    """The SavedModel's schema version."""
    others: list[Base64] = []
    """The SavedModel's other meta graphs, serialized."""
    position: Count = 0
    """How many of `others` stand before this one."""
