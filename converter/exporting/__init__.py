"""Documents to messages."""
