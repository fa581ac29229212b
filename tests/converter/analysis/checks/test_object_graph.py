"""With an object graph, the checks follow `tf.saved_model.load`."""

import copy
import shutil

import pytest
import tensorflow as tf

from tests.support.documents import exported, found, function, imported, node

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    model = tf.Module()
    signature = [tf.TensorSpec([2]), tf.TensorSpec([2])]
    model.f = tf.function(lambda x, y: -(x * y), input_signature=signature, autograph=False)
    tf.saved_model.save(model, str(folder), signatures={})
    return folder, imported((folder / "saved_model.pb").read_bytes())


def setting(*path, to):
    """Changes the function, at a path whose first step may be an op."""

    def change(document, body):
        holder = {n["op"]: n for n in body["nodes"]} | body
        for step in path[:-1]:
            holder = holder[step]
        holder[path[-1]] = to(body) if callable(to) else to

    return change


def adding(*functions):
    return lambda document, body: document["functions"].extend(functions)


def caller(id, callee):
    attrs = {"f": {"func": {"function": callee}}, "Tout": {"types": ["float32"]}}
    body = function(id, node("n", "PartitionedCall", "x", attrs=attrs), returns="n")
    body["results"][0]["tfg.type"] = "float32"
    return body


def annotated(callee):
    return setting("Neg", "attrs", "_f", to={"func": {"function": callee}})


def input_shapes(*shapes):
    return setting("attrs", "tf._input_shapes", to={"shapes": shapes})


def negating(edge):
    return function("g", node("n", "Neg", edge, attrs={"T": {"type": "float32"}}), returns="n")


LOADS = {
    "nothing": adding(),
    "an unused function": adding(negating("x"), caller("h", "g")),
    "a result with an underscore": setting("results", 0, "tfg.name", to="_y"),
    "an edge to an element": setting("Neg", "inputs", to=["mul:z:0"]),
    "no input shapes": input_shapes(),
    "surplus input shapes": input_shapes([2], [2], [2]),
    "a device that both read": setting("Neg", "device", to="/device:CPU:0"),
}
REFUSED = {
    "a node with an underscore": setting("Neg", "name", to="_neg"),
    "an arg with an underscore": setting("args", 0, "tfg.name", to="_x"),
    "a fault in an unused function": adding(negating("nowhere")),
    "too few input shapes": input_shapes([2]),
    "an arg without a shape": setting("args", 0, "attrs", to={"tf._output_shapes": {"shapes": []}}),
    "an impossible shape": setting("Neg", "attrs", "_output_shapes", to={"shapes": [[-2]]}),
    "too few output shapes": setting("Neg", "attrs", "_output_shapes", to={"shapes": []}),
    "a whole output": setting("Neg", "inputs", to=["mul:z"]),
    "a whole output returned": setting("results", 0, "value", to="mul:z"),
    "an element of an arg": setting("Mul", "hints", to={"source_inputs": ["x:0", "y"]}),
    "recursion": adding(caller("g", "g")),
    "mutual recursion": adding(caller("g", "h"), caller("h", "g")),
    "an annotation that names nothing": annotated("nowhere"),
    "an annotation that names an op": annotated("Neg"),
    "an empty annotation": annotated(""),
    "a device that Python refuses": setting("Neg", "device", to="/device:CPU"),
}


@pytest.mark.parametrize("name", LOADS | REFUSED)
def test_export_refuses_what_the_loader_does(saved, tmp_path, name):
    folder, document = saved[0], copy.deepcopy(saved[1])
    [body] = [f for f in document["functions"] if any(n["op"] == "Mul" for n in f["nodes"])]
    (LOADS | REFUSED)[name](document, body)
    shutil.copytree(folder, tmp_path, dirs_exist_ok=True)
    (tmp_path / "saved_model.pb").write_bytes(exported(document, force=True).model)
    if name in LOADS:
        assert found(document) == []
        assert tf.saved_model.load(str(tmp_path)).f([1.0, 2.0], [3.0, 4.0]).numpy()[1] == -8
        return
    assert found(document)
    with pytest.raises((ValueError, KeyError, IndexError)):
        tf.saved_model.load(str(tmp_path))
    del document["meta_graph"]["object_graph"]
    assert found(document) == []
