"""Importing plays and matches from files."""
