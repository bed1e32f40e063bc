"""`combiner predict`."""

import click

from combiner.cli.options import (
    EXISTING_FILE,
    NEW_FILE,
    TABLE,
    columns_option,
    dialect_options,
    plugin_option,
)
from combiner.cli.paths import check_outputs
from combiner.cli.terminal import note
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
@click.option(
    "--confidence",
    type=float,
    default=0.9,
    metavar="LEVEL",
    help="The share of targets that the intervals should hold; 0.9 by default.",
)
@click.option("--weights", is_flag=True, help="Add each member's weight.")
@columns_option("--keep", "Copy these columns to the output, as they were typed.")
@click.option(
    "--trust",
    multiple=True,
    metavar="TYPE,...",
    help="Types in the model file to load, although they are not built in.",
)
@dialect_options
@plugin_option
def predict(
    model: str,
    table: str,
    output: str | None,
    confidence: float,
    weights: bool,
    keep: tuple[str, ...],
    trust: tuple[str, ...],
    reading: ReadingOptions,
    plugin: tuple[str, ...],
) -> None:
    """Predict each row of a table, with its expected error and interval.

    MODEL is a file from `combiner fit`. TABLE has the same columns, in any order and any of
    the formats that `fit` reads.
    """
    from combiner import Combiner
    from combiner.cli.reading import TableFormat, opened, table_name
    from combiner.cli.results import results
    from combiner.io.model_file import read_model
    from combiner.io.tables.names import find_listed
    from combiner.io.writer import check_length, table_format, write_table

    if not 0 < confidence < 1:
        raise ValueError(f"--confidence lies between 0 and 1, such as 0.9, and not {confidence:g}.")
    output = None if output == "-" else output
    extension = table_format(output or "")
    check_outputs([output], [model, table, *plugin])
    trusted = [name.strip() for names in trust for name in names.split(",")]
    fitted, metadata = read_model(model, trusted=trusted)
    if not isinstance(fitted, Combiner):
        raise ValueError(f"{model} holds a {type(fitted).__name__}, and not a Combiner.")
    known = TableFormat.of_model(fitted, metadata)
    with opened(table, reading, known) as reader:
        matched = known.match(reader)
        types = known.types(reader, matched)
        kept = find_listed(keep, reader.names)
        reader.survey(types, types)
        check_length(output or "", reader.n_rows)
        note(f"Read {table_name(table)}: {reader.describe()}.")
        chunks = results(fitted, known, reader, matched, kept, extension, confidence, weights)
        write_table(chunks, output)
    if output:
        note(f"Wrote {output}.")
