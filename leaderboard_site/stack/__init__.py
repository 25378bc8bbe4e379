"""The processes that `banzuke serve` runs, and their supervisor."""
