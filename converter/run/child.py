"""The script that runs TensorFlow, in a process of its own. It imports nothing of this package.

It answers each pickled request on standard input with a pickled result or error text.
"""

import os
import pickle
import re
import sys
from pathlib import Path
from typing import Any

import tensorflow as tf

v1 = tf.compat.v1
_INIT_COLLECTIONS = ("saved_model_main_op", "legacy_init_op")
_STACK = re.compile(r"\s*$|  |Graph execution error|Detected at node")


class Sessions:
    """One loaded model for each folder."""

    def __init__(self) -> None:
        self._sessions: dict[str, Any] = {}

    def answer(self, method: str, arguments: dict[str, Any]) -> tuple[Any, str | None]:
        try:
            return getattr(self, method)(**arguments), None
        except Exception as error:
            text = getattr(error, "message", None) or f"{type(error).__name__}: {error}"
            # TensorFlow adds the stack of this very script, before and after the cause.
            text = text.partition("Original stack trace")[0]
            lines = [line.strip() for line in text.splitlines() if not _STACK.match(line)]
            return None, " ".join(lines)

    def load(self, folder: str, by_name: list[str], initializers: list[str], **parts: Any) -> str:
        """Have TensorFlow's own loader restore the variables and run the init op."""
        from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

        saved = SavedModel(saved_model_schema_version=1)
        meta = saved.meta_graphs.add()
        meta.ParseFromString(Path(folder, "model.meta").read_bytes())
        _keep_only(meta, **parts)
        Path(folder, "saved_model.pb").write_bytes(saved.SerializeToString())
        config = v1.ConfigProto(allow_soft_placement=True, device_count={"GPU": 0})
        config.graph_options.rewrite_options.disable_meta_optimizer = True
        config.graph_options.optimizer_options.opt_level = v1.OptimizerOptions.L0
        session = self._sessions[folder] = v1.Session(graph=tf.Graph(), config=config)
        with session.graph.as_default():
            v1.saved_model.load(session, meta.meta_info_def.tags, folder, clear_devices=True)
            for name in by_name:
                _restore(session, name, f"{folder}/variables/variables")
        session.run(initializers)
        return f"TensorFlow {tf.__version__}"

    def run(self, folder: str, fetches: dict[str, str], feeds: dict[str, Any]) -> Any:
        return self._sessions[folder].run(fetches, feeds)


def _keep_only(
    meta: Any, nodes: set[str], functions: set[str], paths: dict[str, bytes], restores: bool
) -> None:
    """Drop all that the guard has not seen, since even importing a graph evaluates some ops."""
    graph, library = meta.graph_def, meta.graph_def.library
    graph.node.sort(key=lambda node: node.name not in nodes)
    del graph.node[sum(node.name in nodes for node in graph.node) :]
    library.function.sort(key=lambda function: function.signature.name not in functions)
    del library.function[sum(f.signature.name in functions for f in library.function) :]
    del library.gradient[:], meta.asset_file_def[:]
    for node in graph.node:
        node.attr.pop("_class", None)
        if node.name in paths:
            node.op = "Const"
            node.attr.clear()
            del node.input[:]
            node.attr["dtype"].type = tf.string.as_datatype_enum
            node.attr["value"].tensor.CopyFrom(tf.make_tensor_proto(paths[node.name]))
    for key in set(meta.collection_def).difference(_INIT_COLLECTIONS):
        del meta.collection_def[key]
    if not restores:
        meta.ClearField("saver_def")


def _restore(session: Any, name: str, checkpoint: str) -> None:
    """Give a variable that no saver restores the value that has its name."""
    node = session.graph.get_operation_by_name(name)
    value = tf.train.load_variable(checkpoint, node.get_attr("shared_name").decode() or name)
    fed = v1.placeholder(node.get_attr("dtype"))
    if node.type == "VarHandleOp":
        assign = tf.raw_ops.AssignVariableOp(resource=node.outputs[0], value=fed)
    else:
        assign = tf.raw_ops.Assign(ref=node.outputs[0], value=fed).op
    session.run(assign, {fed: value})


def _serve() -> None:
    # A graph may print to standard output, so the answers take a descriptor of their own.
    answers, sessions = os.fdopen(int(sys.argv[1]), "wb"), Sessions()
    while True:
        pickle.dump(sessions.answer(*pickle.load(sys.stdin.buffer)), answers)
        answers.flush()


if __name__ == "__main__":
    _serve()
