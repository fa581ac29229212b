"""Passes that set, record and strip shapes."""
