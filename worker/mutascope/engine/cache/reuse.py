"""Decides which saved verdicts still hold, and saves new ones."""

import contextlib
import dataclasses
import os
import stat
from collections.abc import Iterator, Sequence

from mutascope.engine.cache.environment_digest import OutsideUses, digest, environment_digest, uses_of
from mutascope.engine.cache.fingerprints import Fingerprints
from mutascope.engine.cache.project_digest import FileHashes, VerdictDigests, files_used
from mutascope.engine.cache.store import CachedBaseline, CachedVerdict, VerdictStore
from mutascope.engine.execution.environment import relative
from mutascope.engine.model.plan import Plan
from mutascope.engine.model.suite import Suite
from mutascope.engine.model.verdict import Verdict
from mutascope.engine.project.interpreter import Interpreter
from mutascope.engine.project.inventory import Inventory
from mutascope.engine.results.report_builder import WITHOUT_GPU
from mutascope.mutate.generate import Candidate
from mutascope.report.model import Report, Status
from mutascope.report.sections.findings import Finding
from mutascope.report.triage import file as triage_file
from mutascope.settings import Settings, without_upload_keys
from mutascope.settings_file import FILE_NAMES


class Reuse:
    def __init__(
        self,
        cache: VerdictStore,
        settings: Settings,
        interpreter: Interpreter,
        inventory: Inventory,
        prints: Fingerprints,
    ) -> None:
        self._cache, self._settings, self._interpreter = cache, settings, interpreter
        self._prints = prints
        ours = [triage_file.NAME, *_outputs(settings, inventory)]
        self._contents = FileHashes(_without_destination(inventory), ours, prints)
        self._reads_back = not settings.no_cache and settings.id is None
        self._stamp = ""
        self._evidence: dict[int, VerdictDigests] = {}
        self._baseline: CachedBaseline | None = None
        #: The last run's baseline, if nothing at all has changed since.
        self.unchanged: CachedBaseline | None = None
        last = cache.last_baseline() if self._reads_back else None
        if last and self._digests(last.uses, last.reads)[0] == last.digest:
            self.unchanged = last
        self._last_stamp = last and _stamp(last.digest, last.findings)

    def _digests(self, uses: OutsideUses, reads: list[str]) -> tuple[str, str]:
        """The digest of the project with its environment, and that of the environment alone."""
        settings, contents = self._settings, self._contents
        outside = environment_digest(settings, self._interpreter, contents.inventory, uses, self._prints)
        inside = contents.of([*contents.inputs(), *contents.examples(), *reads])
        return digest(outside, settings.seed, settings.seeds, inside), outside

    def without_tests(self, candidate: Candidate, seed: int) -> Verdict | None:
        """Return the saved verdict if neither the project nor its environment has changed at all."""
        saved = self._cache.get(candidate.mutant.id, seed) if self.unchanged else None
        if saved is None or saved.digest != self._last_stamp or saved.verdict.is_provisional:
            return None
        return saved.verdict if saved.evidence.endswith(self._own_files(saved.verdict)) else None

    def learn(self, suites: Sequence[Suite], report: Report) -> None:
        """Compute the digests for a new baseline, and save it."""
        uses = uses_of(suites, self._contents.inventory)
        reads = set[str]().union(*map(files_used, suites))
        for suite in suites:
            hidden = (self._contents.hidden_from(seen, suite) for seen in suite.traces())
            reads.update(self._contents.opened_by(suite), *hidden)
        whole, outside = self._digests(uses, sorted(reads))
        self._stamp = _stamp(whole, report.findings)
        self._evidence = {suite.seed: VerdictDigests(self._contents, suite, outside) for suite in suites}
        self._cache.forget_kills(suites[0].known_flaky)
        # A test that met an outage, or lacked GPU memory, may pass the next time with nothing changed.
        is_steady = all(suite.is_steady and not suite.out_of_gpu_memory for suite in suites)
        learnt = report.tests, report.findings, report.notes, report.engine.get(WITHOUT_GPU, 0)
        lists = report.golden, report.optimizers, report.test_results, report.tolerances
        self._baseline = CachedBaseline(whole if is_steady else "", uses, sorted(reads), *learnt, *lists)
        self._cache.put_baseline(self._baseline)

    def amend_baseline(self, report: Report) -> None:
        """Update the saved baseline with the notes and tolerances that were found after it was saved."""
        saved = self._baseline
        if saved and (saved.notes, saved.tolerances) != (report.notes, report.tolerances):
            self._baseline = dataclasses.replace(saved, notes=report.notes, tolerances=report.tolerances)
            self._cache.put_baseline(self._baseline)

    def recall(self, candidate: Candidate, seed: int, plan: Plan) -> tuple[Verdict | None, str]:
        """Return the saved verdict if it still holds, and in any case the key of the mutant's last killer."""
        saved = self._cache.get(candidate.mutant.id, seed) if self._reads_back else None
        if saved is None:
            return None, ""
        holds = saved.evidence == self._evidence_for(candidate, seed, plan, saved.verdict)
        return saved.verdict if holds else None, saved.verdict.killer

    def save(self, candidate: Candidate, seed: int, plan: Plan, verdict: Verdict) -> None:
        if verdict.status is not Status.RUNTIME_ERROR:
            evidence = self._evidence_for(candidate, seed, plan, verdict)
            self._cache.put(candidate.mutant.id, seed, CachedVerdict(verdict, self._stamp, evidence))

    def _evidence_for(self, candidate: Candidate, seed: int, plan: Plan, verdict: Verdict) -> str:
        selection = None if verdict.is_whole and plan.needed else plan.needed
        if verdict.status is Status.SURVIVED and not verdict.is_whole:
            selection = plan.proof
        return self._evidence[seed].of(candidate, selection) + self._own_files(verdict)

    def _own_files(self, verdict: Verdict) -> str:
        """The digest of the files used with the mutant, which may take branches that the baseline did not."""
        if verdict.status is Status.NO_COVERAGE and not verdict.is_whole:
            return ""
        return self._contents.of_use(None if verdict.uses is None else tuple(verdict.uses))


def _stamp(whole: str, findings: list[Finding]) -> str:
    """Add the set-aside tests to the digest, because one of them might kill a survivor once it runs again."""
    return digest(whole, sorted(finding.test for finding in findings if finding.is_set_aside))


def _without_destination(inventory: Inventory) -> Inventory:
    """The inventory without the upload settings, such as `url`, so editing them keeps the cache valid."""
    files = dict(inventory.files)
    for name in files.keys() & FILE_NAMES:
        files[name] = dataclasses.replace(files[name], data=without_upload_keys(files[name].data))
        if name == "mutascope.toml" and not files[name].data:
            del files[name]
    return dataclasses.replace(inventory, files=files)


def _outputs(settings: Settings, inventory: Inventory) -> Iterator[str]:
    """Files in the project that this very command writes: its report, and where its output is redirected."""
    inner = relative(os.path.abspath(settings.report), inventory) if settings.report else None
    if inner:
        yield inner.as_posix()
    for descriptor in (1, 2):
        with contextlib.suppress(OSError):
            if stat.S_ISREG(os.fstat(descriptor).st_mode):
                inner = relative(os.readlink(f"/proc/self/fd/{descriptor}"), inventory)
                if inner:
                    yield inner.as_posix()
