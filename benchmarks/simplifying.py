"""`simplify` against Grappler, on Keras models as TensorFlow's own freezer writes them."""

from functools import partial

import tensorflow as tf
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2
from tensorflow.python.grappler import tf_optimizer

from benchmarks.measuring import against, best_times, collector_paused, print_table
from graphdef_ir import edit_document, export_model
from tests.support import judge, keras_models
from tests.support.simplifying import all_nodes

MODELS = {
    "MobileNetV2": "mobilenet_v2",
    "EfficientNetB0": "efficientnet_b0",
    "U-Net": "unet",
    "Transformer": "transformer",
    "LSTM": "lstm",
    "GRU": "gru",
}
PASSES = ["function", "constfold", "arithmetic", "dependency", "loop"]


def frozen_by_tensorflow(name):
    """The GraphDef, and the names of its inputs and outputs."""
    loaded = tf.saved_model.load(str(keras_models.saved(name).folder))
    signature = loaded.signatures["serving_default"]
    frozen = convert_variables_to_constants_v2(signature, lower_control_flow=False)
    names = ([tensor.op.name for tensor in tensors] for tensors in (frozen.inputs, frozen.outputs))
    return frozen.graph.as_graph_def(), *names


def grappler(model, outputs, *, lower=False):
    """Return a job that runs Grappler and nothing else.

    With `lower`, it turns loops into Switch and Merge, as it does by default.
    """
    meta = tf.compat.v1.MetaGraphDef(graph_def=model)
    meta.collection_def["train_op"].node_list.value.extend(outputs)
    for node in () if lower else all_nodes(meta.graph_def):
        node.attr.pop("_lower_using_switch_merge", None)
    config = tf.compat.v1.ConfigProto()
    config.graph_options.rewrite_options.optimizers.extend(PASSES)
    config.graph_options.rewrite_options.min_graph_nodes = -1
    return partial(tf_optimizer.OptimizeGraph, config, meta)


def by_grappler(model, outputs, *, lower=False):
    return grappler(model, outputs, lower=lower)()


def simplified(model):
    """From bytes to bytes. Grappler too parses and serializes the model in its time."""
    return export_model(edit_document(model, simplify=True)).model


def compared(name):
    """The node counts: frozen, after Grappler and after `simplify`. Then the two times."""
    model, _, outputs = frozen_by_tensorflow(name)
    theirs = min(len(all_nodes(by_grappler(model, outputs, lower=x))) for x in (False, True))
    ours = partial(simplified, model.SerializeToString())
    counts = len(all_nodes(model)), theirs, len(all_nodes(judge.parse(ours())))
    with collector_paused():
        return [*counts, *best_times(grappler(model, outputs), ours, rounds=5)]


def run():
    rows = {title: compared(name) for title, name in MODELS.items()}
    rows["All"] = [sum(column) for column in zip(*rows.values(), strict=True)]
    print_table(
        "Simplifying",
        ["Model", "Nodes", "After Grappler", "After simplify", "Grappler", "simplify"],
        (
            [title, *(f"{n:,}" for n in counts), f"{peer * 1000:,.0f} ms", against(peer, ours)]
            for title, (*counts, peer, ours) in rows.items()
        ),
    )
