"""`combiner fit`."""

import click

from combiner.cli.options import (
    NEW_FILE,
    TABLE,
    TrainingOptions,
    plugin_option,
    reading_options,
    training_options,
)
from combiner.cli.paths import check_model_output, check_outputs, check_report_output, is_same_file
from combiner.cli.terminal import note, print_board
from combiner.io.tables.options import ReadingOptions


@click.command()
@click.argument("table", type=TABLE)
@click.option("--target", required=True, metavar="COL", help="The column to predict.")
@click.option("-o", "--output", required=True, type=NEW_FILE, help="The model file to write.")
@click.option(
    "--calibrate",
    type=TABLE,
    metavar="TABLE",
    help="Fresh rows on which to calibrate the intervals, for the exact guarantee.",
)
@click.option("--report", type=NEW_FILE, metavar="FILE.html", help="Also write a report.")
@training_options
@reading_options
@plugin_option
def fit(
    table: str,
    target: str,
    output: str,
    calibrate: str | None,
    report: str | None,
    training: TrainingOptions,
    reading: ReadingOptions,
    plugin: tuple[str, ...],
) -> None:
    """Fit a combination of models to a table, and save it.

    TABLE is CSV or a relative, xlsx or Parquet, possibly gzipped, or - for standard input.
    The held-out errors go to standard output.
    """
    import combiner
    from combiner.cli.reading import labelled_rows
    from combiner.cli.specs import split_specs
    from combiner.cli.training import cluster, combiner_settings, load_problem
    from combiner.simulation.verdicts import say_regions, say_verdict
    from combiner.text import visible

    if output == "-":
        raise ValueError("A model cannot go to standard output. Name a file after -o.")
    members = [*split_specs(training.models), *training.predictions]
    check_outputs([output, report], [table, calibrate, *plugin, *members])
    check_model_output(output)
    check_report_output(report)
    if calibrate and is_same_file(table, calibrate):
        raise ValueError("--calibrate needs rows that the model is not fitted on.")
    settings = combiner_settings(training)
    problem = load_problem(table, target, reading, training)
    fresh = labelled_rows(calibrate, reading, problem.format) if calibrate else None

    model = combiner.Combiner(problem.members, cv=problem.cv, time=problem.time, **settings)
    with cluster(training.scheduler):
        model.fit(problem.X, problem.y, groups=problem.groups)
    if fresh:
        model.conformalize(problem.format.for_model(model, fresh[0]), fresh[1])
    combiner.save(model, output, metadata=problem.format.to_metadata())
    note(f"Wrote {output}.")
    if report:
        from combiner.report import write_report

        write_report(model, report, target=str(problem.format.target))
        note(f"Wrote {report}.")
    print_board(board := model.leaderboard(), "held-out RMSE")
    if len(model.pool_.members) > 1:
        for sentence in say_regions(model.regions(), board.attrs["measure"]):
            click.echo(visible(sentence))
    click.echo(say_verdict(model))
