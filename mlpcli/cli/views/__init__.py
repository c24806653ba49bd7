"""Rendering of result objects as text."""
