"""Values, nodes and graphs, and the way there from a document and back."""

import json
import random

import numpy as np
import pytest

from graphdef_ir import AttrValue, Tensor, dump_document, load_document
from graphdef_ir.converter.ir.order import (
    ancestors_among,
    dependencies,
    reachable,
    topological_order,
)
from graphdef_ir.converter.ir.tensor import LazyTensor, tensor_of
from tests.support import judge, models
from tests.support.core import document_of, module_of
from tests.support.documents import (
    constant,
    exported,
    function,
    graph,
    imported,
    node,
    placeholder,
)
from tests.support.tools import ROOT
from tests.support.verifier import verify


def small():
    nodes = node("a", "Neg", "x"), node("y", "Sub", "a", "x", control_inputs=["a"])
    return module_of(graph(placeholder("x"), *nodes))


def test_a_value_knows_its_producer_its_dtype_and_its_uses():
    x, a, y = small().graph.nodes
    value = x.output()
    assert (value.producer, value.dtype, list(value.uses)) == (x, "float32", [(a, 0), (y, 1)])
    assert (list(a.control_outputs), list(y.control_inputs)) == ([y], [a])


def test_nodes_are_added_in_place_and_erased_while_the_graph_is_walked():
    module = small()
    main = module.graph
    for old in main.nodes:
        if old.op == "Neg":
            three = main.add_constant(3, "float32", before=old)
            main.replace({old: main.add("Mul", [*old.inputs, three.output()], id="a", before=old)})
    assert [n.id for n in main.nodes] == ["x", "Const", "a_1", "y"]
    assert judge.run(exported(document_of(module)).model, "y:0", {"x:0": 5}) == 10


def test_what_is_still_read_cannot_be_erased():
    main = small().graph
    main.erase([main.by_id["y"]])
    with pytest.raises(AssertionError, match="still in use"):
        main.erase([main.by_id["x"]])


def test_a_clone_reads_the_values_that_it_is_given():
    module = small()
    x, a, y = module.graph.nodes
    copies = module.graph.clone([a, y], {x.output(): y.output()}, prefix="again/")
    assert list(copies[y].control_inputs) == [copies[a]]
    assert judge.run(exported(document_of(module)).model, "again/y:0", {"x:0": 1}) == 4


def test_attrs_cannot_be_changed_in_place():
    typed = {"T": {"type": "float32"}}
    nodes = node("a", "Neg", "x", attrs=typed), node("b", "Neg", "x", attrs=typed)
    _, a, b = module_of(graph(placeholder("x"), *nodes)).graph.nodes
    assert a.attrs is b.attrs
    for change in (lambda: a.attrs.pop("T"), lambda: a.attrs.update(U=None), a.attrs.clear):
        with pytest.raises(TypeError):
            change()
    a.update_attrs({"_mark": AttrValue(int=1)})
    assert (a.attr("_mark"), b.attr("_mark")) == (1, None)


def test_ports_and_constants_follow_new_attrs():
    main = small().graph
    held = main.add_constant([1, 2], "int32")
    value = held.output()
    assert (value.dtype, value.constant.numpy().tolist()) == ("int32", [1, 2])
    assert value.constant.numpy() is value.constant.numpy()
    half = AttrValue(tensor=tensor_of(0.5, "float32"))
    held.update_attrs({"dtype": AttrValue(type="float32"), "value": half})
    assert (value.dtype, value.constant.numpy().tolist()) == ("float32", 0.5)
    held.become("IsNan", [main.by_id["x"].output()])
    assert (value.dtype, value.constant) == ("bool", None)


def test_an_attr_that_is_left_out_has_its_default():
    product = module_of(graph(placeholder("x"), node("y", "MatMul", "x", "x"))).graph.by_id["y"]
    assert (product.attr("transpose_a"), product.attr("T")) == (False, "float32")


@pytest.mark.parametrize(
    ("op", "trait", "pure"),
    [
        ("AddV2", "commutative", True),
        ("Identity", "pass_through", True),
        ("RandomUniform", "random", False),
        ("ReadVariableOp", "reads_state", False),
        ("Assign", "writes_state", False),
        ("InplaceAdd", "in_place", False),
        ("Switch", "v1_control_flow", False),
        ("StatelessIf", "call", False),
        ("SomeCustomOp", "writes_state", False),
    ],
)
def test_traits(op, trait, pure):
    traits = small().traits[op]
    assert (getattr(traits, trait), traits.pure) == (True, pure)
    assert not (traits.random and traits.reads_state)


def test_a_signature_is_a_use(tmp_path):
    models.save_tf1_model(tmp_path)
    module = module_of(imported(tmp_path))
    y, x = module.graph.by_id["y"], module.graph.by_id["x"]
    assert y.is_anchored
    y.output().replace_all_uses_with(x.output())
    assert not y.is_anchored
    assert document_of(module)["signatures"]["serving_default"]["outputs"]["y"]["value"] == "x"


SPLIT = node("h", "Split", "axis", "x", attrs={"num_split": {"int": 2}})
ODD = {
    "an edge that reads nothing": graph(node("y", "Neg", "gone:2", control_inputs=["lost"])),
    "edges that are none": graph(placeholder("x"), node("y", "AddN", "", "^x", "x:9", "x:-1")),
    "a repeated id": graph(placeholder("x"), placeholder("x", "int32"), node("y", "Neg", "x")),
    "a cycle": graph(node("y", "Neg", "y")),
    "a custom op": graph(node("c", "Mine"), node("y", "AddN", "c:3", "c:out:0", "c:out")),
    "other spellings": graph(
        placeholder("x"),
        constant("axis", 0, "int32"),
        SPLIT,
        node("y", "AddN", "h:output", "h:output:1", "x:0", control_inputs=["x", "x"]),
    ),
    "names in attrs": graph(node("y", "NoOp", attrs={"_class": {"strings": ["loc:@z", "odd"]}})),
    "a repeated function": graph(functions=[function("f", returns="x")] * 2),
    "attrs without their prefix": graph(args=[{"id": "a", "attrs": {"k": {"int": 1}}}]),
    "a generic function": imported(ROOT / "examples" / "generic_function.pbtxt"),
}


@pytest.mark.parametrize("name", ODD)
def test_what_is_broken_or_generic_comes_out_as_it_went_in(name):
    assert document_of(module_of(ODD[name])) == json.loads(dump_document(load_document(ODD[name])))


def test_a_whole_list_is_read_as_its_tensors():
    total = module_of(ODD["other spellings"]).graph.by_id["y"]
    assert [value.edge for value in total.inputs] == ["h", "h:1", "h:1", "x"]


def test_the_search_for_ancestors_stays_right_as_edges_change():
    rng = random.Random(0)
    sums = [node(f"n{i}", "AddV2", *(f"n{rng.randrange(i)}" for _ in "ab")) for i in range(1, 60)]
    module = module_of(graph(placeholder("n0"), *sums))
    nodes = module.graph.nodes
    for _ in range(500):
        reader, source = rng.choice(nodes[1:]), rng.choice(nodes)
        expected = reachable([source], dependencies) & {reader}
        assert ancestors_among(source, [reader]) == expected
        if not expected:
            reader.set_input(rng.randrange(2), source.output())
    verify(module)
    assert topological_order(module.graph).cyclic == []


def test_an_analysis_is_kept_until_the_module_changes():
    module, runs = small(), []
    x, a, y = module.graph.nodes

    def ask():
        module.analysis(runs.append, module)
        return len(runs)

    assert (ask(), ask()) == (1, 1)
    with module.preserving(runs.append):
        y.set_input(0, x.output())
    assert ask() == 1
    y.set_input(0, a.output())
    assert ask() == 2


@pytest.mark.parametrize(
    "damage",
    [
        lambda x, a, y: y.inputs.reverse(),
        lambda x, a, y: x.output().uses.clear(),
        lambda x, a, y: a.control_outputs.clear(),
        lambda x, a, y: setattr(a, "is_erased", True),
        lambda x, a, y: setattr(a, "id", "other"),
        lambda x, a, y: setattr(a, "attrs", {}),
        lambda x, a, y: setattr(y, "rank", 0),
    ],
)
def test_the_verifier_sees_damage(damage):
    module = small()
    damage(*module.graph.nodes)
    with pytest.raises(AssertionError):
        verify(module)


@pytest.mark.parametrize(
    "array",
    [np.arange(6).reshape(2, 3), np.float32(-0.0), np.ones(300, bool), np.array([b"a\0"], object)],
)
def test_an_array_is_the_same_to_tensorflow_and_on_the_way_back(array):
    module = small()
    held = module.graph.add_constant(array, id="c").output().constant.numpy()
    ran = judge.run(exported(document_of(module)).model, "c:0")
    for got in (held, np.asarray(ran)):
        assert (got.dtype, repr(got.tolist())) == (array.dtype, repr(array.tolist()))


def test_a_detached_tensor_is_read_only_when_asked_for():
    data = tensor_of(np.arange(300, dtype="f4")).data
    record = Tensor(dtype="float32", shape=[300], detached="ab")
    assert (LazyTensor(record, {}).size, LazyTensor(record, {}).is_available) == (300, False)
    assert LazyTensor(record, {"ab": data}).numpy()[299] == 299
