"""What `mutascope review` needs: the runs of the change and of its merge base, and the triage marks."""

import contextlib
import os
import shlex
import shutil
import sys
import tempfile
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

import click

from mutascope import git
from mutascope.cli.commands.run import FROM_SETTINGS_FILE, run
from mutascope.cli.main import INTERRUPTED
from mutascope.engine.project.base_settings import table_at
from mutascope.engine.project.interpreter import find_interpreter
from mutascope.errors import BadInput, MutascopeError
from mutascope.report import folder
from mutascope.report.document import read_report, write_report
from mutascope.report.model import SURVIVORS, Report, total
from mutascope.report.triage import file
from mutascope.report.triage.marks import Mark, dismissed, match_report
from mutascope.review.build import review
from mutascope.review.gates import Gates
from mutascope.text import headline, plural, printable


def set_aside(
    project: Path, marks: Collection[Mark], head: Report, base: Report | None
) -> tuple[set[str], list[str]]:
    """Return the ids of the dismissed survivors, and a note if the change itself dismisses some."""
    head = file.with_marked_files(head, project, marks)
    if not (ids := dismissed(match_report(head, marks))):
        return ids, []
    ref = head.changes.base or (base and base.commit)
    commit = git.commit_of(project, ref) if ref else None
    if not commit:
        return ids, [f"Whether this change adds marks to `{file.NAME}` is not known without its merge base."]
    try:
        before = file.parse(git.ask(project, "cat-file", "blob", f"{commit}:./{file.NAME}") or b"", file.NAME)
    except BadInput:  # the change may be repairing a broken file
        before = []
    added = len(ids - dismissed(match_report(head, before)))
    note = f"This change itself marks {plural(added, 'survivor')} as equivalent or accepted in `{file.NAME}`."
    return ids, [note] if added else []


def needs_base(head: Report) -> bool:
    """Return whether a base run is needed to tell new results from old ones, or to show a removed case."""
    if total(head.counts, SURVIVORS) or head.golden or head.optimizers:
        return True
    if head.tests and head.changes.suite_kinds:  # the base has suites, but none ran at the head
        return True
    changed = head.changes.lines
    has_finding = any(each.test.partition("::")[0] in changed for each in head.findings)
    return has_finding or bool(review(head, None, Gates()).findings)


class Runs:
    def __init__(self, project: Path, ref: str, arguments: Sequence[str]) -> None:
        """`arguments` are passed to both the head's run and the base's."""
        self._project, self._ref = project, ref
        split = arguments.index("--") if "--" in arguments else len(arguments)
        self._flags, self._for_pytest = arguments[:split], arguments[split:]
        # A name such as HEAD~1 would mean another commit in the base's checkout.
        if (commit := git.commit_of(project, ref)) is None:
            raise BadInput(
                f"--since: git knows no commit {ref!r} in {project}. In a shallow clone, fetch it."
            )
        self._commit = commit

    def inherit(self, with_pytest_args: bool) -> list[str]:
        """Use the last run's interpreter and pytest arguments, so that its verdicts can be reused.

        Flags and the base's settings come first. What the last run took from a settings file is never
        inherited, because the change may have edited that file. Returns notes for the review.
        """
        last = _last_own_run(self._project)
        if last is None:
            return []
        decided = {*table_at(self._project, self._commit)[1], *last.engine.get(FROM_SETTINGS_FILE, ())}
        python, arguments = last.engine["python"], last.engine["pytestArgs"]
        if "python" not in decided and shutil.which(python):
            self._flags = [f"--python={python}", *self._flags]  # first, so that the user's flag wins
        is_same_change = last.changes.base == git.line(self._project, "merge-base", self._commit, "HEAD")
        is_open = with_pytest_args and not self._for_pytest and "pytest-args" not in decided
        if not (arguments and is_open and is_same_change):
            return []
        self._for_pytest = ["--", *arguments]
        click.echo(printable(f"Using the last run's pytest arguments: {shlex.join(arguments)}"), err=True)
        return [f"pytest got the arguments of the last run: `{shlex.join(arguments)}`."]

    def head(self) -> Report:
        return self._run(self._project, f"--since={self._ref}")

    def base(self, head: Report) -> tuple[Report | None, list[str]]:
        """Test the merge base. Return its report, or None with a note that says why there is none."""
        python = head.engine["python"]
        try:
            with tempfile.TemporaryDirectory(prefix="mutascope-base-") as name:
                scratch = Path(name).resolve()
                wanted = scratch / "head.json"
                write_report(head, wanted)
                top = git.top_level(self._project) or self._project
                with _checkout(top, head.changes.base, scratch / top.name) as tree:
                    project = tree / self._project.resolve().relative_to(top)
                    paths = find_interpreter(self._project, python).path
                    click.echo("Testing the merge base, to tell what is new.", err=True)
                    with _first_on_path([*_moved(paths, top, tree), project]):
                        flags = f"--for={wanted}", f"--python={python}", f"--report={scratch / 'base.json'}"
                        # The events of the head's run must not be overwritten.
                        return self._run(project, *flags, f"--events={os.devnull}"), []
        except MutascopeError as error:
            click.echo(printable(f"The merge base could not be tested: {error}"), err=True)
            return None, [f"The merge base could not be tested: {headline(str(error))}"]

    def _run(self, project: Path, *flags: str) -> Report:
        """Run `mutascope run`.

        Our flags come last, so they override the user's. Exit code 1 is ignored, because only the review's
        gates decide.
        """
        ours = *flags, f"--settings-from={self._commit}", "--no-upload"
        arguments = [str(project.absolute()), *self._flags, *ours, *self._for_pytest]
        before = set(folder.run_paths(project))
        with contextlib.redirect_stdout(sys.stderr):
            code = run.main(arguments, "mutascope run", standalone_mode=False)
        made = sorted(set(folder.run_paths(project)) - before)
        if code == INTERRUPTED or not made:  # --help makes no report
            raise click.exceptions.Exit(code or 0)
        return read_report(made[-1])


def _last_own_run(project: Path) -> Report | None:
    """Return the newest run of mutants, unless git tracks the folder, since then a change can add runs."""
    if git.paths(project, "ls-files", "--", folder.NAME):
        return None
    runs = filter(folder.is_main_run, folder.readable_runs(project))
    return next((each for each in runs if {"python", "pytestArgs"} <= each.engine.keys()), None)


@contextlib.contextmanager
def _checkout(top: Path, commit: str, tree: Path) -> Iterator[Path]:
    worktree = "-c", f"core.hooksPath={os.devnull}", "worktree"
    done = git.run(top, *worktree, "add", "--quiet", "--detach", str(tree), commit)
    if done.returncode:
        raise BadInput(f"git cannot check it out: {headline(done.stderr.decode(errors='replace'))}")
    try:
        yield tree
    finally:
        git.run(top, *worktree, "remove", "--force", str(tree))


def _moved(paths: Sequence[str], top: Path, tree: Path) -> list[Path]:
    """Map import paths in the head's checkout, as from an editable install, to the base's checkout."""
    real = (Path(path).resolve() for path in paths)
    moved = (tree / path.relative_to(top) for path in real if path.is_relative_to(top))
    return [path for path in moved if path.is_dir()]


@contextlib.contextmanager
def _first_on_path(folders: Sequence[Path]) -> Iterator[None]:
    before = os.environ.get("PYTHONPATH")
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [*map(str, folders), before]))
    try:
        yield
    finally:
        del os.environ["PYTHONPATH"]
        os.environ.update({} if before is None else {"PYTHONPATH": before})
