"""`combiner evaluate`."""

import click

from combiner.cli.options import (
    EXISTING_FILE,
    NEW_FILE,
    TABLE,
    confidence_option,
    dialect_options,
    plugin_option,
    target_option,
    trust_option,
)
from combiner.cli.paths import check_outputs, check_report_output
from combiner.cli.terminal import note, print_board
from combiner.io.tables.options import ReadingOptions


@click.command(short_help="Score a model on new rows whose targets are known.")
@click.argument("model", type=EXISTING_FILE)
@click.argument("table", type=TABLE)
@target_option
@click.option("--report", type=NEW_FILE, metavar="FILE.html", help="Also write a report.")
@confidence_option
@trust_option
@dialect_options
@plugin_option
def evaluate(
    model: str,
    table: str,
    target: str | None,
    report: str | None,
    confidence: float,
    trust: tuple[str, ...],
    reading: ReadingOptions,
    plugin: tuple[str, ...],
) -> None:
    """Score a model on new rows whose targets are known.

    It prints each member's error and the combination's, how often the intervals held, and the
    columns that have shifted since `fit`.
    """
    from combiner.cli.reading import labelled_rows, open_model
    from combiner.simulation.verdicts import say_evaluation

    check_outputs([report], [model, table, *plugin])
    check_report_output(report)
    fitted, known, _ = open_model(model, trust)
    frame, y = labelled_rows(table, reading, known.with_target(target))
    X = known.for_model(fitted, frame)
    board = fitted.evaluate(X, y, confidence)
    print_board(board, "RMSE")
    click.echo("\n".join(say_evaluation(board)))
    if report:
        from combiner.report import write_report

        write_report(fitted, report, target=str(y.name), rows=(X, y))
        note(f"Wrote {report}.")
