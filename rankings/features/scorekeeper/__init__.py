"""Entering results through a scorekeeper link or the admin."""
