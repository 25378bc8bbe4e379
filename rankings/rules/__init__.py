"""The pure rules of scores, periods, folding and order. Nothing here imports Django or Redis."""
