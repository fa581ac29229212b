"""`propagate_devices`, `place_constants` and `set_device`."""

import numpy as np
import pytest
import tensorflow as tf

from graphdef_ir import edit_document, inspect_model
from tests.support import judge
from tests.support.command import run
from tests.support.documents import (
    by_id,
    constant,
    edited,
    exported,
    function,
    graph,
    imported,
    node,
    placeholder,
    refused,
)
from tests.support.placement import run_placed

v1 = tf.compat.v1
ZERO, ONE, GPU = "/device:CPU:0", "/device:CPU:1", "/device:GPU:0"
PROPAGATE, CONSTANTS = {"edit": "propagate_devices"}, {"edit": "place_constants"}
FLOAT = {"dtype": {"type": "float32"}}


def move(to=ONE, **keys):
    return {"edit": "set_device", "to": to, **keys}


def devices(document, *edits):
    """Of the nodes that have one, in the graph and in the functions."""
    after = edited(document, *edits)
    nodes = (node for body in (after["graph"], *after["functions"]) for node in body["nodes"])
    return {node["id"]: node["device"] for node in nodes if "device" in node}


def said(document, *edits):
    return [(change.node, change.message) for change in edit_document(document, edits).changes]


def on(device, *ids):
    return dict.fromkeys(ids, device)


def variable(id, **keys):
    attrs = FLOAT | {"shape": {"shape": []}, "shared_name": {"string": id}}
    return node(id, "VarHandleOp", attrs=attrs, **keys)


def read(id, handle, **keys):
    return node(id, "ReadVariableOp", handle, attrs=FLOAT, **keys)


def call(id, callee, *inputs, **keys):
    attrs = {"f": {"func": {"function": callee}}, "Tout": {"types": ["float32"]}}
    return node(id, "StatefulPartitionedCall", *inputs, attrs=attrs, **keys)


def reader(*nodes, returns):
    """The function `f` of the variable `h`."""
    return function("f", *nodes, returns=returns) | {"args": [{"id": "h", "tfg.type": "resource"}]}


def test_a_node_takes_the_device_on_which_its_inputs_agree():
    document = graph(
        placeholder("a", device="/cpu:1"),
        placeholder("b", device="/job:*/device:CPU:01"),
        placeholder("other", device=ZERO),
        placeholder("unplaced"),
        constant("two", 2),
        node("four", "Square", "two"),
        node("sum", "AddN", "a", "b", "four", control_inputs=["other"]),
        node("disagrees", "AddV2", "sum", "other"),
        node("after", "AddV2", "disagrees", "sum"),
        node("unknown", "AddV2", "sum", "unplaced"),
    )
    assert devices(document, PROPAGATE) == devices(document) | on("/cpu:1", "sum")
    assert said(document, PROPAGATE) == [(None, "Placed 1 node on '/cpu:1'.")]


def test_devices_go_from_args_to_results():
    args = [{"id": "x", "tfg.type": "float32", "tf.device": "/device:TPU:0"}]
    results = [{"value": "same"}, {"value": "sine"}]
    document = graph(
        node("same", "Identity", "x"), node("sine", "Sin", "x"), args=args, results=results
    )
    after = edited(document, PROPAGATE)["graph"]
    assert [result.get("tf.device") for result in after["results"]] == ["/device:TPU:0", None]
    assert said(document, PROPAGATE)[1] == (
        "sine",
        "Left without a device: this 'Sin' may not run on a TPU.",
    )


@pytest.mark.parametrize("v2", [False, True])
def test_devices_go_through_calls_conds_and_loops(v2):
    double = tf.function(lambda x: x + x)

    def body(i, x):
        return i + 1, tf.cond(x > 4.0, lambda: tf.sqrt(x), lambda: tf.square(double(x)))

    v1.enable_control_flow_v2() if v2 else v1.disable_control_flow_v2()
    try:
        with tf.Graph().as_default() as built:
            with tf.device(ONE):
                x = v1.placeholder(tf.float32, [], "x")
            tf.negative(tf.while_loop(lambda i, _: i < 3, body, [0, x])[1], "y")
    finally:
        v1.enable_control_flow_v2()
    source = built.as_graph_def()
    placed = edited(imported(source), PROPAGATE, CONSTANTS)
    before, after = (run_placed(model, ["y:0"], {"x:0": 1.5}) for model in (source, placed))
    assert after.values == before.values
    for found, cpu in ((before, 0), (after, 1)):
        ends = ("y", "/Sqrt", "/Square", "/Greater")
        ran = [{on for name, on in found.cpus.items() if name.endswith(end)} for end in ends[1:]]
        assert [*ran, {found.cpus["y"]}] == [{cpu}] * 4


def test_a_function_with_callers_on_two_devices_runs_on_that_of_each():
    document = graph(
        placeholder("a", device=ZERO),
        placeholder("b", device=ONE),
        *(call(f"f{x}", "f", x) for x in "ab"),
        *(node(f"y{x}", "Abs", f"f{x}") for x in "ab"),
        functions=[function("f", node("n", "Neg", "x"), returns="n")],
    )
    assert devices(document, PROPAGATE) == on(ZERO, "a", "fa", "ya") | on(ONE, "b", "fb", "yb")


def test_the_function_of_a_placed_call_stays_on_its_device():
    nodes = placeholder("a", device=ZERO), call("c", "f", "a", device=ONE)
    document = graph(*nodes, functions=[function("f", node("n", "Neg", "x"), returns="n")])
    assert devices(document, PROPAGATE)["n"] == ONE


def test_a_function_that_something_else_runs_gets_no_device_from_its_callers():
    nodes = placeholder("a", device=ONE), call("c", "f", "a")
    document = graph(*nodes, functions=[function("f", node("n", "Neg", "x"), returns="n")])
    assert "n" in devices(document, PROPAGATE)
    document["graph"]["nodes"].append(node("m", "Custom", attrs={"f": {"func": {"function": "f"}}}))
    assert "n" not in devices(document, PROPAGATE)


def test_colocation_goes_before_the_inputs():
    document = graph(
        placeholder("x", device=ZERO),
        placeholder("z", device=ONE),
        node("tied", "Neg", "x", colocate_with=["z"]),
        node("torn", "Neg", "x"),
        node("twin", "Neg", "z", colocate_with=["torn"]),
        variable("v", device=ONE),
        node("write", "AssignVariableOp", "v", "x"),
        variable("w"),
        node("free", "AssignVariableOp", "w", "z"),
    )
    assert devices(document, PROPAGATE) == on(ZERO, "x") | on(ONE, "z", "tied", "v", "write")


NCHW = {"data_format": {"string": "NCHW"}}


@pytest.mark.parametrize(
    ("device", "dtype", "last", "propagates", "moves"),
    [
        (GPU, "float32", node("n", "MatMul", "x", "x"), True, True),
        (GPU, "int32", node("n", "MatMul", "x", "x"), False, False),
        (GPU, "float32", node("n", "AsString", "x"), False, False),
        (GPU, "float32", call("n", "f", "x"), False, False),
        (ONE, "float32", call("n", "f", "x"), True, True),
        ("/job:worker", "float32", node("n", "AsString", "x"), True, True),
        (ONE, "float32", node("n", "NcclReduce", "x"), False, False),
        (ONE, "float32", node("n", "BiasAdd", "x", "x", attrs=NCHW), False, True),
        (GPU, "float32", node("n", "Custom", "x"), False, True),
    ],
)
def test_no_node_gets_a_device_that_has_no_kernel_for_it(device, dtype, last, propagates, moves):
    f = function("f", node("s", "AsString", "x"), node("r", "StringToNumber", "s"), returns="r")
    document = graph(placeholder("x", dtype, device=device), last, functions=[f])
    for edit, expected in ((PROPAGATE, propagates), (move(device, scope="n"), moves)):
        assert ("n" in devices(document, edit)) == expected
        assert any(at == "n" for at, _ in said(document, edit)) != expected


def readers(*others, **keys):
    nodes = [
        node(id, "Neg", "c", device=d) for id, d in zip("abd", (ZERO, "/cpu:0", ONE), strict=True)
    ]
    return graph(constant("c", 2) | keys, *nodes, *others)


def test_a_constant_is_copied_once_to_each_device():
    placed = edited(readers(), CONSTANTS)
    ran = run_placed(placed, ["a:0", "b:0", "d:0"])
    assert ran.values == [-2] * 3
    assert {name: cpu for name, cpu in ran.cpus.items() if name[0] == "c"} == {"c": 0, "c_1": 1}
    assert [by_id(placed["graph"])[id]["inputs"] for id in "abd"] == [["c"], ["c"], ["c_1"]]


def test_a_constant_stays_for_a_reader_without_a_device():
    placed = by_id(edited(readers(node("free", "Neg", "c")), CONSTANTS)["graph"])
    sources = [placed[placed[id]["inputs"][0]].get("device") for id in ("free", "a", "b", "d")]
    assert sources == [None, ZERO, ZERO, ONE]


def test_a_constant_goes_where_its_reader_really_runs():
    write = node("write", "AssignVariableOp", "v", "c", device=ZERO)
    assert devices(graph(variable("v", device=ONE), constant("c", 2), write), CONSTANTS)["c"] == ONE


@pytest.mark.parametrize(
    ("document", "reason"),
    [
        (readers(colocate_with=["a"]), "colocated"),
        (readers(constant("i", [0], "int32"), node("w", "InplaceAdd", "c", "i", "a")), "in place"),
        (readers() | {"signatures": {"s": {"inputs": {"k": {"value": "c"}}}}}, "may be fed"),
        (graph(constant("c", "a", "string"), node("n", "Identity", "c", device=GPU)), "cannot run"),
    ],
)
def test_a_constant_that_must_not_be_copied_is_left(document, reason):
    assert edited(document, CONSTANTS) == edited(document)
    [(at, message)] = said(document, CONSTANTS)
    assert at == "c" and reason in message


PLACED = {"a": "/gpu:1", "b": "/job:w/task:1/device:GPU:1", "c": "/device:GPU:10", "d": "/job:ps"}


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"matching": "/device:GPU:1"}, "a b"),
        ({"matching": "gpu"}, "a b c"),
        ({"matching": "/job:w/gpu:*"}, "b"),
        ({"matching": "job:ps"}, "d"),
        ({"scope": "s"}, "s s/in"),
        ({"scope": "s/in/"}, "s/in"),
        ({}, "a b c d s s/in sum"),
    ],
)
def test_nodes_are_chosen_by_the_parts_of_their_device_or_by_scope(keys, expected):
    nodes = [placeholder(id, device=device) for id, device in PLACED.items()]
    document = graph(*nodes, *map(placeholder, ("s", "s/in", "sum")))
    assert devices(document, move("cpu:1", **keys)) == PLACED | on(ONE, *expected.split())


@pytest.mark.parametrize(
    ("edit", "code", "key", "hint"),
    [
        (move("gpu0"), "invalid-device", "to", "/device:GPU:0"),
        (move(""), "invalid-device", "to", "/device:GPU:0"),
        (move(matching="ps"), "invalid-device", "matching", "/job:worker"),
        (move(matching="GPU"), "nothing-to-edit", "matching", ZERO),
        (move(scope="dens"), "nothing-to-edit", "scope", "'dense'"),
    ],
)
def test_a_device_or_a_scope_that_names_nothing_is_refused(edit, code, key, hint):
    fault = refused(edit_document, graph(placeholder("dense/x", device=ZERO)), [edit])
    assert (fault.code, fault.pointer) == (code, f"/edits/0/{key}")
    assert hint in fault.message


def test_colocated_nodes_move_together():
    nodes = placeholder("x"), node("a", "Neg", "x", device=ZERO)
    document = graph(*nodes, node("b", "Neg", "a", device=ZERO, colocate_with=["a"]))
    assert run_placed(edited(document, move(scope="b")), ["b:0"], {"x:0": 1}).cpus["a"] == 1
    document["graph"]["nodes"][2]["device"] = ONE
    with pytest.raises(tf.errors.InvalidArgumentError, match="Cannot colocate"):
        run_placed(document, ["b:0"], {"x:0": 1})


def stateful():
    inner = read("r", "h", device=ZERO), node("n", "Neg", "r", device=ZERO, colocate_with=["r"])
    return graph(
        variable("v", device=ZERO),
        constant("three", 3),
        node("init", "AssignVariableOp", "v", "three", device=ZERO),
        call("y", "f", "v"),
        functions=[reader(*inner, returns="n")],
    )


def test_what_uses_a_variable_moves_with_it_even_in_a_function():
    assert devices(stateful(), move(scope="v")) == on(ONE, "v", "init", "r", "n")
    assert run_placed(edited(stateful(), move(scope="v")), ["y:0"], first=["init"]).values == [-3]


@pytest.mark.parametrize("scope", ["init", "n"])
def test_what_uses_a_variable_does_not_move_without_it(scope):
    assert devices(stateful(), move(scope=scope)) == devices(stateful())
    assert said(stateful(), move(scope=scope)) == [
        (scope, "Not moved: it must run where its variable or table is.")
    ]


def test_a_moved_call_does_not_tear_a_colocation_in_its_function():
    inner = node("a", "Neg", "x", device=ZERO), node("b", "Abs", "a", colocate_with=["a"])
    document = graph(
        placeholder("x"), call("y", "f", "x"), functions=[function("f", *inner, returns="b")]
    )
    assert devices(document, move(scope="y")) == on(ONE, "y") | on(ZERO, "a", "b")
    assert run_placed(edited(document, move(scope="y")), ["y:0"], {"x:0": -2}).values == [2]


@pytest.mark.parametrize(
    "scope", ["while/Merge", "while/NextIteration", "while/Enter", "while/Switch"]
)
def test_a_v1_loop_runs_when_one_of_its_nodes_is_moved(scope):
    v1.disable_control_flow_v2()
    try:
        with tf.Graph().as_default() as built:
            tf.identity(v1.while_loop(lambda i: i < 3.0, lambda i: i + 1.0, [0.0]), "y")
    finally:
        v1.enable_control_flow_v2()
    ran = run_placed(edited(imported(built.as_graph_def()), move(scope=scope)), ["y:0"])
    assert (ran.values, ran.cpus[scope]) == ([3], 1)


def test_a_graph_for_a_cluster_comes_to_run_on_one_machine(tmp_path, monkeypatch):
    setter = v1.train.replica_device_setter(2, worker_device="/job:worker/gpu:0")
    with tf.Graph().as_default() as built, v1.device(setter):
        w, b = (v1.Variable(np.float32(2), name=n, use_resource=n == "w") for n in "wb")
        tf.add(v1.placeholder(tf.float32, name="x") * w, b, name="y")
        v1.global_variables_initializer()
    monkeypatch.chdir(tmp_path)
    (tmp_path / "g.pb").write_bytes(built.as_graph_def().SerializeToString())
    listed = run("inspect g.pb").stdout.partition("On parameter servers")[2].split()[:6]
    assert listed == ["w", "VarHandleOp", "/job:ps/task:0", "b", "VariableV2", "/job:ps/task:1"]
    run("edit g.pb --set-device /job:ps=/cpu:1 --set-device /job:worker=/cpu:0 -o local.pb")
    ran = run_placed((tmp_path / "local.pb").read_bytes(), ["y:0"], {"x:0": 3}, first=["init"])
    assert (ran.values, ran.cpus["b"], ran.cpus["y"]) == ([8], 1, 0)
    assert "/job:" in judge.refusal(built.as_graph_def(), ["init"])


def test_inspect_lists_what_lies_on_parameter_servers():
    args = [
        {"id": "handle", "tfg.type": "resource", "tf.device": "/job:ps/task:2"},
        {"id": "tensor", "tfg.type": "float32", "tf.device": "/job:ps"},
    ]
    document = graph(
        variable("served", device="job:ps/cpu:0"),
        variable("tied", colocate_with=["served"]),
        variable("local", device="/job:psx"),
        read("overruled", "local", device="/job:ps"),
        *(call(f"of_{id}", "f", id) for id in ("handle", "local")),
        args=args,
        functions=[reader(read("r", "h"), returns="r")],
    )
    assert [
        (r.function, r.node, r.device) for r in inspect_model(document).on_parameter_servers
    ] == [
        (None, "handle", "/job:ps/task:2"),
        (None, "served", "/job:ps/device:CPU:0"),
        (None, "tied", "/job:ps/device:CPU:0"),
        ("f", "h", "/job:ps/task:2"),
    ]
    assert inspect_model(exported(stateful()).model).on_parameter_servers == []


def test_handles_of_one_variable_move_together():
    nodes = [
        variable("v"),
        variable("v") | {"id": "again"},
        variable("other"),
        {
            "id": "c",
            "op": "Const",
            "attrs": {"value": {"tensor": {"dtype": "float32", "values": [2]}}},
        },
        {"id": "init", "op": "AssignVariableOp", "inputs": ["v", "c"]},
        {"id": "y", "op": "ReadVariableOp", "inputs": ["again"], "attrs": FLOAT},
    ]
    document, edit = {"ir_version": 1, "graph": {"nodes": nodes}}, move(scope="again")
    assert devices(document, edit) == on(ONE, "v", "again", "init", "y")
    assert run_placed(edited(document, edit), ["y:0"], first=["init"]).values == [2]
