"""Formulas as blocks of columns."""
