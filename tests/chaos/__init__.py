"""Clients that retry, against real processes killed at random: `python -m tests.chaos --help`."""
