"""The helpers of `combiner.io.reader` and `combiner.io.writer`."""
