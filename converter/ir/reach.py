"""The trait that says whether an op's effects stay in the memory of the process that runs it."""

import re
from functools import cache

from graphdef_ir.converter.ir.node import Node
from graphdef_ir.converter.ir.ops.definitions import bundled_definition
from graphdef_ir.converter.ir.traits import traits_of

PATH_INPUTS = {
    **dict.fromkeys(("Restore", "RestoreV2", "RestoreSlice", "ReadFile"), 0),
    **dict.fromkeys(("InitializeTableFromTextFile", "InitializeTableFromTextFileV2"), 1),
}
"""The ops that do nothing outside the process but read one file, with the input that names it."""

# Of the ops that change state, only these are known to keep to variables, tables and the like.
_STATE_IN_MEMORY = re.compile(
    r"(Resource)?((Sparse)?Apply|Scatter)\w+|(Resource)?(CountUpTo|StridedSliceAssign)"
    r"|Assign(Add|Sub)?(VariableOp)?|IsVariableInitialized|(Destroy)?TemporaryVariable"
    r"|DisableCopyOnRead|_ReadVariablesOp|_VarHandlesOp|DestroyResourceOp"
    r"|(Anonymous|Mutable)\w*HashTable\w*|LookupTable\w+|InitializeTable(V2)?"
    r"|TensorArray\w*|Stack(Close|Pop|Push)?(V2)?|Mutex\w+|ConsumeMutexLock"
    r"|Ref(Enter|Exit|Identity|Merge|NextIteration|Select|Switch)"
    r"|Stateful(Random|Standard|Truncated|Uniform)\w*|Rng\w+|NonDeterministicInts"
    r"|StatelessRandomGetAlg|Empty|DeepCopy|GuaranteeConst|Timestamp|DeviceIndex"
)
# TensorFlow does not mark these as changing state, though they may reach out.
_UNMARKED = re.compile(
    r"\w*Dataset\w*|Debug\w+|Copy(Host)?|\w*PyFunc\w*|XlaCustomCall\w*|MlirPassthroughOp"
    r"|ReadFile|MatchingFiles|ImmutableConst|GenerateVocabRemapping|TPU\w+|SymbolicGradient"
)
# These stay in memory unless an attr names a file.
_FILE_ATTRS = {
    "PrintV2": ("output_stream", r"std(out|err)|log\(\w+\)"),
    **dict.fromkeys(
        ("DecodeProtoV2", "EncodeProto"), ("descriptor_source", r"local://|bytes://.*")
    ),
}


def stays_in_memory(node: Node) -> bool:
    """Whether it is sure to touch no file and no socket. Its functions are not looked at.

    It goes by TensorFlow's own definition of the op, since a model may bring a false one.
    """
    if node.op in _FILE_ATTRS:
        name, harmless = _FILE_ATTRS[node.op]
        given = node.attrs[name].string if name in node.attrs else None
        return name not in node.attrs or bool(re.fullmatch(harmless, given or "", re.DOTALL))
    if node.op.startswith("Inplace"):  # It could overwrite the path that another op reads.
        return bool(node.attr("T") != "string")
    return op_stays_in_memory(node.op)


@cache
def op_stays_in_memory(op: str) -> bool:
    if traits_of(op, definition := bundled_definition(op)).writes_state:
        return definition is not None and bool(_STATE_IN_MEMORY.fullmatch(op))
    return not _UNMARKED.fullmatch(op)
