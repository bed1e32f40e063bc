"""The command line. Heavy libraries are imported inside the commands, so that help is instant."""

from pkgutil import resolve_name
from typing import Any

import click

from combiner.cli.terminal import one_line_messages

COMMANDS = {
    "fit": "combiner.cli.fit:fit",
    "predict": "combiner.cli.predict:predict",
    "update": "combiner.cli.update:update",
    "evaluate": "combiner.cli.evaluate:evaluate",
    "compare": "combiner.cli.compare:compare",
    "plugins": "combiner.cli.plugins:plugins",
}


class _Commands(click.Group):
    """Imports each command on first use, and keeps every error and warning to one line."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return resolve_name(COMMANDS[cmd_name]) if cmd_name in COMMANDS else None

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with one_line_messages():
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        with one_line_messages():
            return super().invoke(ctx)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="combiner")
def main() -> None:
    """Combine regression models per row, by their local reliability."""
