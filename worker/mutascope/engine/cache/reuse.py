"""Decides which saved verdicts still hold, and saves new ones."""

import contextlib
import dataclasses
import os
import stat
from collections.abc import Iterable, Iterator, Sequence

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
        self.contents = FileHashes(_without_destination(inventory), ours, prints)
        self._reads_back = not settings.no_cache and settings.id is None
        self._stamp = ""
        self._evidence: dict[int, VerdictDigests] = {}
        self._baseline: CachedBaseline | None = None
        #: The last run's baseline, if nothing at all has changed since.
        self.unchanged: CachedBaseline | None = None
        last = cache.last_baseline() if self._reads_back else None
        if last and self._whole_digest(last.uses, last.reads) == last.digest:
            self.unchanged = last
        #: What this run's verdicts rest on outside the project and within it, over all parts of the suite.
        self._uses, self._reads = OutsideUses([], [], []), set[str]()
        self._is_steady = True
        if self.unchanged:
            self.rely_on(self.unchanged.uses, self.unchanged.reads)
        #: The verdicts that hold in this run, as they are saved.
        self._saved: dict[tuple[str, int], CachedVerdict] = {}
        self._last_stamp = last and _stamp(last.digest, last.findings)

    def _environment(self, uses: OutsideUses) -> str:
        inventory = self.contents.inventory
        return environment_digest(self._settings, self._interpreter, inventory, uses, self._prints)

    def _whole_digest(self, uses: OutsideUses, reads: list[str]) -> str:
        """The digest of the project with its environment."""
        inside = self.contents.of([*self.contents.inputs(), *self.contents.examples(), *reads])
        return digest(self._environment(uses), self._settings.seed, self._settings.seeds, inside)

    def without_tests(self, candidate: Candidate, seed: int) -> Verdict | None:
        """Return the saved verdict if neither the project nor its environment has changed at all."""
        saved = self._cache.get(candidate.mutant.id, seed) if self.unchanged else None
        if saved is None or saved.digest != self._last_stamp or saved.verdict.awaits_cause:
            return None
        if not saved.evidence.endswith(self._own_files(saved.verdict)):
            return None
        self._saved[candidate.mutant.id, seed] = saved
        return saved.verdict

    def rely_on(self, uses: OutsideUses, reads: Iterable[str], is_steady: bool = True) -> None:
        """Unless `is_steady`, tests may give other results the next time although nothing has changed."""
        self._is_steady &= is_steady
        self._uses |= uses
        self._reads.update(reads)

    def learn(self, suites: Sequence[Suite], report: Report) -> None:
        """Compute the digests for a new baseline of the suite or a part of it, and save the baseline."""
        uses = uses_of(suites, self.contents.inventory)
        reads = set[str]().union(*map(files_used, suites))
        for suite in suites:
            hidden = (self.contents.hidden_from(seen, suite) for seen in suite.traces())
            reads.update(self.contents.opened_by(suite), *hidden)
        # A test that met an outage, or lacked GPU memory, may pass the next time with nothing changed.
        self.rely_on(uses, reads, all(suite.is_steady and not suite.out_of_gpu_memory for suite in suites))
        outside = self._environment(uses)
        self._evidence = {suite.seed: VerdictDigests(self.contents, suite, outside) for suite in suites}
        self._cache.forget_kills(suites[0].known_flaky)
        self._saved = {
            key: each for key, each in self._saved.items() if each.verdict.killer not in suites[0].aside
        }
        self._save_baseline(report)

    def _save_baseline(self, report: Report) -> None:
        reads = sorted(self._reads)
        whole = self._whole_digest(self._uses, reads)
        self._stamp = _stamp(whole, report.findings)
        learnt = report.tests, report.findings, report.notes, report.engine.get(WITHOUT_GPU, 0)
        lists = report.golden, report.optimizers, report.test_results, report.tolerances
        self._baseline = CachedBaseline(whole if self._is_steady else "", self._uses, reads, *learnt, *lists)
        self._cache.put_baseline(self._baseline)

    def join_parts(self, report: Report) -> None:
        """Save one baseline for all parts that have run, and file their verdicts under it."""
        self._save_baseline(report)
        for (mutant, seed), saved in self._saved.items():
            if saved.digest != self._stamp:
                self._cache.put(mutant, seed, dataclasses.replace(saved, digest=self._stamp))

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
        holds = saved.evidence == self.evidence(candidate, seed, plan, saved.verdict)
        return saved.verdict if holds else None, saved.verdict.killer

    def last_killer(self, candidate: Candidate) -> str:
        saved = self._cache.get(candidate.mutant.id, self._settings.seed) if self._reads_back else None
        return saved.verdict.killer if saved else ""

    def save(self, candidate: Candidate, seed: int, verdict: Verdict, evidence: str) -> None:
        if verdict.status is not Status.RUNTIME_ERROR:
            saved = self._saved[candidate.mutant.id, seed] = CachedVerdict(verdict, self._stamp, evidence)
            self._cache.put(candidate.mutant.id, seed, saved)

    def evidence(self, candidate: Candidate, seed: int, plan: Plan, verdict: Verdict) -> str:
        """The digest of all that the verdict depends on in the part that was last measured."""
        selection = None if verdict.is_whole and plan.needed else plan.needed
        if verdict.status is Status.SURVIVED and not verdict.is_whole:
            selection = plan.proof
        return self._evidence[seed].of(candidate, selection) + self._own_files(verdict)

    def _own_files(self, verdict: Verdict) -> str:
        """The digest of the files used with the mutant, which may take branches that the baseline did not."""
        if verdict.status is Status.NO_COVERAGE and not verdict.is_whole:
            return ""
        return self.contents.of_use(None if verdict.uses is None else tuple(verdict.uses))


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
    """Files in the project that this command writes: its report, its events and its redirected output."""
    yield from settings.outputs
    for descriptor in (1, 2):
        with contextlib.suppress(OSError):
            if stat.S_ISREG(os.fstat(descriptor).st_mode):
                inner = relative(os.readlink(f"/proc/self/fd/{descriptor}"), inventory)
                if inner:
                    yield inner.as_posix()
