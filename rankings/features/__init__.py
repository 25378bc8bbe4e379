"""One package for each feature. `rankings.registry` lists them."""
