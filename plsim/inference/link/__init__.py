"""Inference on the link: bands, effects and its shape."""
