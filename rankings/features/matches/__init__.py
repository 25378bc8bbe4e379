"""Matches, points by place and ratings."""
