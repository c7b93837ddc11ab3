"""Inference on alpha, which is a direction."""
