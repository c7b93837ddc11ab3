"""Quantities derived from the link and the coefficients together."""
