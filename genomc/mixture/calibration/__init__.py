"""Fitting a laboratory profile to single-source runs."""
