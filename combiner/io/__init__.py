"""Tables and model files on disk."""
