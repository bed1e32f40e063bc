"""Routines that learn a step at a time, in bounded memory, and let the past fade."""
