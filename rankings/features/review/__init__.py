"""The review queue for token plays, and replays."""
