"""Finds the strings and regular expressions that TensorFlow.js would misread."""

import codecs
import re
from collections.abc import Iterator

from graphdef_ir.converter.findings import quote
from graphdef_ir.converter.ir.node import Node
from graphdef_ir.converter.ir.order import reachable
from graphdef_ir.converter.serde.tfjs.initializers import FILLERS

# It reads every string attr in lower case.
_TEXTS = ("pattern", "rewrite", "separator", "left_pad", "right_pad")
# Of these parts of RE2's syntax, JavaScript refuses some, and takes the others for plain letters.
_RE2_ONLY = {
    "pattern": re.compile(r"\[:\^?[a-z]+:\]|\(\?[imsu-]|\\[apz]|\\x\{"),
    "rewrite": re.compile(r"\\|\$[$&`'1-9]"),
}
# A part of a pattern, and the quantifier after it if that allows no match at all.
_PART = re.compile(
    r"(\(\?:|\\.|\[(?:\\.|[^\]\\])*+\]|.)(?:([*?]|\{0[,\d]*\})|\+|\{[,\d]+\})?\??", re.DOTALL
)
# The inputs that it decodes to JavaScript strings.
_DECODED = {
    **dict.fromkeys((*FILLERS, "Fill", "LookupTableFind", "LookupTableFindV2"), slice(1, 2)),
    **dict.fromkeys(("Equal", "NotEqual", "StaticRegexReplace"), slice(2)),
}


def misread_text(node: Node, name: str) -> str | None:
    """Describe the attr `name`, if it is text that means something else in TensorFlow.js."""
    if name not in _TEXTS:
        return None
    value = node.attr(name)
    if not (isinstance(value, str) and value.isascii() and value == value.lower()):
        return f"a {name} that is not ASCII in lower case"
    if name in _RE2_ONLY and _RE2_ONLY[name].search(value):
        return f"the {name} {quote(value)}, which means something else in JavaScript"
    is_repeated = name == "pattern" and node.attr("replace_global") and node.attr("rewrite")
    if is_repeated and _matches_between_characters(value):
        return "a pattern that matches the empty string, which JavaScript replaces more often"
    return None


def _matches_between_characters(pattern: str) -> bool:
    """Return whether the pattern can match the empty string, other than at one end of the text."""
    if pattern == "$" or (pattern.startswith("^") and "|" not in pattern):
        return False
    # For each open group and each of its alternatives, whether that can be empty so far.
    groups = [[True]]
    for part, optional in _PART.findall(pattern):
        if part in ("(", "(?:"):
            groups.append([True])
        elif part == "|":
            groups[-1].append(True)
        else:
            is_empty = any(groups.pop()) if part == ")" and groups[1:] else part in ("^", "$")
            groups[-1][-1] &= is_empty or bool(optional)
    return any(groups[0])


def undecodable_constants(nodes: list[Node]) -> Iterator[Node]:
    """Yield the Consts with a string that changes when TensorFlow.js decodes it to compare it."""

    def strings_read_by(node: Node, inputs: slice = slice(None)) -> list[Node]:
        return [value.producer for value in node.inputs[inputs] if value.dtype == "string"]

    decoded = [s for n in nodes if n.op in _DECODED for s in strings_read_by(n, _DECODED[n.op])]
    sources = reachable(decoded, strings_read_by)
    for node in nodes:
        held = node.output().constant if node in sources else None
        if held is None or not held.is_available:
            continue
        # A `fill` can stand for more strings than memory holds.
        single = held.with_shape([1])
        strings = (held if held.record.fill is None else single).numpy()
        if not all(map(_survives_decoding, strings.flat)):
            yield node


def _survives_decoding(text: bytes) -> bool:
    return not text.startswith(codecs.BOM_UTF8) and text.decode(errors="replace").encode() == text
