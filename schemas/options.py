"""The options of each operation, and the limits on input.

The library's keyword arguments, the query parameters and the flags are all derived from these
classes. Those of edit, freeze and merge are in `edit_options.py`.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields
from functools import cache, partial
from typing import Annotated, Any, Literal, NamedTuple, get_args

Kind = Literal["graph_def", "function_def", "function_library", "meta_graph", "saved_model"]
Encoding = Literal["binary", "text", "json", "tfjs", "onnx"]
Weights = Literal["inline", "detach"]
ControlFlow = Literal["functions", "regions"]
ShapeChecks = Literal["off", "warn", "error"]
Names = Literal["unique", "strict"]
Engine = Literal["tensorflow", "onnxruntime"]
Retvals = Literal["keep", "restore_names"]

Items = str | Iterable[str]
"""One name, or several."""
Pairs = Mapping[str, Any] | Iterable[Any]
"""A mapping, or one or more entries: pairs, or text such as `old=new`."""
Source = Any
"""A model: a path, bytes or a TensorFlow message. The service takes it as a part of the body."""


@dataclass(frozen=True, kw_only=True)
class Limits:
    """Input past one of these is refused with `TooLargeError`."""

    max_nodes: int = 5_000_000
    """Nodes in the graph and all functions together."""
    max_nesting: int = 32
    """Levels of func attrs, full types, composite tensors or metadata inside one another."""
    max_unpacked: int = 2**34
    """Bytes of all the files in an archive, once they are unpacked."""
    read_beside: bool = True
    """Whether the path of a file also opens those beside it, such as a `.meta`'s checkpoint."""
    run_tensorflow: bool = True
    """Whether TensorFlow may run a model. If not, only ONNX Runtime does."""


DEFAULT_LIMITS = Limits()


@dataclass(frozen=True)
class About:
    """Describes an option. A field without one is for the library only."""

    help: str
    metavar: str | None = None
    heading: str = "Options"
    """The section of `--help` that lists it."""
    singular: str | None = None
    """The second spelling of a repeatable option whose name is a plural."""
    left_out: str | None = None
    """What happens without the option, where its default does not say."""


class Option(NamedTuple):
    """A declared option, as the library, the service and the command see it."""

    name: str
    type: Any
    default: Any
    about: About

    @property
    def spellings(self) -> list[str]:
        return [self.name, *filter(None, [self.about.singular])]

    @property
    def is_repeatable(self) -> bool:
        return self.takes_pairs or self.type in (Items, Items | None)

    @property
    def takes_pairs(self) -> bool:
        return self.type in (Pairs, Pairs | None)


@cache
def declared(options: Any) -> list[Option]:
    """The options of one of the classes below, in order."""
    described = ((one, get_args(one.type)) for one in fields(options))
    return [Option(one.name, args[0], one.default, args[1]) for one, args in described if args]


READING, WRITING = "Reading", "Writing"
_reading, writing = partial(About, heading=READING), partial(About, heading=WRITING)
TAGS = "The comma-separated tags of a SavedModel's meta graph."
ENCODING = "The format to write. json is protobuf's own JSON, and tfjs is TensorFlow.js."
SHAPES = About("Whether shapes that do not fit are ignored, a warning or an error.")


@dataclass(frozen=True, kw_only=True)
class Options:
    limits: Limits = DEFAULT_LIMITS


@dataclass(frozen=True, kw_only=True)
class SourceOptions(Options):
    tags: Annotated[str | None, About(TAGS, "A,B", READING, left_out="the first")] = None


@dataclass(frozen=True, kw_only=True)
class ReadOptions(SourceOptions):
    kind: Annotated[Kind | None, _reading("The kind of model to read.", left_out="detected")] = None
    encoding: Annotated[Encoding | None, _reading("The format to read.", left_out="detected")] = (
        None
    )


@dataclass(frozen=True, kw_only=True)
class ImportOptions(ReadOptions):
    weights: Annotated[Weights, About("With detach, leave large tensors out of the document.")] = (
        "inline"
    )
    control_flow: Annotated[
        ControlFlow, About("With regions, nest the bodies of If, Case and While in their nodes.")
    ] = "functions"


@dataclass(frozen=True, kw_only=True)
class ShapeOptions(ReadOptions):
    input_shapes: Annotated[
        Pairs | None, About("Assume this shape for an input.", "NODE=-1,4", singular="input_shape")
    ] = ()


@dataclass(frozen=True, kw_only=True)
class VariableOptions(Options):
    names: Annotated[
        Items | None, About("The keys or names of the variables to read.", "NAME", singular="name")
    ] = field(default=None, kw_only=False)


running = partial(About, heading="Running")
UNGUARDED = running("Let TensorFlow run a graph that may touch files or the network.")
CHECKPOINT = About(
    "The checkpoint or SavedModel that holds the variables.", "PATH", left_out="the model's own"
)


@dataclass(frozen=True, kw_only=True)
class EngineOptions(Options):
    """The options of every operation that runs a model."""

    engine: Annotated[
        Engine | None, running("What runs the model.", left_out="tensorflow, if it is installed")
    ] = None
    feed: Annotated[
        Pairs, running("Feed an input a value, such as [1,2] or x.npy.", "KEY=VALUE")
    ] = ()
    feeds: Annotated[Source, running("Feed the arrays in this file, by key.", "FILE.npz")] = None
    seed: Annotated[
        int | None, running("The random seed for the inputs that are not fed.", "N", left_out="0")
    ] = None


@dataclass(frozen=True, kw_only=True)
class ToleranceOptions(EngineOptions):
    atol: Annotated[
        float | None, running("The absolute tolerance.", "X", left_out="by dtype and range")
    ] = None
    rtol: Annotated[float | None, running("The relative tolerance.", "X", left_out="by dtype")] = (
        None
    )


@dataclass(frozen=True, kw_only=True)
class FeedOptions(EngineOptions, SourceOptions):
    signature: Annotated[
        str | None, running("The signature to run.", "KEY", left_out="serving_default")
    ] = None
    fetch: Annotated[Items, running("Fetch this tensor instead of the outputs.", "EDGE")] = ()
    force: Annotated[bool, UNGUARDED] = False


@dataclass(frozen=True, kw_only=True)
class RunOptions(FeedOptions):
    tags: Annotated[str | None, About(TAGS, "A,B", READING, left_out="those for serving")] = None
    checkpoint: Annotated[Source, CHECKPOINT] = None


@dataclass(frozen=True, kw_only=True)
class DiffOptions(ToleranceOptions, FeedOptions):
    after: Source = field(kw_only=False)
    verbose: Annotated[bool, About("Also list the changes that no signature depends on.")] = False
    run: Annotated[bool, About("Run both models on the same inputs, and compare the outputs.")] = (
        False
    )


@dataclass(frozen=True, kw_only=True)
class DrawOptions(SourceOptions):
    function: Annotated[
        str | None,
        About(
            "The id or JSON Pointer of the function to draw.",
            "ID",
            left_out="the graph, or else the first function",
        ),
    ] = None
    expand: Annotated[
        Items,
        About(
            "Open this scope, or show the node with this id or JSON Pointer. Add / to keep all "
            "other scopes folded. If not all fit, the later ones win.",
            "SCOPE",
        ),
    ] = ()


@dataclass(frozen=True, kw_only=True)
class WriteOptions(SourceOptions):
    """The options of every operation that writes a model."""

    weights: Annotated[
        Source,
        About("The model that holds detached tensors, variables and assets.", "MODEL", READING),
    ] = None
    kind: Annotated[
        Kind | None, writing("The kind of model to write.", left_out="the input's kind")
    ] = None
    float16: Annotated[bool, writing("Store the weights as float16.")] = False
    int8: Annotated[bool, writing("Store kernels as 8 bits, with a scale for each channel.")] = (
        False
    )
    inputs_as_nchw: Annotated[
        Items, writing("For ONNX, make this input image channels-first.", "KEY")
    ] = ()
    outputs_as_nchw: Annotated[
        Items, writing("For ONNX, make this output image channels-first.", "KEY")
    ] = ()
    force: Annotated[bool, writing("Write the model in spite of errors.")] = False

    @property
    def quantizes(self) -> bool:
        return self.float16 or self.int8


FORM_OPTIONS = ("kind", "encoding", "float16", "int8", "inputs_as_nchw", "outputs_as_nchw")
"""The options that say in what form a model is written. None of them is for a document."""


@dataclass(frozen=True, kw_only=True)
class ExportOptions(WriteOptions):
    encoding: Annotated[Encoding, writing(ENCODING)] = "binary"
    function: Annotated[
        str | None, About("The function to write as the function_def or as the graph.", "ID")
    ] = None
    names: Annotated[
        Names, About("With strict, a name that must change to be legal and unique is an error.")
    ] = "unique"
    retvals: Annotated[
        Retvals,
        About("With restore_names, name the returned tensors instead of writing _Retval nodes."),
    ] = "keep"
    fail_on_warnings: Annotated[
        bool, About("Refuse a graph that has a warning, even with `force`.")
    ] = False
    shapes: Annotated[ShapeChecks, SHAPES] = "off"
    max_diagnostics: Annotated[
        int, About("List at most this many errors, and as many warnings.", "N")
    ] = 100


@dataclass(frozen=True, kw_only=True)
class CheckOptions(ExportOptions):
    shapes: Annotated[ShapeChecks, SHAPES] = "warn"
