"""Edits of single nodes, each checked at once. The `ir` API is built on these."""
