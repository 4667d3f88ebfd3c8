"""Finds the subcommand, and turns failures into one message and an exit code."""

import functools
import os
import sys
from importlib.metadata import EntryPoint, entry_points
from typing import Any

import click

from mutascope import __version__
from mutascope.errors import MutascopeError
from mutascope.text import printable, suggestion

INTERRUPTED = 130
_GROUP = "mutascope.commands"
_OWN = {
    "run": "mutascope.cli.commands.run:run",
    "map": "mutascope.cli.commands.map_tests:map_tests",
    "list": "mutascope.cli.commands.list_mutants:list_mutants",
    "lint": "mutascope.cli.commands.lint:lint",
    "operators": "mutascope.cli.commands.operators:operators",
    "golden": "mutascope.cli.commands.golden:golden",
    "optim": "mutascope.cli.commands.optim:optim",
    "fix": "mutascope.cli.commands.fix:fix",
    "show": "mutascope.cli.commands.show:show",
    "apply": "mutascope.cli.commands.apply:apply",
    "triage": "mutascope.cli.commands.triage:triage",
    "review": "mutascope.cli.commands.review:review",
    "convert": "mutascope.cli.commands.convert:convert",
    "upload": "mutascope.cli.commands.upload:upload",
}


class _Commands(click.Group):
    """Loads each subcommand on demand. The server and the worker add theirs through an entry point."""

    @functools.cached_property
    def _points(self) -> dict[str, EntryPoint]:
        own = {name: EntryPoint(name, value, _GROUP) for name, value in _OWN.items()}
        return own | {point.name: point for point in entry_points(group=_GROUP) if point.name not in own}

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self._points)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        points = self._points
        if cmd_name not in points:
            ctx.fail(f"No such command {cmd_name!r}. {suggestion(cmd_name, points)}")
        command: click.Command = points[cmd_name].load()
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except MutascopeError as error:
            click.echo(f"Error: {printable(str(error))}", err=True)
            ctx.exit(error.exit_code)
        except KeyboardInterrupt:
            ctx.exit(INTERRUPTED)
        except BrokenPipeError:  # the reader has gone, as with `| head`
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            ctx.exit(141)
        except OSError as error:  # a full disk must not look like a failed gate
            click.echo(f"Error: {printable(str(error))}", err=True)
            ctx.exit(MutascopeError.exit_code)


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100}
)
@click.version_option(__version__, prog_name="mutascope")
def main() -> None:
    """Mutation testing for PyTorch projects: would your tests catch a bug?"""
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")
