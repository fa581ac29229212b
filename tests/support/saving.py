"""Saves the models that tests build, as TensorFlow 1 and 2 do."""

import atexit
import contextlib
import fcntl
import functools
import getpass
import hashlib
import shutil
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import tensorflow as tf

v1 = tf.compat.v1
WORDS = np.array([b"pear", b"fig", b"apple"], object)
X = np.float32([[1, -2, 3], [0.5, 4, -1]])
_CACHE = Path(tempfile.gettempdir()) / f"graphdef-ir-keras-{getpass.getuser()}"


class Saved(NamedTuple):
    folder: Path
    inputs: dict
    outputs: dict


def numbers(*shape, seed=0):
    return np.random.default_rng(seed).uniform(-1, 1, shape).astype(np.float32)


def save_function(folder, function, inputs, *tracked):
    """A TF2 SavedModel, whose signature takes tensors such as `inputs`."""
    root = tf.Module()
    root.tracked = list(tracked)
    specs = {
        key: tf.TensorSpec(np.shape(x), tf.constant(x).dtype, key) for key, x in inputs.items()
    }
    signature = tf.function(function, autograph=False).get_concrete_function(**specs)
    tf.saved_model.save(root, str(folder), signatures=signature)
    return inputs


@contextlib.contextmanager
def v1_session(*, resources=False, v2_control_flow=False):
    """In a new graph, as TensorFlow 1 builds one."""
    (v1.enable_control_flow_v2 if v2_control_flow else v1.disable_control_flow_v2)()
    try:
        with (
            tf.Graph().as_default(),
            v1.variable_scope("", use_resource=resources),
            v1.Session() as session,
        ):
            yield session
    finally:
        v1.enable_control_flow_v2()


def save_session(folder, session, inputs, outputs, main_op=None):
    session.run(v1.global_variables_initializer())
    builder = v1.saved_model.Builder(str(folder))
    builder.add_meta_graph_and_variables(
        session,
        ["serve"],
        {"serving_default": v1.saved_model.predict_signature_def(inputs, outputs)},
        assets_collection=v1.get_collection(v1.GraphKeys.ASSET_FILEPATHS),
        main_op=v1.tables_initializer() if main_op is None else main_op,
    )
    builder.save()


def save_tag_sets(folder, tag_sets):
    """The meta graph at index i gives y = x * i."""
    builder = v1.saved_model.Builder(str(folder))
    for index, tags in enumerate(tag_sets):
        with v1_session() as session:
            x = v1.placeholder(tf.float32, [], "x")
            signature = v1.saved_model.predict_signature_def({"x": x}, {"y": x * float(index)})
            if index == 0:
                builder.add_meta_graph_and_variables(session, tags, {"serving_default": signature})
            else:
                builder.add_meta_graph(tags, {"serving_default": signature})
    builder.save()


def text_file(folder, text, name="words.txt"):
    path = folder.with_name(f"{folder.name}-sources") / name
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(text)
    return str(path)


def built_once(name, recipe, build):
    """The folder that `build` fills. All processes and runs share it until `recipe` changes."""
    digest = hashlib.sha256(repr([recipe, tf.__version__]).encode()).hexdigest()[:12]
    folder = _CACHE / f"{name}-{digest}"
    _CACHE.mkdir(exist_ok=True)
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            unfinished = folder.with_suffix(".unfinished")
            shutil.rmtree(unfinished, ignore_errors=True)
            build(unfinished)
            unfinished.rename(folder)
    return folder


@functools.cache
def home():
    folder = Path(tempfile.mkdtemp(prefix="graphdef-ir-models-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder
