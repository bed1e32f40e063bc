"""The plugins that ship with combiner."""
