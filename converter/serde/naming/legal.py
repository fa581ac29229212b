"""What makes a name legal."""

import re

# A leading `_` is for TensorFlow's own nodes. It runs, though `import_graph_def` refuses it.
_NAME = r"[A-Za-z0-9._][A-Za-z0-9_./-]*+(?:>[A-Za-z0-9.][A-Za-z0-9_./-]*+)*+"
_LEGAL = re.compile(_NAME)
_ALL_LEGAL = re.compile(rf"(?:{_NAME}\n)*+")
_REFUSED_FIRST = re.compile(r"\A[^A-Za-z0-9._]|\A\Z")
_REFUSED_AFTER_SEPARATOR = re.compile(r">[^A-Za-z0-9.]")
_REFUSED = re.compile(r"[^A-Za-z0-9_./>-]|>\Z")


def all_legal(names: list[str]) -> bool:
    joined = "\n".join([*names, ""])
    return _ALL_LEGAL.fullmatch(joined) is not None and joined.count("\n") == len(names)


def legal_name(name: str) -> str:
    if _LEGAL.fullmatch(name):
        return name
    name = _REFUSED_FIRST.sub("x", name)
    return _REFUSED.sub("_", _REFUSED_AFTER_SEPARATOR.sub(">x", name))
