"""Leastwise beside its peers.

`make bench` runs every suite and rewrites the tables in docs/benchmarks.md.
"""
