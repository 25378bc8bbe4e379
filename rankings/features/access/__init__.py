"""Admin pages for API keys, view tokens and staff accounts."""
