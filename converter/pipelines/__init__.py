"""Sequences of passes: edit, simplify, freeze and merge."""
