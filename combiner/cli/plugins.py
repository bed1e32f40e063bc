"""`combiner plugins`."""

import click

from combiner.cli.options import plugin_option
from combiner.cli.terminal import print_table


@click.command()
@plugin_option
def plugins(plugin: tuple[str, ...]) -> None:
    """List the models, adapters, reliability estimators, rules and losses."""
    from combiner import registry

    found = registry.plugins()
    rows: list[tuple[str, ...]] = [
        (kind, entry.plugin.name, entry.provider, entry.plugin.summary)
        for kind in registry.HOOKS
        for entry in found.entries
        if entry.kind == kind
    ]
    rows += [("failed", "", provider, cause) for provider, cause in found.failures.items()]
    print_table(["kind", "name", "provider", "summary"], rows)
