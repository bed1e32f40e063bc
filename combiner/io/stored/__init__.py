"""The parts of a model file, which `combiner.io.model_file` puts together.

`graph` lays a model out as records and arrays: built-in classes as the `catalogue` of parts says,
values that are no plain objects by their `forms`, and other objects by their attributes. `archive`
holds the result, `trust` says what may be built from it, and `checks` inspects what was built.
`manifest` describes the model, and `probe` proves that it still predicts as it did. `format_1`
and `format_1_states` bring the first format up to date.
"""
