"""The stages between a table and a prediction. Plugins do not import these."""
