"""Player tokens, guests, runs and blocked words."""
