"""The Redis client: key names, scripts, and the decoding of replies."""
