"""Shape inference at ten times the size, and beside TensorFlow's importer, which infers too."""

from functools import partial

from benchmarks import models
from benchmarks.measuring import against, best_times, collector_paused, print_table
from graphdef_ir import edit_document, infer_shapes

MODELS = {
    "25,000 nodes": (models.layers,),
    "25,000 nodes with calls": (models.chain, 25_000),
    "DenseNet-121": (models.densenet,),
}


def run():
    with collector_paused():
        head = "Graph", "Small", "Ten times as large", "Time grows"
        print_table("Shape inference at ten times the size", head, _growth())
        head = "Model", "`tf.import_graph_def`", "`infer_shapes`"
        print_table("Shape inference, from a model's bytes", head, _against_tensorflow())
        head = "Graph", "`infer_shapes`", "`set_shape`"
        print_table("Opening the size of an input, from a model's bytes", head, _setting_shapes())


def _growth():
    for name, build, size in (
        ("A chain of 25,000 nodes", models.chain, 25_000),
        ("1,000 nested functions, each called with two shapes", nested_calls, 1000),
    ):
        small, large = (models.path_of(build, n).read_bytes() for n in (size, 10 * size))
        # The small job is repeated for as long as the large one takes, so both meet the same noise.
        jobs = partial(_repeatedly, small, 10), partial(_repeatedly, large, 1)
        ten, one = best_times(*jobs, rounds=2)
        yield name, f"{ten / 10:.2f} s", f"{one:.2f} s", f"{10 * one / ten:.1f}x"


def _repeatedly(model, count):
    for _ in range(count):
        assert not infer_shapes(model).diagnostics


def _against_tensorflow():
    from tests.support import judge

    for name, recipe in MODELS.items():
        model = models.path_of(*recipe).read_bytes()
        peer, ours = best_times(partial(judge.load, model), partial(infer_shapes, model), rounds=5)
        yield name, f"{peer * 1000:,.0f} ms", against(peer, ours)


def _setting_shapes():
    edits = [{"edit": "set_shape", "node": "x", "shape": [-1]}]
    for size, rounds in ((25_000, 3), (250_000, 1)):
        model = models.path_of(models.chain, size).read_bytes()
        jobs = partial(infer_shapes, model), partial(edit_document, model, edits)
        inferring, setting = best_times(*jobs, rounds=rounds)
        longer = f"{setting:.2f} s, {setting / inferring:.1f} times as long"
        yield f"A chain of {size:,} nodes", f"{inferring:.2f} s", longer


def nested_calls(depth):
    """Each level calls the next twice, so following every call would take 2^depth steps."""
    from tensorflow.core.framework import graph_pb2

    graph, floats = graph_pb2.GraphDef(versions={"producer": 2474}), {"T": {"type": 1}}
    shape = {"shape": {"dim": [{"size": 1}]}}
    graph.node.add(name="x", op="Placeholder", attr={"dtype": {"type": 1}, "shape": shape})
    graph.node.add(name="y", op="f0", input=["x"])
    for level in range(depth):
        nodes = [
            {"name": "pair", "op": "Pack", "input": ["a", "a"], "attr": floats | {"N": {"i": 2}}}
        ]
        for edge in ("a", "pair:output:0") if level < depth - 1 else ():
            nodes.append({"name": f"call{len(nodes)}", "op": f"f{level + 1}", "input": [edge]})
        arg = {"name": "a", "type": 1}
        signature = {"name": f"f{level}", "input_arg": [arg], "output_arg": [arg]}
        graph.library.function.add(signature=signature, node_def=nodes, ret={"a": "pair:output:0"})
    return graph.SerializeToString()
