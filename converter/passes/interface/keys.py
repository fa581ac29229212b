"""Finds the entries of signatures that a user names by their key."""

from graphdef_ir.converter.ir.interface import SIDES, Entry, Side
from graphdef_ir.converter.ir.module import Module


def entries(module: Module, sides: tuple[Side, ...] = SIDES) -> list[Entry]:
    return [
        Entry(name, side, key)
        for name, signature in module.signatures.items()
        for side in sides
        for key in getattr(signature.record, side)
    ]


def entries_called(module: Module, text: str, sides: tuple[Side, ...] = SIDES) -> list[Entry]:
    """Return the entries with that key, or else with a path such as `[serve/]outputs/y`."""
    every = entries(module, sides)
    keyed = [entry for entry in every if entry.key == text]
    return keyed or [
        entry for entry in every if text in ("/".join(entry[1:3]), "/".join(entry[:3]))
    ]
