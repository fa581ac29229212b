"""Puts a result into a file, a folder or a zip: whole or not at all, and never over an input."""
