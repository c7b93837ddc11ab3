"""Inference on several coefficients at once."""
