"""The parts of a model file, which `combiner.io.model_file` puts together.

`graph` lays a model out as records and arrays, with `forms` for values that are no plain objects.
`archive` holds them, `trust` says what may be built from them, and `checks` inspects the result.
`manifest` describes the model, and `probe` proves that it still predicts as it did.
"""
