"""The product as users get it: installed, and beside other packages."""

import shutil
import subprocess
import sys
import tomllib
from importlib import metadata

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.support.tools import ROOT, environment, require

pytestmark = pytest.mark.slow

MAIN_JOB = """
import sys, graphdef_ir
from graphdef_ir.app.cli import main
from graphdef_ir.app.main import app
from fastapi.testclient import TestClient

modules = [module for name, module in sys.modules.items() if name.startswith("graphdef_ir")]
document = graphdef_ir.import_json(b'node { name: "a" op: "NoOp" }')
assert graphdef_ir.export_model(document).model == b"\\n\\t\\n\\x01a\\x12\\x04NoOp"
assert "<svg" in graphdef_ir.draw_document(document)
assert TestClient(app).get("/").status_code == 200
assert all(module.__file__.startswith(sys.argv[1]) for module in modules)
"""


def run(*command, cwd=None, **variables):
    finished = subprocess.run(
        [*map(str, command)], cwd=cwd, env=environment(**variables), capture_output=True, text=True
    )
    assert finished.returncode == 0, finished.stdout[-2000:] + finished.stderr[-2000:]
    return finished.stdout


@pytest.fixture
def checkout(tmp_path):
    """A repository of the files as they are now, without anything that a build left here."""
    git, copy = require("git"), tmp_path / "checkout"
    left_out = shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "build", "node_modules")
    shutil.copytree(ROOT, copy, symlinks=True, ignore=left_out)
    run(git, "init", "-q", cwd=copy)
    run(git, "add", ".", cwd=copy)
    run(
        git, "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-qm.", cwd=copy
    )
    return copy


@pytest.mark.parametrize("way", ["wheel from the sdist", "git"])
def test_an_install_runs_the_main_job_outside_the_checkout(way, checkout, tmp_path):
    source, target = f"git+{checkout.as_uri()}", tmp_path / "installed"
    if way != "git":
        run(sys.executable, "-m", "build", "--outdir", tmp_path / "dist", checkout)
        [source] = (tmp_path / "dist").glob("*.whl")
    flags = "--quiet", "--no-deps", "--no-compile", "--disable-pip-version-check"
    run(sys.executable, "-m", "pip", "install", *flags, "--target", target, source)
    assert {path.name.partition("-")[0] for path in target.iterdir()} == {"bin", "graphdef_ir"}
    run(sys.executable, "-c", MAIN_JOB, target, cwd=tmp_path, PYTHONPATH=str(target))


def test_every_package_is_listed():
    """One that is missing works in a checkout, and silently drops out of the wheel."""
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    found = {
        ".".join(["graphdef_ir", *path.parent.relative_to(ROOT).parts])
        for top in ("app", "converter", "schemas")
        for path in (ROOT / top).rglob("*.py")
    }
    assert set(listed) == found | {"graphdef_ir"}


# The oldest that TensorFlow 2.15.0 allows, but for protobuf: GetMessageClass came with 4.22.
BESIDE_OLDEST_TENSORFLOW = {"protobuf": "4.22.0", "numpy": "1.23.5", "ml-dtypes": "0.2.0"}


def test_the_requirements_let_tensorflow_keep_its_versions():
    """`make test-floors` shows that these versions work."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    required = {each.name: each.specifier for each in map(Requirement, project["dependencies"])}
    for name, oldest in BESIDE_OLDEST_TENSORFLOW.items():
        assert oldest in required[name]
        assert metadata.version(name) in required[name]
    for name in required.keys() - BESIDE_OLDEST_TENSORFLOW.keys():
        for further in map(Requirement, metadata.requires(name) or []):
            if further.marker is None or further.marker.evaluate({"extra": ""}):
                assert canonicalize_name(further.name) not in BESIDE_OLDEST_TENSORFLOW, name


CONVERT = """
import graphdef_ir
graphdef_ir.export_model(graphdef_ir.import_json(b'node { name: "a" op: "NoOp" }'))
"""
USE_TENSORFLOW = "import tensorflow as tf; assert tf.function(tf.square)(3) == 9"


@pytest.mark.parametrize(
    "lines", [(CONVERT, USE_TENSORFLOW), (USE_TENSORFLOW, CONVERT)], ids=["first", "second"]
)
def test_the_library_works_beside_tensorflow(lines):
    message = "tf.function(tf.square).get_concrete_function(tf.TensorSpec([])).graph.as_graph_def()"
    script = "\n".join([*lines, f"print(graphdef_ir.import_model({message}).graph.nodes[1].op)"])
    assert run(sys.executable, "-c", script) == "Square\n"


def test_the_library_loads_neither_tensorflow_nor_fastapi():
    script = (
        "import sys; from graphdef_ir import *; print({'tensorflow', 'fastapi'} & {*sys.modules})"
    )
    assert run(sys.executable, "-c", f"{CONVERT}\n{script}") == "set()\n"
