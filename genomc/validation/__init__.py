"""Validating the mixture model, or a laboratory's profile, on mixtures whose donors are known."""

from genomc.validation.study import Validation, validate

__all__ = ["Validation", "validate"]
