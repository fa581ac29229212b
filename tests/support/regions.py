"""Documents with regions, written by hand."""

import json

from tests.support.tools import ROOT


def collatz():
    """The manual's loop with a cond in it."""
    return json.loads((ROOT / "examples" / "collatz.json").read_text("utf-8"))


def node(id, op, *inputs, **keys):
    return {"id": id, "op": op, "inputs": list(inputs), **keys}


def fed(id, dtype="float32"):
    return node(id, "Placeholder", attrs={"dtype": {"type": dtype}})


def constant(id, value, dtype="float32"):
    return node(id, "Const", attrs={"value": {"tensor": {"dtype": dtype, "values": [value]}}})


def region(*nodes, args=(), returns=(), **keys):
    args, results = [{"id": id} for id in args], [{"value": edge} for edge in returns]
    return {"args": args, "nodes": list(nodes), "results": results, **keys}


def cond(id, then, otherwise, *inputs, op="If", **keys):
    regions = {"then_branch": then, "else_branch": otherwise}
    return node(id, op, *(inputs or ["p"]), regions=regions, **keys)


def graph(*nodes, **keys):
    """With the inputs `p`, a bool, and `x`, a float."""
    return {"ir_version": 1, "graph": {"nodes": [fed("p", "bool"), fed("x"), *nodes]}, **keys}
