import itertools
import random

import pytest

from graphdef_ir.converter.views.draw.links import MAX_LINKS
from graphdef_ir.converter.views.draw.opening import MAX_BOXES
from tests.support.pictures import chain_of, drawn, graph_of, node, texts

pytestmark = pytest.mark.slow


def layers(count, size=5, prefix=""):
    return chain_of([f"{prefix}layer{i}/op{j}" for i in range(count) for j in range(size)])


def test_a_small_graph_is_open_and_a_larger_one_folded():
    assert drawn(graph_of(layers(3))).folded == []
    assert drawn(graph_of(layers(3)), expand=["/"]).folded == ["layer0", "layer1", "layer2"]
    picture = drawn(graph_of(layers(20)))
    assert picture.captions == {f"+ layer{i}": ["5 nodes"] for i in range(20)}
    assert picture.edges == {(f"+ layer{i}", f"+ layer{i + 1}", "data") for i in range(19)}


def test_a_scope_that_holds_everything_is_open():
    picture = drawn(graph_of(layers(50, prefix="import/model/")))
    assert picture.open == ["import/model"]
    assert len(picture.folded) == 50


@pytest.mark.parametrize("wish", ["layer7", "layer7/", "layer7/op2", "/graph/nodes/37"])
def test_a_scope_opens_by_its_name_or_for_a_node_in_it(wish):
    picture = drawn(graph_of(layers(20)), expand=[wish])
    assert picture.open == ["layer7"]
    assert {("+ layer6", "op0", "data"), ("op4", "+ layer8", "data")} < picture.edges


@pytest.mark.parametrize(
    ("count", "name"),
    [
        (6_000, "add_{}".format),
        (5_000, "model/block{}/add".format),
        (2_000, lambda i: "/".join(f"{i:011b}")),
        (1_000, lambda i: "a/" * i + "x"),
    ],
    ids=["flat", "one wide scope", "a binary tree", "very deep"],
)
def test_a_large_graph_gives_a_small_picture_that_can_show_any_node(count, name):
    document = graph_of(chain_of([name(i) for i in range(count)]))
    assert 1 < len(drawn(document).boxes) <= 40
    for pointer in (f"/graph/nodes/{count // 3}", f"/graph/nodes/{count - 1}"):
        picture = drawn(document, expand=[pointer])
        assert pointer in picture.pointers
        assert len(picture.boxes) < 150
        sizes = [texts(box)[1].split()[0] for box in picture.boxes if box.get("data-scope")]
        assert sum(int(size.replace(",", "")) for size in sizes) + len(picture.pointers) == count


def test_a_pointer_finds_one_of_many_with_one_id():
    picture = drawn(graph_of([node("same")] * 2000), expand=["/graph/nodes/1234"])
    assert "/graph/nodes/1234" in picture.pointers
    assert len(picture.boxes) < 150


def test_runs_follow_the_data_and_not_the_file():
    nodes = [node(f"add{i}", f"w{i}", f"add{i - 1}" if i else "w0") for i in range(400)]
    nodes += [node(f"w{i}") for i in range(400)]
    random.Random(0).shuffle(nodes)
    picture = drawn(graph_of(nodes))
    assert len(picture.edges) == len(picture.boxes) - 1


def test_where_not_all_fit_the_later_wishes_win():
    picture = drawn(graph_of(layers(30, 50)), expand=[f"layer{i}" for i in range(30)])
    assert len(picture.boxes) <= MAX_BOXES
    assert "layer29" in picture.open
    assert "layer0" in picture.folded
    assert "stay folded" in texts(picture.root)[-1]


def test_many_resource_args_fold_and_leave_the_input_in_sight():
    args = [{"id": "x"}, *({"id": f"v{i}", "tfg.type": "resource"} for i in range(50))]
    picture = drawn(graph_of([node("y", "x", "v0")], args=args))
    assert picture.roles == {"x": "arg", "+ resources": "arg", "y": "op"}


def test_the_lines_of_a_saver_are_counted_and_not_drawn():
    saver = node("save", *(f"layer{i}/op0" for i in range(30)))
    picture = drawn(graph_of([*layers(30), saver]))
    assert picture.captions["save"] == ["Neg", "29 edges not drawn"]
    assert len(picture.edges) == 29 + 1


def test_a_tangle_is_cut_down_and_every_edge_is_accounted_for():
    chance = random.Random(0)
    names = [[f"n{row}_{i}" for i in range(28)] for row in range(10)]
    nodes = [node(name) for name in names[0]]
    for above, row in itertools.pairwise(names):
        nodes += [node(name, *chance.sample(above, 6)) for name in row]
    picture = drawn(graph_of(nodes))
    notes = [lines[1] for lines in picture.captions.values() if len(lines) > 1]
    assert len(picture.edges) <= MAX_LINKS
    assert len(picture.edges) + sum(int(note.split()[0]) for note in notes) == 9 * 28 * 6


def test_a_crowded_picture_keeps_the_models_lines_and_not_the_savers():
    """The scope `loss` is a hub for its gradients, and also where the model ends."""
    reads = [f"layer{i}/op0" for i in range(30)]
    loss = [node("loss/mean", "layer29/op4"), node("loss/gradients/all", "loss/mean", *reads)]
    saver = node("save", "layer3/op0", "layer29/op0", op="SaveV2")
    picture = drawn(graph_of([*layers(30), *loss, saver]))
    chain = [*(f"+ layer{i}" for i in range(30)), "+ loss"]
    assert picture.edges == {(*pair, "data") for pair in itertools.pairwise(chain)}
    assert picture.captions["save"] == ["SaveV2", "2 edges not drawn"]


def test_a_saved_models_variables_lead_to_the_model_and_not_to_its_saver():
    def call(id, function):
        attrs = {"f": {"func": {"function": function}}}
        return node(id, *variables, op="StatefulPartitionedCall", attrs=attrs)

    variables = [f"v{i}" for i in range(30)]
    calls = [call("serve", "wrapper"), call("save", "__inference__traced_save_7")]
    picture = drawn(graph_of([*(node(id, op="VarHandleOp") for id in variables), *calls]))
    assert picture.edges == {(id, "serve", "data") for id in variables}


def test_a_folded_scope_says_which_members_it_holds():
    names = ["a/0", "a/1", "a/2", "b/0", "a/3", "b/1"]
    picture = drawn(graph_of(chain_of(names)), expand=["/"])
    assert [box.get("data-nodes") for box in picture.boxes] == ["0-2 4", "3 5"]


def test_weights_lie_in_the_scope_that_reads_them():
    nodes = [node("x"), node("shared", op="Const")]
    for i in range(30):
        before = f"net/layer{i - 1}/y" if i else "x"
        nodes += [node(f"w{i}", op="Const"), node(f"reads/{i}", f"w{i}", op="Identity")]
        nodes.append(node(f"net/layer{i}/y", before, f"reads/{i}", *["shared"] * (i < 2)))
    picture = drawn(graph_of(nodes), expand=["net/layer3"])
    assert picture.open == ["net", "net/layer3"]
    assert picture.folded == [f"net/layer{i}" for i in range(30) if i != 3]
    assert {("w3", "reads/3", "data"), ("shared", "+ layer1", "data")} < picture.edges


def test_a_node_that_is_asked_for_has_its_edges_drawn():
    save = node("save", *(f"layer{i}/op0" for i in range(30)))
    document = graph_of([*layers(30), save])
    assert ("op0", "save", "data") not in drawn(document, expand=["layer7"]).edges
    assert ("op0", "save", "data") in drawn(document, expand=["layer7/op0"]).edges
    assert drawn(document, expand=["save"]).captions["save"] == ["Neg"]
