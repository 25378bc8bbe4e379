"""Reading rankings: lists, lookups, streams and the public pages of a board."""
