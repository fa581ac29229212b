"""Freezing, ONNX export, `run` and the signature edits, each on a model that can grow."""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks import saved_models
from graphdef_ir import edit_document, freeze_model, merge_documents, read_variables, run_model


class Case(NamedTuple):
    build: Callable
    size: int
    job: Callable
    """It takes the model's folder."""


def _freeze_with_checkpoint(folder):
    return freeze_model(folder / "graph.pb", checkpoint=folder / "model", extract=["y"])


def _saved(edited):
    with tempfile.TemporaryDirectory() as folder:
        edited.save(Path(folder, "model"))


def _edit(folder, **options):
    return _saved(edit_document(folder, **options))


def _set_weights(folder):
    weights = {name: np.zeros_like(array) for name, array in read_variables(folder).items()}
    return _edit(folder, set_weights=weights)


def _merge(folder):
    parts = [{"prefix": prefix, "document": folder} for prefix in "ab"]
    return _saved(merge_documents(parts, [{"from": "a/y", "to": "b/x"}], kind="saved_model"))


_loop = partial(Case, saved_models.variables_in_a_loop, 200)
_conds = partial(Case, saved_models.chained_conds, 100)
_layers = partial(Case, saved_models.trained_layers, 20)
_to_onnx = partial(freeze_model, encoding="onnx")
FREEZING = {
    "freeze, variables in one While": _loop(freeze_model),
    "freeze and simplify, chained Ifs": _conds(partial(freeze_model, simplify=True)),
    "freeze, partitions with no saver": Case(saved_models.partitions, 300, _freeze_with_checkpoint),
    "freeze, chained writes to drop": Case(
        saved_models.chained_writes, 200, partial(freeze_model, drop_writes=True)
    ),
}
CASES = FREEZING | {
    "freeze to ONNX, variables in one While": _loop(_to_onnx),
    "freeze to ONNX, Ifs and Whiles": Case(saved_models.conds_and_loops, 30, _to_onnx),
    "freeze to ONNX, layers": _layers(_to_onnx),
    "run, layers, without TensorFlow's own time": _layers(run_model),
    "rename a key, layers": _layers(partial(_edit, rename={"inputs/x": "image"})),
    "add_output, layers": _layers(partial(_edit, add_output={"first": "layer_0/Tanh"})),
    "strip_training, layers": _layers(partial(_edit, strip_training=True)),
    "set_weights, layers": _layers(_set_weights),
    "merge two SavedModels, layers": _layers(_merge),
}
