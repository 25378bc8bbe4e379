"""Sending plays, and reading the log."""
