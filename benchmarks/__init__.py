"""Measures winsmith beside its peers: `pixi run bench`."""
