"""`combiner compare`."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import click

from combiner.cli.options import (
    NEW_FILE,
    TABLE,
    TrainingOptions,
    confidence_option,
    plugin_option,
    reading_options,
    training_options,
)
from combiner.cli.paths import check_outputs, check_report_output
from combiner.cli.terminal import note, print_table
from combiner.io.tables.options import ReadingOptions

if TYPE_CHECKING:
    from combiner.simulation import Comparison

SHOWN = {
    "rule": [
        "loss",
        "rmse",
        "gain",
        "range",
        "gain_of_weights",
        "gain_of_correction",
        "rank",
        "coverage",
        "width",
        "error_correlation",
        "seconds",
    ],
    "addition": ["loss", "rmse", "gain", "range", "coverage", "width"],
    "oracle": ["loss", "rmse", "gain", "range"],
    "member": ["loss", "rmse", "gain", "range"],
    "reliability": ["loss", "rmse", "gain", "range", "error_correlation", "seconds"],
    "interval": ["interval_score", "gain", "range", "coverage", "width"],
}


@click.command(short_help="Find out whether weighting per row helps.")
@click.argument("table", type=TABLE, required=False)
@click.option("--target", metavar="COL", help="The column to predict.")
@click.option("--scenario", metavar="NAME", help="Use simulated data, such as regional_experts.")
@click.option("-o", "--output", type=NEW_FILE, help="A table of every split's scores to write.")
@click.option("--report", type=NEW_FILE, metavar="FILE.html", help="Also write a report.")
@click.option("--splits", type=int, default=10, metavar="N", help="Paired splits; 10 by default.")
@click.option(
    "--delay",
    type=click.IntRange(0),
    default=0,
    metavar="STEPS",
    help="With --time, how many steps late the targets arrive; 0 by default.",
)
@click.option(
    "--add-models",
    multiple=True,
    metavar="MODEL,...",
    help="Test whether adding each of these models to the pool helps.",
)
@click.option(
    "--add-reliability",
    multiple=True,
    metavar="NAME,...",
    help="Test whether adding each of these reliability estimators helps.",
)
@confidence_option
@training_options
@reading_options
@plugin_option
def compare(
    table: str | None,
    target: str | None,
    scenario: str | None,
    output: str | None,
    report: str | None,
    splits: int,
    delay: int,
    add_models: tuple[str, ...],
    add_reliability: tuple[str, ...],
    confidence: float,
    training: TrainingOptions,
    reading: ReadingOptions,
    plugin: tuple[str, ...],
) -> None:
    """Find out whether weighting per row helps, on a table or a simulated scenario.

    Every rule is compared with constant weights and the best member. Give --rule a list, such as
    auto,dws, to compare fewer; the verdict is about the first.
    """
    import combiner
    from combiner.cli.specs import build_specs, split_specs
    from combiner.cli.training import cluster, combiner_settings
    from combiner.io.writer import table_format, write_table

    if "-" in (output, report):
        raise ValueError("The summary goes to standard output. Name a file after -o and --report.")
    table_format(output or "")
    members = [*split_specs([*training.models, *add_models]), *training.predictions]
    check_outputs([output, report], [table, *plugin, *members])
    check_report_output(report)
    settings = combiner_settings(replace(training, rule=None))
    del settings["rule"]
    settings["rules"] = build_specs("rule", [training.rule or ""]) or None
    settings["add_models"] = build_specs("model", add_models)
    settings["add_reliability"] = build_specs("reliability", add_reliability)
    rows = _rows(table, target, scenario, reading, training)

    with cluster(training.scheduler):
        comparison = combiner.compare(
            **rows, **settings, splits=splits, delay=delay, confidence_level=confidence
        )
    # The summary comes first, so that a failure to write does not lose a long run.
    _print_summary(comparison)
    if output:
        write_table(comparison.results, output)
        note(f"Wrote {output}.")
    if report:
        from combiner.report import write_report

        write_report(comparison, report, target=target or "y")
        note(f"Wrote {report}.")


def _rows(
    table: str | None,
    target: str | None,
    scenario: str | None,
    reading: ReadingOptions,
    training: TrainingOptions,
) -> dict[str, Any]:
    """Return the arguments of `combiner.compare` that say what to compare on."""
    from combiner.cli.specs import build_specs
    from combiner.cli.training import load_problem

    if table and target and not scenario:
        problem = load_problem(table, target, reading, training)
        folding = {"groups": problem.groups, "time": problem.time, "cv": problem.cv}
        return {"X": problem.X, "y": problem.y, "estimators": problem.members, **folding}
    if table or target or not scenario:
        raise ValueError("Give either a TABLE and --target, or --scenario.")
    folding_columns = training.group, training.time, training.fold_column
    given = training.prediction_columns or training.predictions or training.key
    if given or training.ignore or any(folding_columns):
        raise ValueError("A scenario brings its own columns. Leave out the options that name any.")
    if training.folds != TrainingOptions.folds:
        raise ValueError("A scenario brings its own folds. Leave out --folds.")
    return {"scenario": scenario, "estimators": build_specs("model", training.models) or None}


def _print_summary(comparison: "Comparison") -> None:
    from combiner.simulation.tables import HEADINGS, readable

    for kind, lines in comparison.summary().groupby("kind", sort=False):
        table = readable(lines.droplevel("kind"))
        table = table.filter([HEADINGS[name] for name in SHOWN[str(kind)]])
        print_table([str(kind), *table.columns], table.itertuples(name=None))
        click.echo()
    click.echo(f"Rule {comparison.lead!r}, {comparison.design}.\n{comparison.verdict()}")
