"""Translates the parts of RE2's regular expressions that JavaScript reads differently."""

import re

from graphdef_ir.converter.serde.tfjs.patterns import PAIR_OR_NONE_OF

# JavaScript's \s also matches \v and the spaces of Unicode.
_SPACES = r"\t\n\f\r "
_TOKEN = re.compile(r"\\.|\[(\^?)(\]?(?:\[:\^?[a-z]+:\]|\\.|[^\]\\])*+)\]|\.", re.DOTALL)
_IN_CLASS = re.compile(r"\\s-?|\\.|^[\]-]", re.DOTALL)


def to_javascript(pattern: str) -> str:
    """Return the pattern with which JavaScript matches what RE2 matches with `pattern`."""
    return _TOKEN.sub(_token, pattern)


def _token(match: re.Match[str]) -> str:
    text, negation, members = match[0], match[1], match[2]
    if text == ".":
        return rf"{PAIR_OR_NONE_OF}\n])"
    if members is None:
        return f"[{_SPACES}]" if text == r"\s" else text
    members = _IN_CLASS.sub(_member, members)
    return f"{PAIR_OR_NONE_OF}{members}])" if negation else f"[{members}]"


def _member(match: re.Match[str]) -> str:
    text = match[0]
    if text.startswith(r"\s"):
        return _SPACES + text[2:].replace("-", r"\-")
    return text if text.startswith("\\") else f"\\{text}"
