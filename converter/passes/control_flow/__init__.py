"""Passes that inline calls and remove dead branches."""
