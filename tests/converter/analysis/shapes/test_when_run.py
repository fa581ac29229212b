"""Real tensors fit what is inferred, and equal symbols are equal sizes, in functions too."""

import numpy as np
import pytest
import tensorflow as tf

from graphdef_ir.converter.ir.order import reachable
from tests.support import judge, keras_models
from tests.support.generated import generate, run_steps, seeds
from tests.support.inferred import Inferred, traced, with_asserts
from tests.support.motifs import AS_WRITTEN

pytestmark = pytest.mark.slow

BATCHES = 1, 2, 5


def before(inferred, edges):
    nodes = reachable([inferred.value(edge).producer for edge in edges], lambda n: n.predecessors)
    return [node for node in inferred.module.graph.nodes if node in nodes]


def without_records(graph_def):
    for function in graph_def.library.function:
        function.attr.pop("_input_shapes", None)
        function.ClearField("arg_attr")
        for arg in (*function.signature.input_arg, *function.signature.output_arg):
            arg.ClearField("handle_data")
    bodies = [function.node_def for function in graph_def.library.function]
    for node in (node for nodes in (graph_def.node, *bodies) for node in nodes):
        node.attr.pop("_output_shapes", None)
        if node.op.endswith(("While", "If")):
            node.attr.pop("output_shapes", None)
    return graph_def


def keras_graph(name):
    saved = keras_models.saved(name)
    model = judge.parse((saved.folder / "saved_model.pb").read_bytes(), "saved_model")
    without_records(model.meta_graphs[0].graph_def)
    return saved, model


@pytest.mark.parametrize("name", keras_models.SMALL)
def test_a_keras_model_gets_its_output_shapes_through_its_calls(name):
    saved, model = keras_graph(name)
    inferred = Inferred(model)
    signature = model.meta_graphs[0].signature_def["serving_default"]
    batches = {inferred.dims(info.name)[0] for info in signature.inputs.values()}
    for key, info in signature.outputs.items():
        batch, *rest = inferred.dims(info.name)
        assert rest == list(saved.outputs[key].shape[1:])
        # Any one of several inputs may have a batch of 1 and be broadcast.
        assert batch in batches or len(batches) > 1
    assert not inferred.faults


@pytest.mark.parametrize("name", ["cnn", "masked_lstm", "transformer"])
def test_keras_models(name):
    saved, model = keras_graph(name)
    meta = model.meta_graphs[0]
    signature, saver = meta.signature_def["serving_default"], meta.saver_def
    inferred = Inferred(meta.graph_def)
    outputs = [info.name for info in signature.outputs.values()]
    graph_def, asserts = with_asserts(inferred, before(inferred, outputs))
    checkpoint = str(saved.folder / "variables" / "variables")
    with tf.compat.v1.Session(graph=judge.load(graph_def), config=AS_WRITTEN) as session:
        session.run(saver.restore_op_name, {saver.filename_tensor_name: checkpoint})
        for batch in BATCHES:
            rows = np.arange(batch) % 3
            feeds = {i.name: saved.inputs[key][rows] for key, i in signature.inputs.items()}
            assert len(session.run([outputs, asserts], feeds)[0][0]) == batch


@pytest.mark.parametrize("seed", seeds(8))
def test_generated_graphs(seed):
    generated = generate(seed)
    inferred = Inferred(generated.graph_def, use_recorded=seed % 2)
    assert not inferred.faults
    graph_def, asserts = with_asserts(inferred, before(inferred, generated.outputs))
    assert asserts
    run_steps(graph_def, asserts, map(generated.feeds, BATCHES), first=generated.init)


def test_a_wrong_claim_is_noticed():
    inferred = traced(lambda x, z: x + z, [None], [None])
    claim = inferred.shapes.type(inferred.value("x"))
    inferred.shapes.type = lambda value: claim
    graph_def, asserts = with_asserts(inferred, before(inferred, ["y"]))
    judge.run(graph_def, asserts, {"x:0": [1, 2], "x_1:0": [1, 2]})
    with pytest.raises(tf.errors.InvalidArgumentError, match="is not"):
        judge.run(graph_def, asserts, {"x:0": [1], "x_1:0": [1, 2]})
