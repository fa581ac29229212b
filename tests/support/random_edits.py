"""Random edits of a generated graph, each with a known effect on its numbers."""

from collections import Counter
from copy import deepcopy
from random import Random
from typing import get_args

import numpy as np
import tensorflow as tf

from graphdef_ir.schemas.simplifying import Pass
from tests.support import generated, judge
from tests.support.builder import WIDTH, attr
from tests.support.documents import by_id, constant, edited, exported, function, node, placeholder
from tests.support.races import races

PASS_THROUGH = ["Identity", "IdentityN", "StopGradient", "CheckNumerics", "EnsureShape"]
# A folded sine may differ from TensorFlow's in its last digit.
FOLDED = 1e-5
JOINING = ("dedupe_nodes", "simplify")


class Editor:
    """Edits a sample's document, and keeps track of how to run it beside the original.

    Each method of `EDITS` applies one edit. A refusal raises, and leaves the numbers as they were.
    """

    def __init__(self, sample):
        self.sample = sample
        self.random = Random(sample.seed)
        self.batch = self.random.choice([1, 2, 5])
        self.document = sample.document
        self.outputs = sample.outputs
        # The original, with a Placeholder in place of each tensor that has been cut or replaced.
        self.reference = deepcopy(sample.graph_def)
        self.feeds = sample.feeds(self.batch)
        # For each input's id, the tensor of the reference that it stands for.
        self.inputs = {x: f"{x}:0" for x in sample.inputs}
        self.history = []
        self.tolerance = 0
        # These now stand for other tensors of the reference too.
        self.joined = set()

    def assert_same_numbers(self):
        names = {id: member["name"] for id, member in by_id(self.document["graph"]).items()}
        feeds = {f"{names[x]}:0": self.feeds[t] for x, t in self.inputs.items() if x in names}
        model = judge.parse(exported(self.document).model)
        outputs = [f"{names[y]}:0" for y in self.outputs]
        assert races(model, outputs) == []
        actual = generated.run(model, outputs, feeds, first=[names[id] for id in self.sample.init])
        fetches = [f"{y}:0" for y in self.outputs]
        expected = generated.run(self.reference, fetches, self.feeds, first=self.sample.init)
        generated.assert_same_numbers(actual, expected, self.tolerance)

    def apply(self, edit, **keys):
        self.history.append({"edit": edit, **keys})
        before, self.document = self.document, edited(self.document, self.history[-1])
        if edit in JOINING:
            old, new = (Counter(self.edges(d["graph"])) for d in (before, self.document))
            self.joined |= {e if ":" in e else f"{e}:0" for e in new - old}

    def body(self):
        """The graph or a function, and the keys that send an edit there."""
        functions = [f for f in self.document["functions"] if f.get("nodes")]
        if functions and self.random.random() < 0.5:
            function = self.random.choice(functions)
            return function, {"function": function["id"]}
        return self.document["graph"], {}

    def edges(self, body):
        return [edge for member in body["nodes"] for edge in member["inputs"]]

    def _rows(self):
        """The original's rows that are still read, and not yet replaced."""
        read = {edge if ":" in edge else f"{edge}:0" for edge in self.edges(self.document["graph"])}
        fed = {f"{id}:0" for id in self._placeholders()}
        return [row for row in self.sample.rows if row in read - fed - self.joined]

    def _placeholders(self):
        return [n["id"] for n in self.document["graph"]["nodes"] if n["op"] == "Placeholder"]

    def _feed(self, id, row):
        # Feeding `row` would not do: TensorFlow ignores the feed of a node that it has lowered.
        name = self._new_id()
        for member in self.reference.node:
            member.input[:] = [name if row in (e, f"{e}:0") else e for e in member.input]
        self.reference.node.add(name=name, op="Placeholder", attr={"dtype": attr(tf.float32)})
        self.inputs[id] = f"{name}:0"
        values = np.random.default_rng(len(self.history)).uniform(-1, 1, (self.batch, WIDTH))
        self.feeds[f"{name}:0"] = values.astype("f4")

    def _new_id(self):
        return f"new{len(self.history)}"

    def extract(self, inputs=()):
        outputs = self.random.sample(self.outputs, self.random.randint(1, len(self.outputs)))
        self.apply("extract", outputs=outputs + self.sample.init, inputs=list(inputs))
        self.outputs = outputs

    def cut(self):
        if rows := self._rows():
            row, before = self.random.choice(rows), self._placeholders()
            self.extract([row])
            for id in set(self._placeholders()) - set(before):
                self._feed(id, row)

    def splice(self):
        """Puts an Identity on any edge."""
        (body, where), id = self.body(), self._new_id()
        if edges := self.edges(body):
            edge = self.random.choice(edges)
            self._replace(body, edge, node(id, "Identity", edge, name=id), **where)

    def _replace(self, body, edge, new, **where):
        body["nodes"].append(new)
        try:
            self.apply("replace_uses", **{"from": edge, "to": new["id"]}, **where)
        finally:
            body["nodes"].pop()

    def replace_by_input(self):
        if rows := self._rows():
            row, id = self.random.choice(rows), self._new_id()
            self._replace(self.document["graph"], row, placeholder(id, name=id))
            self._feed(id, row)

    def bypass_node(self):
        body, where = self.body()
        if ids := [n["id"] for n in body["nodes"] if n["op"] in PASS_THROUGH]:
            self.apply("bypass", nodes=[self.random.choice(ids)], **where)

    def bypass_ops(self):
        bodies = [self.document["graph"], *self.document["functions"]]
        present = {member["op"] for body in bodies for member in body.get("nodes", [])}
        others = [op for op in PASS_THROUGH[1:] if op in present and self.random.random() < 0.7]
        self.apply("bypass", ops=["Identity", *others])

    def set_shape(self):
        if ids := self._placeholders():
            shape = self.random.choice([[self.batch, WIDTH], [-1, -1], "unknown"])
            self.apply("set_shape", node=self.random.choice(ids), shape=shape)

    def rename(self):
        body, where = self.body()
        ids = [member["id"] for member in body["nodes"] + body.get("args", [])]
        results = [result["tfg.name"] for result in body.get("results", [])]
        choices = [(self.random.choice(names), where) for names in (ids, results) if names]
        old, where = self.random.choice(choices + [(id, {}) for id in where.values()])
        self.apply("rename", **{"from": old, "to": self._new_id()}, **where)

    def strip_devices(self):
        self.apply("strip_devices", **self.random.choice([{}, {"matching": "cpu:1"}]))

    def fold_constants(self):
        self._fold("fold_constants")

    def simplify(self):
        self._fold("simplify", skip=self.random.sample(get_args(Pass), self.random.randint(0, 2)))

    def _fold(self, edit, **keys):
        self.apply(edit, **keys)
        self.tolerance = FOLDED

    def set_device(self):
        member = self.random.choice(self.body()[0]["nodes"])
        keys = self.random.choice([{"scope": member["name"]}, {"matching": "cpu:0"}])
        self.apply("set_device", to="/device:CPU:1", **keys)

    def place_constants(self):
        self.apply("propagate_devices")
        self.apply("place_constants")

    def sink_into_branches(self):
        """Sends a row through a cond, one branch of which takes a copy that is made outside."""
        if rows := self._rows():
            row, id, body = self.random.choice(rows), self._new_id(), self.document["graph"]
            copy, taken = f"{id}/copy", self.random.random() < 0.5
            self.document["functions"] += [
                function(f"{id}_{arg}", returns=arg, args="ab") for arg in "ab"
            ]
            attrs = {
                "then_branch": {"func": {"function": f"{id}_a"}},
                "else_branch": {"func": {"function": f"{id}_b"}},
                "Tout": {"types": ["float32"]},
            }
            body["nodes"] += [node(copy, "Identity", row), constant(f"{id}/p", taken, "bool")]
            self._replace(body, row, node(id, "If", f"{id}/p", copy, row, attrs=attrs, name=id))
            self.apply("sink_into_branches")
            assert copy not in by_id(self.document["graph"])

    def channels_last(self):
        """Sends a row through two pools of one pixel, which a CPU runs only after the edit."""
        if rows := self._rows():
            row, id, body = self.random.choice(rows), self._new_id(), self.document["graph"]
            pool = {name: {"ints": [1] * 4} for name in ("ksize", "strides")}
            pool |= {"padding": {"string": "VALID"}, "data_format": {"string": "NCHW"}}
            body["nodes"] += [
                constant(f"{id}/shape", [-1, WIDTH, 1, 1], "int32"),
                node(f"{id}/image", "Reshape", row, f"{id}/shape"),
                node(f"{id}/first", "MaxPool", f"{id}/image", attrs=pool),
                node(f"{id}/between", "Identity", f"{id}/first"),
                node(f"{id}/second", "MaxPool", f"{id}/between", attrs=pool),
            ]
            axes = {"squeeze_dims": {"ints": [2, 3]}}
            self._replace(body, row, node(id, "Squeeze", f"{id}/second", attrs=axes, name=id))
            self.apply("channels_last")

    def inference(self):
        """Sends a row through a dropout that keeps half of it."""
        if rows := self._rows():
            row, id, body = self.random.choice(rows), self._new_id(), self.document["graph"]
            as_float = {"dtype": {"type": "float32"}}
            body["nodes"] += [
                constant(f"{id}/keep", 0.5, "float32"),
                node(f"{id}/shape", "Shape", row),
                node(f"{id}/noise", "RandomUniform", f"{id}/shape", attrs=as_float),
                node(f"{id}/sum", "AddV2", f"{id}/keep", f"{id}/noise"),
                node(f"{id}/mask", "Floor", f"{id}/sum"),
                node(f"{id}/scaled", "RealDiv", row, f"{id}/keep"),
            ]
            self._replace(body, row, node(id, "Mul", f"{id}/scaled", f"{id}/mask", name=id))
            self.apply("inference")


def _plain(edit):
    return lambda editor: editor.apply(edit)


EDITS = {
    "extract": Editor.extract,
    "cut": Editor.cut,
    "splice": Editor.splice,
    "replace_by_input": Editor.replace_by_input,
    "bypass_node": Editor.bypass_node,
    "bypass_ops": Editor.bypass_ops,
    "set_shape": Editor.set_shape,
    "rename": Editor.rename,
    "strip_devices": Editor.strip_devices,
    "set_device": Editor.set_device,
    "propagate_devices": _plain("propagate_devices"),
    "place_constants": Editor.place_constants,
    "sink_into_branches": Editor.sink_into_branches,
    "channels_last": Editor.channels_last,
    "strip_default_attrs": _plain("strip_default_attrs"),
    "add_default_attrs": _plain("add_default_attrs"),
    "strip_debug_info": _plain("strip_debug_info"),
    "remove_unused_functions": _plain("remove_unused_functions"),
    "dedupe_constants": _plain("dedupe_constants"),
    "sort": _plain("sort"),
    "inline": _plain("inline"),
    "inference": Editor.inference,
    "remove_dead_branches": _plain("remove_dead_branches"),
    "fold_constants": Editor.fold_constants,
    "dedupe_nodes": _plain("dedupe_nodes"),
    "remove_dead_nodes": _plain("remove_dead_nodes"),
    "remove_no_ops": _plain("remove_no_ops"),
    "simplify": Editor.simplify,
}
