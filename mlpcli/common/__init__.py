"""Diagnostics, limits, atomic output, threads and process setup."""
