import pytest

from graphdef_ir.converter.pipelines import edits as running
from graphdef_ir.converter.pipelines.merge import parts
from tests.support.verifier import verify


@pytest.fixture(autouse=True)
def verified_passes(monkeypatch):
    """The invariants of the core are checked after every edit and every merge."""
    apply_edit, from_core = running.apply_edit, parts.from_core

    def verified_edit(rewriter, edit):
        apply_edit(rewriter, edit)
        verify(rewriter.module)

    def verified_from_core(module):
        verify(module)
        return from_core(module)

    monkeypatch.setattr(running, "apply_edit", verified_edit)
    monkeypatch.setattr(parts, "from_core", verified_from_core)
