"""One small graph for each fault. TensorFlow refuses or fails to run each that is an error."""

import pytest

from graphdef_ir import InvalidError, op_definition
from tests.support import judge
from tests.support.documents import (
    checked,
    constant,
    exported,
    found,
    function,
    graph,
    imported,
    node,
    placeholder,
)
from tests.support.models import X, with_v1_loop

T = {"T": {"type": "float32"}}
NEG = function("f", node("n", "Neg", "x"), returns="n")


def ending_in(op, *inputs, attrs=T, functions=(), **keys):
    """`x` is float32 [4], `i` an int32 scalar, `b` a bool, and the faulty node is `y`."""
    known = constant("x", X.tolist()), constant("i", 0, "int32"), constant("b", True, "bool")
    return graph(node("y", op, *inputs, attrs=attrs, **keys), *known, functions=functions)


def calling(op, *inputs, out=("float32",), functions=(NEG,), **funcs):
    attrs = {"Tout" if op != "While" else "T": {"types": list(out)}}
    for key, id in funcs.items():
        attrs[key] = (
            {"funcs": [{"function": id}]} if key == "branches" else {"func": {"function": id}}
        )
    return ending_in(op, *inputs, attrs=attrs, functions=functions)


def called(*nodes, returns="n"):
    return calling(
        "PartitionedCall", "x", f="f", functions=[function("f", *nodes, returns=returns)]
    )


Y, IN_F = "/graph/nodes/0", "/functions/0"
WRONG_CONSTANT = constant("y", 1.0)["attrs"] | {"dtype": {"type": "int32"}}
ERRORS = [
    ("unknown-input", f"{Y}/inputs/0", ending_in("Neg", "z")),
    ("invalid-edge", f"{Y}/inputs/0", ending_in("Neg", "x:-1")),
    ("port-out-of-range", f"{Y}/inputs/0", ending_in("Neg", "x:1")),
    ("unknown-control-input", f"{Y}/control_inputs/0", ending_in("Neg", "x", control_inputs=["z"])),
    ("unknown-colocation", f"{Y}/colocate_with/0", ending_in("Neg", "x", colocate_with=["z"])),
    ("cycle", Y, ending_in("Neg", "y")),
    ("missing-op", f"{Y}/op", ending_in("")),
    ("missing-attr", f"{Y}/attrs", ending_in("Cast", "x", attrs={})),
    ("attr-kind", f"{Y}/attrs/alpha", ending_in("LeakyRelu", "x", attrs={"alpha": {"int": 1}})),
    ("attr-not-allowed", f"{Y}/attrs/T", ending_in("Neg", "b", attrs={})),
    (
        "attr-not-allowed",
        f"{Y}/attrs/data_format",
        ending_in("BiasAdd", "x", "x", attrs={"data_format": {"string": "nhwc"}}),
    ),
    ("attr-minimum", f"{Y}/attrs/N", ending_in("ConcatV2", "x", "i", attrs={})),
    ("input-count", f"{Y}/inputs", ending_in("Mul", "x")),
    ("dtype-mismatch", f"{Y}/inputs/1", ending_in("Mul", "x", "i")),
    ("dtype-mismatch", f"{Y}/inputs/0", ending_in("Assign", "x", "x")),
    ("const-dtype", f"{Y}/attrs/dtype", ending_in("Const", attrs=WRONG_CONSTANT)),
    ("invalid-device", f"{Y}/device", ending_in("Neg", "x", device="/device:GPU:first")),
    ("removed-op", f"{Y}/op", ending_in("TopK", "x", attrs={"k": {"int": 1}})),
    (
        "invalid-shape",
        f"{Y}/attrs/shape",
        ending_in("EnsureShape", "x", attrs={"shape": {"shape": [-2]}}),
    ),
    (
        "output-shapes-count",
        f"{Y}/attrs/_output_shapes",
        ending_in("Unique", "x", attrs={"_output_shapes": {"shapes": [[4]]}}),
    ),
    ("unknown-function", f"{Y}/attrs/f/func/function", calling("PartitionedCall", "x", f="g")),
    ("call-mismatch", f"{Y}/attrs/f/func", calling("PartitionedCall", "x", "x", f="f")),
    ("call-mismatch", f"{Y}/attrs/f/func", calling("PartitionedCall", "i", f="f")),
    (
        "call-mismatch",
        f"{Y}/attrs/then_branch/func",
        calling("If", "b", "x", out=["int32"], then_branch="f", else_branch="f"),
    ),
    ("call-mismatch", f"{Y}/attrs/branches/funcs/0", calling("Case", "i", "i", branches="f")),
    (
        "call-mismatch",
        f"{Y}/attrs/body/func",
        calling("While", "i", out=["int32"], cond="f", body="f"),
    ),
    ("dtype-mismatch", f"{Y}/inputs/0", ending_in("f", "i", attrs={}, functions=[NEG])),
    ("unknown-input", f"{IN_F}/nodes/0/inputs/0", called(node("n", "Neg", "z", attrs=T))),
    ("unknown-output", f"{IN_F}/results/0/value", called(node("n", "Neg", "x"), returns="n:z:0")),
    ("missing-value", f"{IN_F}/results/0", called(returns="")),
    ("interface-node", f"{IN_F}/nodes/0", called(placeholder("p"), node("n", "Mul", "x", "p"))),
    ("interface-node", f"{IN_F}/nodes/0", called(placeholder("p"), returns="p")),
    *(
        ("attr-kind", f"{Y}/attrs/_class", ending_in("Neg", "x", attrs={"_class": value}))
        for value in ({"string": "loc:@x"}, {"int": 1}, {"ints": [1]})
    ),
    (
        "unknown-placeholder",
        f"{IN_F}/nodes/0/attrs/T",
        called(node("n", "Neg", "x", attrs={"T": {"placeholder": "U"}})),
    ),
]


@pytest.mark.parametrize(("code", "pointer", "document"), ERRORS, ids=[e[0] for e in ERRORS])
def test_an_error_is_something_that_tensorflow_refuses(code, pointer, document):
    assert (code, pointer) in found(document)
    assert judge.refusal(exported(document, force=True).model, ["y:0"])


@pytest.mark.parametrize(
    "document",
    [
        called(placeholder("unread"), node("n", "Neg", "x")),
        called(node("n", "Neg", "x", attrs={"_class": {"int": 1}})),
        ending_in("Neg", "x", attrs={"_class": {"strings": []}}),
    ],
)
def test_what_is_close_to_an_error_and_runs_is_none(document):
    assert judge.refusal(exported(document).model, ["y:0"]) is None


def variable(id):
    attrs = {"dtype": {"type": "float32"}, "shape": {"shape": []}, "shared_name": {"string": "v"}}
    return node(id, "VarHandleOp", attrs=attrs)


SHAPES = {"shape": {"shape": [-1]}, "_output_shapes": {"shapes": [[1]]}}
WARNINGS = [
    ("unknown-op", f"{Y}/op", ending_in("Mine", "x")),
    ("unknown-attr", f"{Y}/attrs/alfa", ending_in("LeakyRelu", "x", attrs={"alfa": {"float": 1}})),
    (
        "stale-output-shapes",
        f"{Y}/attrs/_output_shapes",
        ending_in("Placeholder", attrs=placeholder("y")["attrs"] | SHAPES),
    ),
    (
        "output-shapes-surplus",
        f"{Y}/attrs/_output_shapes",
        ending_in("Neg", "x", attrs={"_output_shapes": {"shapes": [[4], [4]]}}),
    ),
    ("unportable-device", f"{Y}/device", ending_in("Neg", "x", device="cpu:0")),
    ("shared-storage", "/graph/nodes/1", graph(variable("a"), variable("b"))),
    ("unsupported-consumer", "/versions", graph() | {"versions": {"min_consumer": 9999}}),
    (
        "unknown-input",
        f"{IN_F}/results/0/value",
        graph(functions=[function("unused", returns="z")]),
    ),
]


@pytest.mark.parametrize(("code", "pointer", "document"), WARNINGS, ids=[w[0] for w in WARNINGS])
def test_a_warning_does_not_stop_export(code, pointer, document):
    assert (code, pointer) in [(d.code, d.pointer) for d in exported(document).diagnostics]


def with_arg(**keys):
    return graph(args=[{"id": "a", "tfg.type": "resource"} | keys])


def with_signature(**info):
    return graph(placeholder("x")) | {
        "kind": "meta_graph",
        "signatures": {"s": {"inputs": {"i": info}}},
    }


ARG = "/graph/args/0"
SECOND_ARG = node("b", "_Arg", attrs=T | {"index": {"int": 0}})
OF_DOCUMENTS = [
    ("missing-type", ARG, graph(args=[{"id": "a"}])),
    ("missing-prefix", f"{ARG}/attrs/_x", with_arg(attrs={"_x": {"int": 1}})),
    ("conflicting-keys", f"{ARG}/attrs/tf.index", with_arg(attrs={"tf.index": {"int": 1}})),
    ("invalid-handle-data", f"{ARG}/tfg.handle_data", with_arg(**{"tfg.handle_data": []})),
    (
        "repeated-index",
        f"{Y}/attrs/index",
        graph(SECOND_ARG, args=[{"id": "a", "tfg.type": "float32"}]),
    ),
    ("invalid-id", f"{Y}/id", graph(node("a:b", "NoOp", name="a"))),
    (
        "invalid-proto",
        f"{Y}/attrs/_a/proto",
        graph(node("n", "NoOp", attrs={"_a": {"proto": "/w=="}})),
    ),
    ("invalid-op-def", "/op_defs/0", graph() | {"op_defs": ["nam: 1"]}),
    ("unknown-signature-tensor", "/signatures/s/inputs/i/value", with_signature(value="z")),
    (
        "unknown-reference",
        "/meta_graph/saver/restore_op",
        graph() | {"kind": "meta_graph", "meta_graph": {"saver": {"restore_op": "z"}}},
    ),
]


@pytest.mark.parametrize(("code", "at", "document"), OF_DOCUMENTS, ids=[d[0] for d in OF_DOCUMENTS])
def test_a_fault_in_the_interface_or_the_container(code, at, document):
    assert found(document) == [(code, at)]


def test_two_loops_in_one_frame_import_but_do_not_run():
    document = imported(with_v1_loop().graph_def)
    nodes = document["graph"]["nodes"]
    for original in nodes[1:]:
        copy = original | {"id": f"b/{original['id']}", "name": f"b/{original['id']}"}
        for key in ("inputs", "control_inputs"):
            copy[key] = [edge if edge == "x" else f"b/{edge}" for edge in copy.get(key, [])]
        nodes.append(copy)
    assert [code for code, _ in found(document)] == ["shared-frame"]
    model = exported(document, force=True).model
    assert judge.refusal(model) is None
    assert judge.refusal(model, ["y:0", "b/y:0"], {"x:0": X})


def test_a_spelling_that_tensorflow_refuses_is_kept_and_reported():
    source = judge.parse(
        exported(graph(functions=[NEG]), kind="function_library").model, "function_library"
    )
    source.function[0].ret["y"] = "n"
    document = imported(source)
    assert found(document) == [("edge-spelling", f"{IN_F}/results/0/value")]
    judge.assert_same(exported(document, force=True).model, source)


def test_a_diagnostic_names_the_place_and_the_near_match():
    document = called(constant("bias", 1.0), node("n", "AddV2", "x", "bais"))
    [diagnostic] = checked(document).diagnostics
    assert (diagnostic.function, diagnostic.node) == ("f", "n")
    assert diagnostic.message == "No node 'bais'. Did you mean 'bias'?"


def test_all_faults_are_counted_and_the_first_hundred_listed():
    report = checked(graph(*(node(f"n{i}", "Neg", "gone", attrs=T) for i in range(250))))
    assert (report.ok, report.errors, len(report.diagnostics)) == (False, 250, 100)


def test_an_op_definition_can_be_looked_up():
    assert [arg.name for arg in op_definition("TopKV2").outputs] == ["values", "indices"]
    with pytest.raises(InvalidError, match="Did you mean 'MatMul'"):
        op_definition("Matmul")


def test_a_mistyped_input_is_one_error_though_no_type_after_it_is_known():
    document = graph(node("a", "Neg", "gone"), node("b", "Neg", "a"), node("c", "Cast", "b"))
    assert found(document) == [
        ("unknown-input", "/graph/nodes/0/inputs/0"),
        ("missing-attr", "/graph/nodes/2/attrs"),
    ]


@pytest.mark.parametrize(("read", "errors"), [("y", []), ("y:1", ["call-mismatch"])])
def test_a_call_may_declare_outputs_that_nothing_reads(read, errors):
    document = calling("PartitionedCall", "x", out=["float32", "float32"], f="f")
    document["graph"]["nodes"].append(node("z", "Neg", read))
    assert [code for code, _ in found(document)] == errors
    assert found(document, "warning") == [("surplus-outputs", f"{Y}/attrs/f/func")]
    model = exported(document, force=True).model
    assert bool(judge.refusal(model, ["z:0"], {"x:0": [1.0] * 4})) == bool(errors)


def test_a_signature_with_another_dtype_is_a_warning():
    warnings = found(with_signature(value="x", dtype="string"), "warning")
    assert warnings == [("signature-dtype", "/signatures/s/inputs/i/dtype")]
