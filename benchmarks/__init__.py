"""Checks Clarion's results and times it beside its peers. See `python3 -m benchmarks --help`."""
