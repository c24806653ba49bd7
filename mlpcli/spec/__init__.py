"""Conversion between YAML text and a validated, frozen `Spec`."""
