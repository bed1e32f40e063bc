"""Combine regression models per object, by their local reliability."""
