"""Leagues: cohorts, promotion and demotion."""
