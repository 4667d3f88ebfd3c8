"""The command `mutascope review`, which reviews a change and applies the gates."""

import os
from collections.abc import Sequence
from pathlib import Path

import click

from mutascope import git
from mutascope.cli import options
from mutascope.cli.client.revision import find_job
from mutascope.cli.options import ANY_PATH
from mutascope.errors import BadInput, MutascopeError
from mutascope.review.gates import Gates
from mutascope.review.model import Review
from mutascope.text import storable, write_atomically

#: GitHub refuses a step's whole summary if it is larger.
_SUMMARY_BYTES = 2**20


class _WithRunArguments(options.WithPytestArguments):
    """A command that passes the arguments after `--` to `mutascope run`."""

    parameter = "run_args"


@click.command(cls=_WithRunArguments)
@click.argument("reports", metavar="[REPORT]...", nargs=-1, type=ANY_PATH)
@click.option("--base", metavar="REPORT", type=ANY_PATH, multiple=True, help="The report of the merge base.")
@click.option("--gates", metavar="TEXT", default="", help="Such as new-survivors=0,changed-score=80,golden.")
@click.option("--since", metavar="REF", help="First test what has changed since the merge base with REF.")
@click.option("--no-base-run", is_flag=True, help="With --since, never test the merge base.")
@options.project_option
@click.option("--output", metavar="FILE", type=ANY_PATH, help="Also write the Markdown here.")
@click.option("--code-quality", metavar="FILE", type=ANY_PATH, help="Write the annotations for GitLab here.")
def review(
    reports: Sequence[Path],
    base: Sequence[Path],
    gates: str,
    since: str | None,
    no_base_run: bool,
    path: Path,
    output: Path | None,
    code_quality: Path | None,
    run_args: list[str] | None,
) -> None:
    """Review a change as Markdown, and exit with 1 if a gate fails.

    REPORT is of any known format, or all the shards of a run. The default is the project's last run.
    """
    # Imported late, so that `--help` is quick.
    from mutascope.cli.commands import review_inputs
    from mutascope.report.triage import file as triage_file
    from mutascope.review import build
    from mutascope.review.comment import notice

    chosen = Gates.parse(gates)
    if since is not None and reports:
        raise BadInput("--since makes the report to review, so it takes no REPORT.")
    if since is None and (run_args or no_base_run):
        raise BadInput("--no-base-run and what follows -- are for the runs that --since makes.")
    _check_outputs([output, code_quality], [*reports, *base])
    marks = triage_file.read(path)
    old = options.read_joined(base, path) if base else None
    notes: list[str] = []
    if since is None:
        head = options.read_joined(reports, path) if reports else options.last_run(path, "pass --since REF")
    else:
        try:
            runs = review_inputs.Runs(path, since, run_args or [])
            # pytest's arguments could deselect the cases and checks that these gates are about.
            notes += runs.inherit(with_pytest_args=not (chosen.golden or chosen.optimizer))
            head = runs.head()
        except MutascopeError as error:
            _write(notice(f"There is no review. {error}", _commit(None, path)), output)
            raise
        if not (base or no_base_run) and review_inputs.needs_base(head):
            old, base_notes = runs.base(head)
            notes += base_notes
    if old and not build.is_merge_base(old, head.changes.base):
        notes.append(f"The base is `{(old.commit or '')[:7]}`, which is not the merge base.")
    elif old and old.uncommitted:
        notes.append("The base was tested with uncommitted changes.")
    dismissed, triage_notes = review_inputs.set_aside(path, marks, head, old)
    found = build.review(head, old, chosen, [*triage_notes, *notes], dismissed)
    _publish(found, _commit(head.commit, path), path, output, code_quality)
    if found.passed is False:
        raise click.exceptions.Exit(1)


def _check_outputs(outputs: Sequence[Path | None], inputs: Sequence[Path]) -> None:
    taken = {os.path.realpath(each) for each in inputs}
    for each in filter(None, outputs):
        if os.path.isdir(each):
            raise BadInput(f"{each} is a folder. Name a file to write.")
        if os.path.realpath(each) in taken:
            raise BadInput(f"{each} is named twice, and would be overwritten. Name another file.")
        taken.add(os.path.realpath(each))


def _commit(tested: str | None, project: Path) -> str:
    """Return the commit to name in the review: the pull request's head if a trial merge was tested."""
    job = find_job(os.environ, project)
    return (job.revision.commit if tested in (None, job.stand_in) else None) or tested or ""


def _publish(found: Review, commit: str, project: Path, output: Path | None, quality: Path | None) -> None:
    from mutascope.review.annotations import annotations, code_quality, inert, workflow_commands
    from mutascope.review.comment import comment

    # Forges expect paths relative to the root of the repository.
    prefix = storable(git.line(project, "rev-parse", "--show-prefix") or "")
    remarks = [each._replace(path=prefix + each.path) for each in annotations(found)]
    text = comment(found, commit)
    click.echo("\n".join([inert(text), *workflow_commands(remarks)]) if _is_on_github() else text)
    _write(text, output)
    if quality:
        write_atomically(quality, code_quality(remarks))


def _is_on_github() -> bool:
    return os.environ.get("GITHUB_ACTIONS") == "true"


def _write(text: str, output: Path | None) -> None:
    data = f"{text}\n".encode()
    if output:
        write_atomically(output, data)
    name = os.environ.get("GITHUB_STEP_SUMMARY")
    if _is_on_github() and name:
        try:
            with open(name, "ab") as summary:
                data = b"\n" + data if summary.tell() else data
                if summary.tell() + len(data) <= _SUMMARY_BYTES:
                    summary.write(data)
                    return
            problem = "it would pass GitHub's limit of 1 MiB"
        except OSError as error:
            problem = error.strerror or "it cannot be written"
        click.echo(f"Warning: the review is not in the job's summary: {problem}.", err=True)
