"""Banzuke under load, over real HTTP on loopback. `python -m benchmarks --help` lists the runs."""
