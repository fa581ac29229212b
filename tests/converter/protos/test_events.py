"""TensorBoard's event files, as TensorFlow writes them."""

import gc

import pytest
import tensorflow as tf

from graphdef_ir import InvalidError, UnreadableError, freeze_model, inspect_model
from tests.support import command, judge
from tests.support.freezing import run

v1 = tf.compat.v1


def times(factor):
    with tf.Graph().as_default() as graph:
        tf.multiply(v1.placeholder(tf.float32, [], "x"), factor, "y")
    return graph


def log(folder, *graphs):
    """Each graph is followed by its meta graph, and the last record is a scalar."""
    with tf.Graph().as_default(), v1.summary.FileWriter(str(folder)) as writer:
        for graph in graphs:
            writer.add_graph(graph)
            writer.add_meta_graph(v1.train.export_meta_graph(graph=graph))
        writer.add_summary(v1.Summary(value=[{"tag": "loss", "simple_value": 1}]))
    [file] = folder.iterdir()
    return file


def of_three(source, **options):
    frozen = freeze_model(source, **options)
    [value] = run(frozen, dict.fromkeys(frozen.inputs, 3.0)).values()
    return value


def test_the_graph_comes_out_as_it_was_logged(tmp_path):
    file = log(tmp_path / "logs", graph := times(2.0), graph)
    command.run("export", str(file), "-o", str(tmp_path / "graph.pb"))
    judge.assert_same((tmp_path / "graph.pb").read_bytes(), graph.as_graph_def(add_shapes=True))
    assert inspect_model(file.read_bytes(), kind="meta_graph").kind == "meta_graph"


def test_in_a_folder_the_log_with_a_graph_is_found(tmp_path):
    empty = log(tmp_path / "validation")
    for source in (empty, tmp_path):
        with pytest.raises(UnreadableError, match="a run that wrote no graph"):
            inspect_model(source)
    log(tmp_path / "train", times(2.0))
    assert of_three(tmp_path) == 6
    log(tmp_path / "other", times(4.0))
    with pytest.raises(UnreadableError, match="There are 2 models"):
        inspect_model(tmp_path)


def test_tags_choose_among_several_graphs(tmp_path):
    file = log(tmp_path, times(2.0), times(5.0))
    assert [of_three(file, tags=tag) for tag in "12"] == [6, 15]
    with pytest.raises(UnreadableError, match="2 graphs, oldest first: '1', '2'"):
        inspect_model(file)
    with pytest.raises(InvalidError, match="only the graphs"):
        inspect_model(file, tags="3")


def test_tensorflow_2_logs_graphs_and_traces(tmp_path):
    gc.collect()  # Freeing another test's table runs a function, which the trace would hold too.
    with tf.summary.create_file_writer(str(tmp_path)).as_default():
        tf.summary.graph(times(2.0))
        inner = tf.function(lambda x: x * 7, autograph=False)
        tf.summary.trace_on()
        tf.function(lambda x: inner(x) + 1, autograph=False)(tf.constant(1.0))
        tf.summary.trace_export("step", step=0)
    assert [of_three(tmp_path, tags=tag) for tag in ("1", "step")] == [6, 22]


def test_a_cut_record_matters_only_if_it_holds_a_graph(tmp_path):
    data = log(tmp_path, times(2.0)).read_bytes()
    for missing in (1, 10, 30):
        assert inspect_model(data[:-missing]).nodes == 3
    with pytest.raises(UnreadableError, match="holds a graph, and is cut short"):
        inspect_model(data[: data.index(b"Placeholder")])


def test_a_changed_byte_fails_a_checksum(tmp_path):
    data = log(tmp_path, times(2.0)).read_bytes()
    second_length = 16 + data[0]
    for at in (second_length + 3, data.index(b"Placeholder")):
        with pytest.raises(UnreadableError, match=f"byte {second_length} fails its checksum"):
            inspect_model(data[:at] + b"\x07" + data[at + 1 :])


def test_a_log_is_not_overwritten_by_its_graph(tmp_path):
    file = log(tmp_path, times(2.0))
    before = file.read_bytes()
    result = command.run("edit --sort --encoding binary", str(file), "-o", str(file), status=2)
    assert "it is an event file" in result.stderr
    assert file.read_bytes() == before
