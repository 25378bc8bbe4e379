"""The one write path, the readers, and what keeps Redis in step with SQL."""
