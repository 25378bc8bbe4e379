"""Hiding, renaming, merging, exporting and erasing players."""
