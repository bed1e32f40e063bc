"""`combiner update`."""

from pathlib import Path

import click

from combiner.cli.options import (
    EXISTING_FILE,
    NEW_FILE,
    TABLE,
    dialect_options,
    plugin_option,
    target_option,
    trust_option,
)
from combiner.cli.paths import check_model_output, check_outputs
from combiner.cli.terminal import note
from combiner.io.tables.options import ReadingOptions


@click.command(short_help="Learn from rows whose targets have now arrived.")
@click.argument("model", type=EXISTING_FILE)
@click.argument("table", type=TABLE)
@click.option("-o", "--output", type=NEW_FILE, help="The model file to write; by default, MODEL.")
@target_option
@trust_option
@dialect_options
@plugin_option
def update(
    model: str,
    table: str,
    output: str | None,
    target: str | None,
    trust: tuple[str, ...],
    reading: ReadingOptions,
    plugin: tuple[str, ...],
) -> None:
    """Learn from rows whose targets have now arrived, for a model fitted with --time.

    Rows with no target yet are skipped, and rows that were sent before count once. The file is
    replaced completely or not at all, and two updates at once take turns.
    """
    from filelock import FileLock

    from combiner import save
    from combiner.cli.reading import open_model, read_labelled

    output = output or model
    if output == "-":
        raise ValueError("A model cannot go to standard output. Name a file after -o.")
    check_outputs([output], [table, *plugin])
    check_model_output(output)
    # The lock stands beside the file, since the file itself is replaced.
    path = Path(output).resolve()
    with FileLock(path.with_name(f".{path.name}.lock")):
        fitted, known, metadata = open_model(model, trust)
        if fitted.time is None:
            raise ValueError(f"{model} was fitted without --time, so it cannot be updated.")
        frame, y = read_labelled(table, reading, known.with_target(target))
        if y.hasnans:
            note(f"Note: Skipped {y.isna().sum():,} row(s) with no target yet.")
        save(fitted.update(known.for_model(fitted, frame), y), output, metadata)
    note(f"Wrote {output}.")
