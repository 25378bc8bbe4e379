"""Synchronizing Redis with SQL: applying the journal, and loading and evicting rankings."""
