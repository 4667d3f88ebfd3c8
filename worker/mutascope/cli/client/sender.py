"""Labels reports with their commit and branch, uploads them, and prints each run's URL."""

import contextlib
import os
import shlex
from collections.abc import Sequence
from pathlib import Path

import click
from msgspec.structs import replace

from mutascope.cli.client.connection import Client, UploadFailed, UploadReply
from mutascope.cli.client.destination import Destination
from mutascope.cli.client.revision import UploadRevision, checkout, find_job, merged_into, revision_of
from mutascope.errors import BadInput
from mutascope.formats.exports import FORMATS
from mutascope.report.model import Report
from mutascope.report.sections.delta import Delta
from mutascope.text import plural, printable, storable

_LISTED_SHARDS = 20


class Sender:
    def __init__(self, destination: Destination, folder: Path, given: UploadRevision | None = None) -> None:
        self._destination, self._given = destination, given or UploadRevision()
        self._folder, self._job, self._local = folder, find_job(os.environ, folder), checkout(folder)
        if self._job.lacks_head and not self._given.commit:
            raise BadInput(
                "This job's commit is read from the file at GITHUB_EVENT_PATH, which is missing or"
                " does not name it. Make it readable, or use `mutascope upload` with --commit."
            )
        self._client = Client(destination, say)

    def send(self, reports: Sequence[Report], shard: str | None = None) -> None:
        runs = [report for report in reports if not report.is_attachment]
        attachments = [report for report in reports if report.is_attachment]
        if not reports:
            raise BadInput("There is no report to send.")
        if shard and len(runs) > 1:
            raise BadInput(f"--shard names one part, and these {len(runs)} reports would replace each other.")
        extra, revision = {"shard": shard}, None
        urls: dict[str, None] = {}
        try:
            for report in runs:
                revision = self._revision(report)
                self._remark_on_commit(report, revision)
                receipt = self._post(report, revision, extra)
                urls[receipt.url] = None
            for report in attachments:
                run = {"run": receipt.id} if runs else {}
                urls[self._post(report, revision or self._revision(report), extra | run).url] = None
        finally:
            for url in urls:  # including those stored before a failure
                click.echo(printable(url))

    def send_stored(self, report: Report, path: Path | None) -> None:
        try:
            self.send([report])
        except UploadFailed as error:
            if path is None:
                raise
            where = {"url": self._destination.url, "project": self._destination.project}
            values = where | _parameters(self._revision(report))
            flags = [f"--{name.replace('_', '-')}={value}" for name, value in values.items()]
            command = shlex.join(["mutascope", "upload", str(path), *flags])
            raise UploadFailed(f"{error}\nThe report is kept. To send it later:\n  {command}") from None

    def _revision(self, report: Report) -> UploadRevision:
        return revision_of(report, self._given, self._job.revision, self._local)

    def _remark_on_commit(self, report: Report, revision: UploadRevision) -> None:
        expected = (None, revision.commit, self._job.stand_in)
        if self._job.stand_in and not self._given.commit and report.commit not in expected:
            say(
                f"Warning: the report was made at {report.commit}, but this job is for {revision.commit}."
                " If another commit was checked out on purpose, use `mutascope upload` with --commit."
            )

    def _post(self, report: Report, revision: UploadRevision, extra: dict[str, str | None]) -> UploadReply:
        parameters = _parameters(revision) | {name: value for name, value in extra.items() if value}
        told = ", ".join(f"{name.replace('_', ' ')} {value}" for name, value in parameters.items())
        what = "test results or coverage" if report.is_attachment else plural(report.counts.total(), "mutant")
        say(f"Sending {what} to {self._destination.url} ({told or 'no commit is known'})")
        labelled = replace(
            report, commit=revision.commit, branch=revision.branch, pull_request=revision.pull_request
        )
        if revision.pull_request and not report.changes and not report.is_attachment:
            # If a trial merge was tested, name its parent on the base branch as the base. Against the merge
            # base, that branch's newer commits would look like part of the change.
            base = merged_into(self._folder, report.commit or self._local.commit, revision.commit)
            labelled.changes = Delta(base or "", has_lines=False)
        receipt = self._client.post(FORMATS["report"].render(labelled), parameters)
        if receipt.is_repeat and not report.is_attachment:
            say("The server had this report already.")
        missing = receipt.missing_shards
        if missing and not report.is_attachment:
            listed = ", ".join(map(str, missing[:_LISTED_SHARDS]))
            if len(missing) > _LISTED_SHARDS:
                listed += ", ..."
            say(f"The run still waits for {plural(len(missing), 'shard')}: {listed}.")
        return receipt


def _parameters(revision: UploadRevision) -> dict[str, str]:
    return {name: storable(str(value)) for name, value in revision._asdict().items() if value}


def say(text: str) -> None:
    with contextlib.suppress(OSError):  # a closed pipe must not abort the upload
        click.echo(printable(text), err=True)
