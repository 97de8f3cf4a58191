"""Measurements. `make bench` runs them; docs/benchmarks.md gives the figures and the method."""
