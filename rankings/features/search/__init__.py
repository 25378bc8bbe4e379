"""Finding players and teams by id or name."""
