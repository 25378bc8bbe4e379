"""Serving, formatting and navigation for the public pages."""
