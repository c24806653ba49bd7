"""Delimited text. `records` defines the syntax, and `bulk` accelerates a subset of it."""
