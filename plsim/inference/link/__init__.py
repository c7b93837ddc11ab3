"""Inference on the link: bands, prediction intervals and its shape."""
