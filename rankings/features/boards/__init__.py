"""Creating, changing and deleting boards."""
