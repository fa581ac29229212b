import json

import numpy as np
import pytest
import tensorflow as tf

from graphdef_ir import dump_document, export_model, import_json, merge_documents
from tests.support import judge, models
from tests.support.documents import constant, function, graph, imported, node, placeholder, refused
from tests.support.models import X, v1


def parts(a, b):
    return [{"prefix": "a", "document": a}, {"prefix": "b", "document": b}]


def merged(a, b, *connect):
    connections = [{"from": source, "to": target} for source, target in connect]
    return merge_documents(parts(a, b), connections).document


def calling(op):
    inner = function("inner", node("n", op, "x"), returns="n")
    outer = function("outer", node("n", "inner", "x"), returns="n")
    same = function("same", node("n", "Abs", "x"), returns="n")
    nodes = placeholder("x"), node("h", "same", "x"), node("y", "outer", "h")
    return graph(*nodes, functions=[outer, inner, same])


def test_functions_of_one_name_are_shared_only_if_all_that_they_call_is_equal():
    document = merged(calling("Neg"), calling("Square"))
    assert [f.id for f in document.functions] == ["outer", "inner", "same", "outer_1", "inner_1"]
    feeds = {"a/x:0": 3, "b/x:0": 3}
    assert judge.run(export_model(document).model, ["a/y:0", "b/y:0"], feeds) == [-3, 9]


def test_a_third_part_shares_with_the_second():
    listed = [
        *parts(calling("Neg"), calling("Square")),
        {"prefix": "c", "document": calling("Square")},
    ]
    document = merge_documents(listed).document
    assert len(document.functions) == 5
    assert judge.run(export_model(document).model, "c/y:0", {"c/x:0": 3}) == 9


def test_two_builds_that_differ_inside_a_traced_function():
    sample = models.with_cond()
    a = import_json(sample.graph_def)
    b = a.replace(b'"values":[2.0]', b'"values":[5.0]')
    fetches = [f"{prefix}/{sample.fetches[0]}" for prefix in "ab"]
    ya, yb = judge.run(export_model(merged(a, b)).model, fetches, {"a/x:0": X, "b/x:0": X})
    assert (ya.tolist(), yb.tolist()) == ((2 * X).tolist(), (5 * X).tolist())


def test_two_loops_of_one_frame_name_run_one_after_the_other():
    loop = import_json(models.with_v1_loop().graph_def)
    document = merged(loop, loop, ("a/y", "b/x"))
    assert "b/x" not in [n.id for n in document.graph.nodes]
    assert (
        judge.run(export_model(document).model, "b/y:0", {"a/x:0": X}).tolist() == (64 * X).tolist()
    )


@pytest.mark.parametrize("use_resource", [True, False])
def test_two_variables_of_one_name_stay_two(use_resource):
    def build(value):
        with tf.Graph().as_default() as built:
            tf.identity(v1.Variable(value, name="v", use_resource=use_resource), name="y")
            v1.global_variables_initializer()
        return import_json(built.as_graph_def())

    model = export_model(merged(build(1.0), build(2.0))).model
    assert judge.run(model, ["a/y:0", "b/y:0"], first=["a/init", "b/init"]) == [1, 2]


def test_a_shared_name_inside_a_function_is_kept_apart_too():
    def build(value):
        kind = {"dtype": {"type": "float32"}}
        handle = node(
            "v",
            "VarHandleOp",
            attrs=kind | {"shape": {"shape": []}, "shared_name": {"string": "v"}},
        )
        read = function("read", handle, node("r", "ReadVariableOp", "v", attrs=kind), returns="r")
        nodes = constant("c", value), node("init", "AssignVariableOp", "v", "c")
        return graph(
            handle, *nodes, node("y", "read", "c"), functions=[read | {"is_stateful": True}]
        )

    model = export_model(merged(build(1.0), build(2.0))).model
    assert judge.run(model, ["a/y:0", "b/y:0"], first=["a/init", "b/init"]) == [1, 2]


def test_each_part_keeps_its_own_implementations_of_an_interface():
    def build(op):
        def implementation(device):
            attrs = {"api_implements": "cell", "api_preferred_device": device}
            attrs = {f"tf.{key}": {"string": text} for key, text in attrs.items()}
            return function(device, node("n", op, "x"), returns="n", attrs=attrs)

        attrs = {"f": {"func": {"function": "GPU"}}, "Tout": {"types": ["float32"]}}
        call = node("y", "PartitionedCall", "x", attrs=attrs)
        return graph(
            placeholder("x"),
            call,
            node("z", "Identity", "y"),
            functions=[*map(implementation, ("CPU", "GPU"))],
        )

    model = export_model(merged(build("Neg"), build("Square"))).model
    assert judge.run(model, ["a/z:0", "b/z:0"], {"a/x:0": 3, "b/x:0": 3}) == [-3, 9]


def test_a_result_feeds_an_arg():
    def build(op):
        args, results = [{"id": "x", "tfg.type": "float32"}], [{"tfg.name": "y", "value": "n"}]
        return graph(node("n", op, "x"), args=args, results=results)

    document = merged(build("Square"), build("Neg"), ("a/y", "b/x"))
    assert judge.call(export_model(document, kind="function_def").model, 3.0) == [9, -9]


def test_a_wider_output_drops_the_shapes_that_were_recorded_for_the_input():
    def build(shape, add_shapes=True):
        with tf.Graph().as_default() as built:
            y = tf.negative(v1.placeholder(tf.float32, shape, name="x"), name="y")
            tf.raw_ops.Shape(input=y, name="shape")
        return import_json(built.as_graph_def(add_shapes=add_shapes))

    unrecorded = merged(build([None, 4], add_shapes=False), build([1, 4]), ("a/y", "b/x"))
    assert judge.load(export_model(unrecorded).model).get_tensor_by_name("b/y:0").shape[0] is None
    model = export_model(merged(build([None, 4]), build([1, 4]), ("a/y", "b/x"))).model
    assert judge.run(model, "b/shape:0", {"a/x:0": np.ones((5, 4))}).tolist() == [5, 4]
    connect = [{"from": "a/y", "to": "b/x"}]
    assert refused(merge_documents, parts(build([2]), build([3])), connect).code == "shape-mismatch"


def test_an_old_graphs_empty_shape_still_means_any_shape():
    x = node("x", "Placeholder", attrs={"dtype": {"type": "float32"}, "shape": {"shape": []}})
    new = graph(x, node("y", "Neg", "x"))
    model = export_model(merged(new | {"versions": {"producer": 21}}, new)).model
    assert judge.refusal(model, ["a/y:0"], {"a/x:0": X}) is None
    assert "Cannot feed" in judge.refusal(model, ["b/y:0"], {"b/x:0": X})


def test_detached_weights_come_from_the_model_of_both():
    model = export_model(graph(constant("w", list(range(300))), node("y", "Neg", "w"))).model
    part = imported(model, weights="detach")
    document = json.loads(dump_document(merged(part, part)))
    assert "detached" in document["graph"]["nodes"][2]["attrs"]["value"]["tensor"]
    assert judge.run(export_model(document, weights=model).model, "b/y:0")[299] == -299


@pytest.mark.parametrize(
    ("connect", "code", "pointer"),
    [
        ([("a/z", "b/x")], "unknown-node", "/connect/0/from"),
        ([("a/y", "b/y")], "invalid-edit", "/connect/0/to"),
        ([("a/y", "b/i")], "dtype-mismatch", "/connect/0"),
        ([("a/y", "b/x"), ("a/x", "b/x")], "merge-conflict", "/connect/1/to"),
        ([("a/y", "b/x"), ("b/y", "a/x")], "cycle", "/connect"),
    ],
)
def test_a_connection_that_cannot_be(connect, code, pointer):
    part = graph(placeholder("x"), placeholder("i", "int32"), node("y", "Neg", "x"))
    fault = refused(merged, part, part, *connect)
    assert (fault.code, fault.pointer) == (code, pointer)


def test_each_part_needs_its_own_prefix():
    part = {"document": graph(placeholder("x")), "prefix": "a"}
    assert refused(merge_documents, [part, part | {"prefix": "a/"}]).pointer == "/parts/1/prefix"


def test_two_compiled_clusters_stay_two():
    with tf.Graph().as_default() as built:
        x = v1.placeholder(tf.float32, [4], name="x")
        tf.identity(tf.xla.experimental.compile(lambda y: [y * 2], [x])[0] + 1, name="y")
    part = import_json(built.as_graph_def())
    model = export_model(merged(part, part, ("a/y", "b/x"))).model
    assert judge.run(model, "b/y:0", {"a/x:0": X}).tolist() == (4 * X + 3).tolist()


def test_two_channels_of_one_name_stay_two():
    cpu = {"string": "/job:localhost/replica:0/task:0/device:CPU:0"}
    ends = {"send_device": cpu, "recv_device": cpu, "send_device_incarnation": {"int": 1}}
    attrs = ends | {"tensor_name": {"string": "t"}}
    receive = node("r", "Recv", attrs=attrs | {"tensor_type": {"type": "float32"}})
    send = node("s", "Send", "x", attrs=attrs)
    part = graph(placeholder("x"), send, receive)
    model = export_model(merged(part, part)).model
    feeds = {"a/x:0": 1, "b/x:0": 2}
    assert judge.run(model, ["a/r:0", "b/r:0", "b/s", "a/s"], feeds)[:2] == [1, 2]
    changes = merge_documents(parts(graph(placeholder("x"), send), part)).changes
    assert ["'a/t'" in change.message for change in changes] == [True]


def test_names_in_attrs_get_the_prefix():
    tokens = {"_xla_token_input_nodes": {"strings": ["x", "_xla_token_arg_node"]}}
    clusters = {key: {"string": "c"} for key in ("_tpu_replicate", "_XlaScope")}
    part = graph(placeholder("x"), node("y", "Neg", "x", attrs=tokens | clusters))
    attrs = merged(part, part).graph.nodes[3].attrs
    assert attrs["_xla_token_input_nodes"].strings == ["b/x", "_xla_token_arg_node"]
    assert [attrs[key].string for key in clusters] == ["b/c", "b/c"]


def test_merge_refuses_to_lose_the_values_of_variables(tmp_path):
    models.save_tf1_model(tmp_path)
    saved, other = import_json(tmp_path), graph(placeholder("x"))
    fault = refused(merge_documents, parts(saved, other))
    assert (fault.pointer, "Freeze this part" in fault.message) == ("/parts/0", True)
    assert merge_documents(parts(import_json(export_model(saved, kind="graph_def").model), other))


def test_a_part_may_use_what_another_one_defines():
    library = {
        "ir_version": 1,
        "kind": "function_library",
        "functions": calling("Neg")["functions"],
    }
    glue = graph(node("z", "outer", "a/x"), node("out", "Identity", "z"))
    listed = [*parts(graph(placeholder("x")), library), {"document": glue}]
    document = merge_documents(listed).document
    assert judge.run(export_model(document).model, "out:0", {"a/x:0": 3}) == -3
