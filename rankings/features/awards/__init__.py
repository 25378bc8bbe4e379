"""Awards: finalizing, claims and top-ups."""
