"""Reads back the regular expressions that were translated for JavaScript."""

PAIR_OR_NONE_OF = r"(?:[\ud800-\udbff][\udc00-\udfff]|[^\ud800-\udfff"
"""Opens a negated class in JavaScript, where a character beyond U+FFFF is two units."""


def to_re2(pattern: str) -> str:
    """Remove from a translated pattern what RE2 cannot parse."""
    return pattern.replace(PAIR_OR_NONE_OF, "(?:[^")
