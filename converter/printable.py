"""Users' text for a terminal or a picture. It imports nothing, since `--help` loads it."""


def printable(text: str) -> str:
    """Control characters, and those that reorder or hide text, become Python's escapes."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
