"""Puts the bodies of functions in place of their calls."""
