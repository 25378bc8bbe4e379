"""API keys, the token cache and rate limits."""
