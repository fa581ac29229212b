"""The manual's `git diff` recipe works on a SavedModel, not all of whose .pb files are models."""

import re
import subprocess

import pytest
import tensorflow as tf

from tests.support.tools import ROOT, environment, require

pytestmark = pytest.mark.slow


def save(folder, scale):
    model = tf.Module()
    model.f = tf.function(lambda x: x * scale, input_signature=[tf.TensorSpec([])])
    tf.saved_model.save(model, str(folder))


def test_git_diff_shows_the_changed_node_of_a_saved_model(tmp_path):
    require("git")

    def run(script):
        options = {"cwd": tmp_path, "env": environment(), "text": True}
        return subprocess.check_output(["bash", "-ec", script], **options)

    guide = (ROOT / "docs" / "guides" / "compare.md").read_text(encoding="utf-8")
    setup = re.findall(r".*diff[=.]graphdef.*", guide)
    save(tmp_path / "model", 2.0)
    run("\n".join(["git init -q", *setup, "git add ."]))
    save(tmp_path / "model", 10.0)
    shown = run("git diff")
    assert "b/model/fingerprint.pb" in shown
    assert re.search(r'^\+ .*"values":\[10\.0\]', shown, re.MULTILINE)
