"""Merges: rankings that combine several periods."""
