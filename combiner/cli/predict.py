"""`combiner predict`."""

from functools import partial
from typing import Any

import click

from combiner.cli.options import (
    EXISTING_FILE,
    NEW_FILE,
    TABLE,
    columns_option,
    confidence_option,
    dialect_options,
    key_option,
    plugin_option,
    predictions_option,
    quantiles_option,
    trust_option,
)
from combiner.cli.paths import check_outputs
from combiner.cli.terminal import loading, note
from combiner.io.tables.options import ReadingOptions


@click.command(short_help="Predict each row of a table, with its error and interval.")
@click.argument("model", type=EXISTING_FILE)
@click.argument("table", type=TABLE)
@click.option(
    "-o",
    "--output",
    type=NEW_FILE,
    help="A .csv, .tsv, .csv.gz, .xlsx or .parquet file; by default, CSV on standard output.",
)
@confidence_option
@quantiles_option
@click.option(
    "--above",
    type=float,
    multiple=True,
    metavar="VALUE",
    help="Add the chance that the target exceeds this value. It may be repeated.",
)
@click.option("--weights", is_flag=True, help="Add each member's weight.")
@click.option("--notes", is_flag=True, help="Add what is unlike the training rows, in words.")
@columns_option("--keep", "Copy these columns to the output, as they were typed.")
@predictions_option
@key_option
@trust_option
@dialect_options
@plugin_option
def predict(
    model: str,
    table: str,
    output: str | None,
    confidence: float,
    quantiles: tuple[float, ...] | None,
    above: tuple[float, ...],
    weights: bool,
    notes: bool,
    keep: tuple[str, ...],
    predictions: tuple[str, ...],
    key: str | None,
    trust: tuple[str, ...],
    reading: ReadingOptions,
    plugin: tuple[str, ...],
) -> None:
    """Predict each row of a table, with its expected error and interval.

    MODEL is a file from `combiner fit`. TABLE has the same columns, in any order and any of
    the formats that `fit` reads.
    """
    with loading():
        from combiner.cli.prediction_files import Join
        from combiner.cli.reading import open_model, opened, table_name
        from combiner.cli.results import results
        from combiner.engine.surprises.notes import one_warning
        from combiner.io.tables.names import find_listed
        from combiner.io.writer import check_length, table_format, write_table

        output = None if output == "-" else output
        extension = table_format(output or "")
        check_outputs([output], [model, table, *plugin, *predictions])
        fitted, known, _ = open_model(model, trust)
    with opened(table, reading, known) as reader:
        join = Join(fitted, known, reader, predictions, key, reading)
        matched = known.without(join.files).match(reader)
        types = known.types(reader, matched)
        kept = find_listed(keep, reader.names)
        reader.survey(types, types)
        check_length(output or "", reader.n_rows)
        note(f"Read {table_name(table)}: {reader.describe()}.")
        asked: dict[str, Any] = {"weights": weights, "quantiles": quantiles or (), "above": above}
        answer = partial(fitted.predict_table, confidence_level=confidence, **asked)
        chunks = results(fitted, known, reader, matched, join, kept, extension, answer, notes)
        with one_warning(fitted.pool_):
            write_table(chunks, output)
    if output:
        note(f"Wrote {output}.")
