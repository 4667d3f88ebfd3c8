"""The arguments that several commands share, and the reports that they name."""

import os
import shlex
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import click

from mutascope.errors import BadInput
from mutascope.report import folder
from mutascope.report.model import Report
from mutascope.text import printable

F = TypeVar("F", bound=Callable[..., Any])

#: A path that the command checks by itself, so as to give a better message than click.
ANY_PATH = click.Path(path_type=Path, readable=False)

project = click.argument("path", type=click.Path(path_type=Path), default=".")
project_option = click.option(
    "--path", metavar="PATH", type=click.Path(path_type=Path), default=".", help="The project. [default: .]"
)
report = click.option("--report", metavar="FILE", help="Also write the report here.")
max_time = click.option("--max-time", metavar="TIME", help="Stop in time, such as 90s, 15m or 2h.")
suite_python = click.option(
    "--python", metavar="EXE", help="The interpreter that runs them. [default: the project's]"
)
devices = click.option(
    "--device", "devices", metavar="NAME", multiple=True, help="cpu or cuda. [default: cpu]"
)


def selecting(command: F) -> F:
    """Add the flags that select which mutants are made."""
    for option in (
        report,
        click.option(
            "--ignore-pattern", metavar="REGEX", multiple=True, help="Ignore the code that matches."
        ),
        click.option(
            "--logging-helper", metavar="NAME", multiple=True, help="Ignore the calls of this function."
        ),
        click.option(
            "--check-helper",
            metavar="NAME[:ARG]",
            multiple=True,
            help="Ignore the message that this function is given.",
        ),
        click.option(
            "--no-ignore", metavar="RULE", multiple=True, help="Switch off an ignore rule, or `all`."
        ),
        click.option(
            "--skip-operator", metavar="NAME", multiple=True, help="Operators or families to leave out."
        ),
        click.option(
            "--operator",
            metavar="NAME",
            multiple=True,
            help="Operators or families to use, such as `ml`. [default: all]",
        ),
        click.option("--exclude", metavar="GLOB", multiple=True, help="Files to leave out."),
        click.option(
            "--mutate",
            metavar="GLOB",
            multiple=True,
            help="Files to mutate, relative to PATH, or FILE:10-20, or FILE::Class.function. "
            "[default: the package]",
        ),
    ):
        command = option(command)
    return command


class WithPytestArguments(click.Command):
    """A command that passes the arguments after `--` to pytest, even if no PATH comes before them."""

    #: The command's parameter that gets them, or None without a `--`.
    parameter = "pytest_args"

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        split = args.index("--") if "--" in args else len(args)
        rest = super().parse_args(ctx, args[:split])
        ctx.params[self.parameter] = args[split + 1 :] if "--" in args else None
        return rest

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        return [*super().collect_usage_pieces(ctx), f"[-- {self.parameter.upper()}...]"]


def path_argument(path: Path) -> str:
    """Return what follows a suggested command, so that it works on the project in `path`."""
    return "" if path == Path() else f" {shlex.quote(str(path))}"


def report_paths(name: str | None) -> list[Path]:
    """Return `[path]` for `--report`, or `[]` without it. Raises BadInput if it cannot be written."""
    return [] if name is None else [output_path("--report", name, "a report is JSON")]


def output_path(flag: str, name: str, content: str) -> Path:
    path = Path(name)
    if os.path.isdir(path) or name.endswith("/"):
        raise BadInput(f"{flag} {name} is a folder. Name a file.")
    if path.suffix == ".py":
        raise BadInput(f"{flag} {name} names a Python file, and {content}.")
    nearest = next(place for place in (path, *path.absolute().parents) if os.path.exists(place))
    if not os.access(nearest, os.W_OK) or (nearest != path and not nearest.is_dir()):
        raise BadInput(f"Cannot write {name}: {nearest} is read-only or not a folder.")
    return path


def read_joined(files: Sequence[Path], project: Path) -> Report:
    """Read reports of any known format, and merge them as the shards of one run."""
    from mutascope.formats.importers import read_many
    from mutascope.report.shards import whole_run

    found = [each for each in read_many(files, root=project) if not each.is_attachment]
    if not found:
        raise BadInput(f"{files[0]} holds only test results or coverage, and this needs mutants.")
    return whole_run(found)


def last_run(project: Path, remedy: str) -> Report:
    """Return the run of the code that is checked out, and tell the user which run that is."""
    from mutascope.engine.project.checkout import run_of_checkout

    found = run_of_checkout(project, folder.is_main_run, f"Name a report, or {remedy} to make one.")
    click.echo(printable(f"Using {found.name}."), err=True)
    return found.report


def given_flags(*left_out: str) -> list[str]:
    """Return the flags that the running command was given, so that a page can show how to repeat it."""
    context, words = click.get_current_context(), []
    for option in context.command.params:
        value = context.params.get(option.name or "")
        if not isinstance(option, click.Option) or option.name in left_out or value is None:
            continue
        if option.is_flag:
            words += option.opts[:1] if value else []
        else:
            words += [f"{option.opts[0]}={each}" for each in (value if option.multiple else [value])]
    return words
