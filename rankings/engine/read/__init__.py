"""Reads of rankings, from Redis or SQL."""
