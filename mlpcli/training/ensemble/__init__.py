"""Fitting the networks of an ensemble to encoded rows."""
