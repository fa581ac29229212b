"""Every op that is lowered has a case."""

import ast
import re
from pathlib import Path

from graphdef_ir.converter.targets.onnx import conversion  # noqa: F401  It registers the lowerings.
from graphdef_ir.converter.targets.onnx.lowering import RULES


def named_in(source):
    """The attributes of a test module, as in `raw.Abs`, and the words of its strings."""
    nodes = list(ast.walk(ast.parse(source)))
    prose = {node.value for node in nodes if isinstance(node, ast.Expr)}
    texts = [str(n.value) for n in nodes if isinstance(n, ast.Constant) and n not in prose]
    attributes = {node.attr for node in nodes if isinstance(node, ast.Attribute)}
    return attributes.union(re.findall(r"\w+", " ".join(texts)))


def test_a_test_names_every_op():
    others = set(Path(__file__).parent.rglob("test_*.py")) - {Path(__file__)}
    named = set().union(*(named_in(path.read_text()) for path in others))
    assert " ".join(sorted(RULES.keys() - named)) == ""


def test_docstrings_and_comments_do_not_count():
    assert named_in('"""Abs"""\ncheck(raw.Neg, ops="Exp Log")  # Sin') == {"Neg", "Exp", "Log"}
