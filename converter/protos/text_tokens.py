"""Splits protobuf's text format into tokens, and reads its string literals."""

import re

from graphdef_ir.converter.errors import UnreadableError
from graphdef_ir.converter.findings import quote
from graphdef_ir.converter.text import error_at

QUOTES = ('"', "'")

# Possessive, so that there is no state to backtrack into for each escape of a tensor's content.
_TOKEN = re.compile(
    r"""(?:\s++|\#[^\n]*+)*+(
        [a-zA-Z_][0-9a-zA-Z_+-]*
      | (?:[0-9+-]|\.[0-9])[0-9a-zA-Z_.+-]*
      | "(?:[^"\\\n]++|\\.)*+"?
      | '(?:[^'\\\n]++|\\.)*+'?
      | .?
    )""",
    re.VERBOSE,
)
# All but the escapes that Python's codec reads as C does. A doubled backslash is matched so that
# its second half starts none.
_ODD_ESCAPE = re.compile(
    rb"""\\(?:
        (?P<octal>[4-7][0-7]{2})
      | [xX](?P<hex>[0-9a-fA-F]{1,2})
      | (?:u|U0000)(?P<high>[dD][89abAB][0-9a-fA-F]{2})\\u(?P<low>[dD][c-fC-F][0-9a-fA-F]{2})
      | (?P<point>u[0-9a-fA-F]{4}|U00[01][0-9a-fA-F]{5})
      | (?P<other>[^0-7abfnrtv'"])
    )""",
    re.VERBOSE,
)


class Tokens:
    """A cursor over the tokens of a text. `token` is the current one, and empty at the end."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._matches = _TOKEN.finditer(text)
        self.token, self.start = "", 0
        self.take()

    def take(self) -> str:
        """Returns the current token, and moves on."""
        token = self.token
        if match := next(self._matches, None):
            self.token, self.start = match[1], match.start(1)
        return token

    def accept(self, token: str) -> bool:
        """Moves on if the current token is `token`."""
        return self.token == token and bool(self.take())

    def expect(self, token: str) -> None:
        if not self.accept(token):
            raise self.expected(f'"{token}"')

    def string(self) -> bytes:
        """Reads string literals that follow one another as one."""
        if not self.token.startswith(QUOTES):
            raise self.expected("a string")
        parts = []
        while self.token.startswith(QUOTES):
            inside = self.token[1:-1]
            escaped = (len(inside) - len(inside.rstrip("\\"))) % 2
            if len(self.token) < 2 or self.token[-1] != self.token[0] or escaped:
                raise self.error("This string does not end on its line")
            try:
                parts.append(_unescape(inside.encode()))
            except ValueError as error:
                raise self.error(str(error)) from None
            self.take()
        return b"".join(parts)

    def expected(self, what: str) -> UnreadableError:
        if self.token:
            return self.error(f"Expected {what}, not {quote(self.token)}")
        return self.error(f"Expected {what}, and the text ends", len(self._text.rstrip()) - 1)

    def error(self, cause: str, start: int | None = None) -> UnreadableError:
        """A syntax error at the offset `start`, or else at the current token."""
        return error_at(cause, self._text, self.start if start is None else start)


def _unescape(text: bytes) -> bytes:
    if b"\\" not in text:
        return text
    return _ODD_ESCAPE.sub(_as_octal, text).decode("unicode_escape").encode("latin-1")


def _as_octal(escape: re.Match[bytes]) -> bytes:
    return b"".join(b"\\%03o" % byte for byte in _meaning(escape))


def _meaning(escape: re.Match[bytes]) -> bytes:
    if escape["octal"]:
        return bytes([int(escape["octal"], 8) % 256])
    if escape["hex"]:
        return bytes([int(escape["hex"], 16)])
    if escape["high"]:
        return bytes.fromhex((escape["high"] + escape["low"]).decode()).decode("utf-16-be").encode()
    if escape["point"]:
        point = int(escape["point"][1:], 16)
        return chr(point).encode(errors="surrogatepass") if point < 0x110000 else b"\\U%08x" % point
    if escape["other"] in b"xuU":
        raise ValueError(f"The escape {escape[0].decode()} lacks its hex digits")
    # C++ refuses an unknown escape, and Python keeps its backslash.
    return escape["other"] if escape["other"] in b"\\?" else escape[0]
