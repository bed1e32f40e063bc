"""Numerical helpers that the stages of the engine and plugins share."""
