"""Creating, changing, closing and deleting seasons."""
