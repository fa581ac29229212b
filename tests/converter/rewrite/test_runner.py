"""The verifier sees every pass, whichever pipeline runs it."""

import pytest

from graphdef_ir import edit_document, export_model, freeze_model, merge_documents
from graphdef_ir.converter.rewrite import runner
from tests.support.core import module_of
from tests.support.documents import constant, exported, graph, node, placeholder

DOCUMENT = graph(placeholder("x"), constant("c", 2.0), node("y", "Mul", "x", "c"))


@pytest.fixture
def passes(monkeypatch):
    """The passes that have run, each as its full name."""
    names = []

    def observe(_, function):
        names.append(f"{function.__module__}.{getattr(function, '__name__', '')}")

    monkeypatch.setattr(runner, "OBSERVERS", [*runner.OBSERVERS, observe])
    return names


def test_a_pass_that_breaks_the_core_fails_the_test():
    module = module_of(DOCUMENT)

    def forget_a_use():
        module.graph.by_id["x"].output().uses.clear()

    assert runner.run_pass(module, len, "ab") == 2
    with pytest.raises(AssertionError, match="After forget_a_use"):
        runner.run_pass(module, forget_a_use)


def test_it_sees_an_edit_and_the_passes_inside_simplify(passes):
    edit_document(DOCUMENT, [{"edit": "simplify"}])
    assert {"simplify", "sort", "fold_constants"} <= {name.rpartition(".")[2] for name in passes}


def test_it_sees_the_steps_of_freezing_and_the_edits_that_they_run(passes):
    freeze_model(exported(DOCUMENT).model, extract=["y"])
    assert any(".pipelines.freeze." in name for name in passes)
    assert any(name.endswith(".remove_dead_branches") for name in passes)


def test_it_sees_a_merge(passes):
    merge_documents([{"document": DOCUMENT, "prefix": prefix} for prefix in ("a/", "b/")])
    assert any(".pipelines.merge." in name for name in passes)


def test_it_sees_the_passes_of_a_target(passes):
    export_model(DOCUMENT, encoding="tfjs")
    assert any(".targets.tfjs." in name for name in passes)
