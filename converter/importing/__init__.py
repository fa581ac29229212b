"""Messages to documents."""
