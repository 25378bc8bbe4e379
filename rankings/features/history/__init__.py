"""Samples of rankings over time, and the past results of one player."""
