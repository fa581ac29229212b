"""Compares what ONNX Runtime computes from our file with what TensorFlow does from the graph."""

import numpy as np
import onnx
import onnxruntime
import tensorflow as tf

from graphdef_ir import freeze_model

v1 = tf.compat.v1
_TOLERANCES = {"float16": 1e-2, "bfloat16": 5e-2}
# Without Grappler, TensorFlow runs the graph as it is written.
_CONFIG = v1.ConfigProto(graph_options={"rewrite_options": {"disable_meta_optimizer": True}})


def session(model):
    """Of a file's bytes, which must pass the checker."""
    onnx.checker.check_model(model, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    return onnxruntime.InferenceSession(model, options)


def run(frozen, inputs, runner=None):
    """The outputs by key, for the inputs by key."""
    feeds = {frozen.inputs[key]: _with_text(value) for key, value in inputs.items()}
    outputs = (runner or session(frozen.model)).run(list(frozen.outputs.values()), feeds)
    return dict(zip(frozen.outputs, outputs, strict=True))


def assert_same(found, wanted, tolerance=1e-5):
    """The keys, dtypes, shapes and values."""
    assert found.keys() == wanted.keys()
    for key, expected in wanted.items():
        given, expected = _with_text(found[key]), _with_text(expected)
        assert (given.dtype, given.shape) == (expected.dtype, expected.shape), key
        if expected.dtype.kind == "f":
            limit = max(tolerance, _TOLERANCES.get(expected.dtype.name, 0))
            np.testing.assert_allclose(given, expected, limit, limit, err_msg=key)
        else:
            np.testing.assert_array_equal(given, expected, err_msg=key)


def traced(function, *inputs, shapes=None):
    """A graph with the inputs `x0`, `x1`… and the outputs `y0`, `y1`…, and those two lists."""
    with tf.Graph().as_default() as graph:
        pairs = enumerate(zip(inputs, shapes or [x.shape for x in inputs], strict=True))
        xs = [v1.placeholder(tf.as_dtype(x.dtype), shape, f"x{i}") for i, (x, shape) in pairs]
        ys = [tf.identity(y, f"y{i}") for i, y in enumerate(tf.nest.flatten(function(*xs)))]
    return graph, [x.op.name for x in xs], [y.op.name for y in ys]


def check(function, *inputs, shapes=None, others=(), tolerance=1e-5, ops="", **options):
    """Converts `function`, and compares the numbers for `inputs` and for each list in `others`.

    Without `shapes`, it does so with fixed sizes, and then with all sizes free. Returns the model.
    `ops` names, with spaces between, the ops that this is a case of. The graph must have them.
    """
    inputs = [np.asarray(x) for x in inputs]
    free = [[None] * x.ndim for x in inputs]
    for chosen in [shapes] if shapes else [[x.shape for x in inputs], free]:
        graph, names, outputs = traced(function, *inputs, shapes=chosen)
        graph_def = graph.as_graph_def()
        bodies = [graph_def.node, *(f.node_def for f in graph_def.library.function)]
        assert set(ops.split()) <= {node.op for body in bodies for node in body}
        frozen = freeze_model(graph_def, extract=outputs, encoding="onnx", **options)
        runner = session(frozen.model)
        with v1.Session(graph=graph, config=_CONFIG) as judge:
            for arrays in [inputs, *(others if shapes or chosen is free else ())]:
                fed = dict(zip(names, map(np.asarray, arrays), strict=True))
                feeds = {f"{name}:0": array for name, array in fed.items()}
                wanted = judge.run({name: f"{name}:0" for name in outputs}, feeds)
                found = run(frozen, {key: fed[key] for key in frozen.inputs}, runner)
                assert_same(found, wanted, tolerance)
    return onnx.load_from_string(frozen.model)


def op_types(model):
    """Those of the main graph of a `ModelProto`, in order."""
    return [node.op_type for node in model.graph.node]


def _with_text(value):
    """ONNX Runtime takes and gives strings as `str`."""
    array = np.asarray(value)
    if array.dtype.kind not in "OSU":
        return array
    texts = [item.decode() if isinstance(item, bytes) else str(item) for item in array.flat]
    return np.array(texts, object).reshape(array.shape)
