"""Everything about graphs. `library` holds the entry points; docs/architecture.md is the map."""
