"""Passes that choose where nodes run."""
