"""The one table of what ops do. A pass asks for a trait, and names no list of ops."""

from dataclasses import dataclass

from graphdef_ir.schemas.ops import OpDef

CONSTANT_OPS = ("Const", "HostConst")
PLACEHOLDER_OPS = ("Placeholder", "PlaceholderV2")
INPUT_OPS = (*PLACEHOLDER_OPS, "PlaceholderWithDefault")
ARG_OPS = ("_Arg", "_DeviceArg")
RESULT_OPS = ("_Retval", "_DeviceRetval")
REF_VARIABLE_OPS = ("Variable", "VariableV2")
VARIABLE_OPS = (*REF_VARIABLE_OPS, "VarHandleOp")
# As a `shared_name`, it gives each handle a resource of its own.
ANONYMOUS_NAME = "cd2c89b7-88b7-44c8-ad83-06c2a9158347"
ENTER_OPS = ("Enter", "RefEnter")
EXIT_OPS = ("Exit", "RefExit")
SWITCH_OPS = ("Switch", "RefSwitch", "_SwitchN")
MERGE_OPS = ("Merge", "RefMerge", "_XlaMerge")
NEXT_ITERATION_OPS = ("NextIteration", "RefNextIteration")

CALL_KINDS = {
    **dict.fromkeys(("PartitionedCall", "StatefulPartitionedCall"), "call"),
    **dict.fromkeys(("If", "StatelessIf"), "if"),
    **dict.fromkeys(("Case", "StatelessCase"), "case"),
    **dict.fromkeys(("While", "StatelessWhile"), "while"),
}
STATEFUL_TWINS = {
    "PartitionedCall": "StatefulPartitionedCall",
    **{f"Stateless{op}": op for op in ("If", "Case", "While")},
}


@dataclass(frozen=True, slots=True, kw_only=True)
class Traits:
    pure: bool = False
    """Equal inputs give equal outputs, and running it does nothing else."""
    random: bool = False
    reads_state: bool = False
    writes_state: bool = False
    """It changes state, or nothing says that it does not."""
    reports: bool = False
    """It prints, or fails on purpose."""
    in_place: bool = False
    """It overwrites the buffer of its input 0, though that is no variable."""
    pass_through: bool = False
    """Output k is input k. Snapshot and DeepCopy are copies, which in-place ops need."""
    commutative: bool = False
    call: bool = False
    """It does what its functions do, and nothing else."""

    constant: bool = False
    input: bool = False
    """A caller must give it a value."""
    optional_input: bool = False
    result: bool = False
    variable: bool = False
    table: bool = False
    initializes_table: bool = False
    iterates: bool = False
    """It gives the next element of a dataset or a queue."""
    saves: bool = False
    """It writes or reads a checkpoint."""
    sends: bool = False
    receives: bool = False

    v1_control_flow: bool = False
    enter: bool = False
    exit: bool = False
    switch: bool = False
    merge: bool = False
    next_iteration: bool = False


_OPS_OF_TRAIT = {
    "random": (
        *("RandomUniform", "RandomUniformInt", "RandomStandardNormal", "TruncatedNormal"),
        *("ParameterizedTruncatedNormal", "RandomGamma", "RandomPoisson", "RandomPoissonV2"),
        *("RandomShuffle", "RandomCrop", "Multinomial", "SampleDistortedBoundingBox"),
        # TensorFlow does not mark the last three as stateful.
        *("SampleDistortedBoundingBoxV2", "FractionalMaxPool", "FractionalAvgPool"),
        "RiscRandomUniform",
    ),
    "reads_state": (
        *(*VARIABLE_OPS, "HashTable", "HashTableV2"),
        *("ReadVariableOp", "ResourceGather", "ResourceGatherNd", "VariableShape"),
        *("VarIsInitializedOp", "LookupTableFind", "LookupTableFindV2", "LookupTableSizeV2"),
        *("ReadFile", "MatchingFiles"),
    ),
    # TensorFlow does not mark these as stateful either.
    "writes_state": (
        *("Batch", "Unbatch", "UnbatchGrad", "TensorArrayCloseV2", "TPUReplicateMetadata"),
        *("InfeedEnqueuePrelinearizedBuffer", "SnapshotDataset"),
    ),
    "reports": (
        *("Assert", "Abort", "Print", "PrintV2", "CheckNumerics", "CheckNumericsV2"),
        *("DebugIdentity", "DebugNanCount", "DebugNumericSummary"),
    ),
    "in_place": ("InplaceAdd", "InplaceSub", "InplaceUpdate", "_ParallelConcatUpdate"),
    "pass_through": (
        *("Identity", "IdentityN", "StopGradient", "PreventGradient"),
        *("CheckNumerics", "CheckNumericsV2", "EnsureShape", "GuaranteeConst", "Print"),
        *("PlaceholderWithDefault", "DebugGradientIdentity", "DebugIdentityV2"),
    ),
    # Not Add, which joins strings, nor Maximum and Minimum, which tell 0.0 from -0.0 by order.
    "commutative": (
        *("AddV2", "Mul", "Equal", "NotEqual", "LogicalAnd", "LogicalOr"),
        *("BitwiseAnd", "BitwiseOr", "BitwiseXor"),
    ),
    "call": tuple(CALL_KINDS),
    "constant": CONSTANT_OPS,
    "input": (*PLACEHOLDER_OPS, *ARG_OPS),
    "optional_input": ("PlaceholderWithDefault",),
    "result": RESULT_OPS,
    "variable": VARIABLE_OPS,
    "table": tuple(
        f"{kind}{version}"
        for kind in (
            *("HashTable", "MutableHashTable", "MutableHashTableOfTensors"),
            "MutableDenseHashTable",
        )
        for version in ("", "V2")
    ),
    "initializes_table": (
        *("InitializeTable", "InitializeTableV2", "InitializeTableFromDataset"),
        *("InitializeTableFromTextFile", "InitializeTableFromTextFileV2"),
        *("LookupTableImport", "LookupTableImportV2"),
    ),
    "iterates": (
        *("IteratorGetNext", "IteratorGetNextSync", "QueueDequeue", "QueueDequeueV2"),
        *("QueueDequeueMany", "QueueDequeueManyV2", "QueueDequeueUpTo", "QueueDequeueUpToV2"),
    ),
    "saves": (
        *("Save", "SaveV2", "SaveSlices", "MergeV2Checkpoints"),
        *("Restore", "RestoreV2", "RestoreSlice"),
    ),
    "sends": ("Send", "_Send", "_HostSend"),
    "receives": ("Recv", "_Recv", "_HostRecv"),
    "v1_control_flow": (
        *(*ENTER_OPS, *EXIT_OPS, *SWITCH_OPS, *MERGE_OPS, *NEXT_ITERATION_OPS),
        *("LoopCond", "ControlTrigger"),
    ),
    "enter": ENTER_OPS,
    "exit": EXIT_OPS,
    "switch": SWITCH_OPS,
    "merge": MERGE_OPS,
    "next_iteration": NEXT_ITERATION_OPS,
}
_HARMLESS_STATE = {"random", "reads_state", "reports", "call", "input", "result"}
_IMPURE = {*_HARMLESS_STATE, "writes_state", "in_place", "optional_input", "v1_control_flow"}

FUNCTION_CALL = Traits(call=True)


def traits_of(op: str, definition: OpDef | None) -> Traits:
    """Return an op's traits. `definition` is None for an unknown op, which may do anything."""
    held = {trait for trait, ops in _OPS_OF_TRAIT.items() if op in ops}
    # An op that assigns to a ref is not marked as stateful.
    has_state = (
        definition is None or definition.is_stateful or any(a.is_ref for a in definition.inputs)
    )
    if has_state and held.isdisjoint(_HARMLESS_STATE):
        held.add("writes_state")
    return Traits(pure=held.isdisjoint(_IMPURE), **dict.fromkeys(held, True))
