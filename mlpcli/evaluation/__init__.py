"""Measurements of a model: metrics, importance, explanations, drift and activation statistics."""
