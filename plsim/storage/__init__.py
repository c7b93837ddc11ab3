"""Saved models: the JSON format that docs/saving.md describes."""
