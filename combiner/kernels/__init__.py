"""Numerical routines that the stages of the engine and plugins share."""
