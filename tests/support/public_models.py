"""The public SavedModels, and inputs for their signatures, which are not known beforehand."""

import os
from pathlib import Path

import numpy as np
import tensorflow as tf

from tests.support.tools import IS_DEEP_RUN

MODELS = Path(os.environ.get("GRAPHDEF_IR_MODELS", "no-models"))
# TensorFlow takes as long to load either of these as to load all the others.
TAXI, LSTM = "tfx__export_chicago-taxi", "TensorFlow.NET__lstm_from_sequential"


def folders(*, only_if_deep=()):
    found = sorted({path.parent for path in MODELS.glob("*/saved_model.pb*")})
    return [folder for folder in found if IS_DEEP_RUN or folder.name not in only_if_deep]


def signature_names(folder, meta):
    """Those worth running. The taxi's four are heads on one net, and each takes seconds."""
    if folder.name == TAXI and not IS_DEEP_RUN:
        return ["predict"]
    return sorted({*meta.signature_def} - {"__saved_model_init_op"})


def sample(tensor, meta):
    shape = [1] if tensor.shape.rank is None else [size or 1 for size in tensor.shape]
    if tensor.dtype == tf.string:
        return np.full(shape, _example(meta.graph_def), object)
    return np.random.default_rng(0).uniform(1, 5, shape).astype(tensor.dtype.as_numpy_dtype)


def _example(graph):
    """One with a value for each feature that the model parses."""
    example = tf.train.Example()
    for body in (graph.node, *(function.node_def for function in graph.library.function)):
        texts = {n.name: n.attr["value"].tensor.string_val for n in body if n.op == "Const"}
        for parser in (node for node in body if node.op.startswith("ParseExample")):
            keys = [key for edge in parser.input[2:] for key in texts.get(edge.split(":")[0], ())]
            types = [*parser.attr["sparse_types"].list.type, *parser.attr["Tdense"].list.type]
            for key, dtype in zip(keys, map(tf.as_dtype, types), strict=False):
                feature = example.features.feature[key.decode()]
                numbers = feature.float_list if dtype.is_floating else feature.int64_list
                if dtype == tf.string:
                    feature.bytes_list.value[:] = [b"Cash"]
                else:
                    numbers.value[:] = [3]
    return example.SerializeToString()
