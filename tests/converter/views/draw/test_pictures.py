import itertools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from graphdef_ir import InvalidError, draw_document, import_json
from tests.support.pictures import MARKUP, chain_of, drawn, graph_of, node, texts
from tests.support.tools import ROOT

pytestmark = pytest.mark.slow

EXAMPLE = ROOT / "app" / "page" / "example.json"


def test_args_results_and_both_kinds_of_edge_are_told_apart():
    picture = drawn(
        graph_of(
            [node("ready", op="NoOp"), node("top", "x", op="TopKV2", control_inputs=["ready"])],
            args=[{"id": "x", "tfg.type": "float32"}],
            results=[{"value": "top:1", "tfg.name": "y"}],
        )
    )
    assert picture.roles == {"x": "arg", "ready": "op", "top": "op", "y": "result"}
    assert picture.edges == {
        ("x", "top", "data"),
        ("ready", "top", "control"),
        ("top", "y", "data"),
    }
    for line in picture.lines:
        is_dashed = "stroke-dasharray" in line.find("{*}path").attrib
        assert is_dashed == ("control" in line.get("class"))
    assert [label for line in picture.lines for label in texts(line)] == [":1"]


def test_a_control_result_is_marked():
    function = {"nodes": chain_of(["a", "b"]), "control_results": [{"name": "done", "node": "b"}]}
    picture = drawn({"ir_version": 1, "functions": [{"id": "f", **function}]})
    assert picture.captions == {"a": ["Neg"], "b": ["Neg", "control result"]}


def test_boxes_lie_apart_inside_their_frames_and_the_picture():
    picture = drawn(EXAMPLE, expand=["features/conv1", "head/dense"])
    places = [picture.rectangle(box) for box in picture.boxes]
    for a, b in itertools.combinations(places, 2):
        assert a[2] <= b[0] or b[2] <= a[0] or a[3] <= b[1] or b[3] <= a[1]
    assert max(place[3] for place in places) < float(picture.root.get("height"))
    frames = picture.root.findall(".//*[@class='frame']")
    assert len(frames) == 4
    for frame in frames:
        left, top, right, bottom = picture.rectangle(frame)
        for inner in map(picture.rectangle, frame.findall(".//*[@data-box]")):
            assert left < inner[0] < inner[2] < right
            assert top < inner[1] < inner[3] < bottom


def test_data_flows_down_and_a_wide_fan_turns_sideways():
    picture = drawn(graph_of(reversed(chain_of(["a", "b", "c"]))))
    assert [texts(box)[0] for box in sorted(picture.boxes, key=picture.rectangle)] == [*"abc"]
    fan = drawn(graph_of([node("x"), *(node(f"user{i}", "x") for i in range(100))]))
    assert len(fan.edges) == 100
    assert float(fan.root.get("width")) < 1000


def test_a_function_is_chosen_by_id_or_pointer():
    assert drawn(EXAMPLE, expand=["head/dense"]).roles["swish"] == "call"
    assert set(drawn(EXAMPLE, function="swish").roles) == {"x", "gate", "product", "y"}
    assert draw_document(EXAMPLE, function="/functions/0") == draw_document(
        EXAMPLE, function="swish"
    )


def test_without_a_graph_the_first_function_is_drawn():
    assert drawn(import_json(ROOT / "examples" / "generic_function.pbtxt")).pointers
    assert drawn({"ir_version": 1, "kind": "function_library"}).boxes == []


@pytest.mark.parametrize(
    ("options", "code", "near"),
    [
        ({"function": "swosh"}, "unknown-function", "'swish'"),
        ({"expand": ["features/conv9"]}, "unknown-scope", "'features/conv1'"),
    ],
)
def test_an_unknown_name_is_refused_with_near_matches(options, code, near):
    with pytest.raises(InvalidError, match=near) as refusal:
        draw_document(EXAMPLE, **options)
    assert refusal.value.diagnostics[0].code == code


def test_constants_show_their_value_or_shape_and_need_no_weights():
    def constant(id, **tensor):
        return node(id, op="Const", attrs={"value": {"tensor": {"dtype": "int32", **tensor}}})

    nodes = [constant("n", values=[7]), constant("w", shape=[30, 40], detached="0" * 64)]
    assert drawn(graph_of(nodes)).captions == {"n": ["int32 = 7"], "w": ["int32[30,40]"]}


def test_a_broken_graph_is_drawn():
    nodes = [node("a", "b"), node("b", "a"), node("c", "c", "gone:2"), node("c", "a")]
    picture = drawn(graph_of(nodes))
    assert len(picture.pointers) == 4
    assert picture.roles["gone"] == "missing"
    assert {edge[:2] for edge in picture.edges} == {
        *map(tuple, ["ab", "ba", "cc", "ac"]),
        ("gone", "c"),
    }


def test_names_are_text():
    names = [MARKUP, '"]; a -> b; "', "nul\x00bell\x07\n", "\u202egnp.exe", "]]>&amp;\uffff"]
    picture = drawn({"ir_version": 1, "functions": [{"id": MARKUP, "nodes": chain_of(names)}]})
    shown = [*names[:2], r"nul\x00bell\x07\n", r"\u202egnp.exe", r"]]>&amp;\uffff"]
    assert list(picture.roles) == shown
    assert texts(picture.root) == [MARKUP]
    tags = {element.tag.partition("}")[2] for element in picture.root.iter()}
    assert tags == {"svg", "title", "g", "rect", "text", "path", "polygon"}


_NAMES = st.text("ab/,:^[] \x00", max_size=6) | st.text(max_size=4)


@settings(derandomize=True, deadline=None, max_examples=50, database=None)
@given(st.lists(_NAMES, min_size=1, max_size=30), st.data())
def test_any_small_graph_is_drawn_whole_and_its_keys_lead_back(names, data):
    edges = st.lists(st.sampled_from(names) | _NAMES, max_size=3)
    nodes = [node(n, *data.draw(edges), op=n, control_inputs=data.draw(edges)) for n in names]
    pointers = [f"/graph/nodes/{index}" for index in range(len(nodes))]
    picture = drawn(graph_of(nodes), expand=["/", *pointers])
    assert sorted(picture.pointers) == sorted(pointers)
    as_in_a_query = ",".join(["/", *picture.open]).split(",")
    assert drawn(graph_of(nodes), expand=as_in_a_query).pointers == picture.pointers


def scoped_chain():
    names = [f"a_long_heading_{i // 2}/n{i}" for i in range(20)]
    attrs = {"dtype": {"type": "float32"}, "shape": {"shape": [1, 2]}}
    nodes = [node(name, *names[i - 1 : i], op="Neg") for i, name in enumerate(names)]
    nodes[0] = node(names[0], op="Placeholder", attrs=attrs)
    return graph_of(nodes), names


@pytest.mark.parametrize(
    ("document", "expand"), [(EXAMPLE, ["features/conv1", "features/conv2"]), scoped_chain()]
)
def test_shapes_beside_edges_cover_no_box_no_heading_and_no_other_shape(document, expand):
    picture = drawn(document, expand=expand)
    labels = []
    for text in (text for line in picture.lines for text in line.findall("{*}text")):
        x, y = float(text.get("x")), float(text.get("y"))
        labels.append((x, y - 7, x + 5.4 * len(text.text), y))
    assert len(labels) >= 10
    taken = [*labels, *map(picture.rectangle, picture.boxes)]
    for text in picture.root.findall(".//*[@class='handle']/{*}text"):
        x, y = float(text.get("x")), float(text.get("y"))
        taken.append((x, y - 9, x + 6 * len(text.text), y))
    for a, b in itertools.product(labels, taken):
        assert a is b or a[2] <= b[0] or b[2] <= a[0] or a[3] <= b[1] or b[3] <= a[1]
