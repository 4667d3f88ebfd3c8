"""What the parts of a run share: the mutants that are still to be judged, and what is known so far."""

import functools

from mutascope.engine.assignment import Assignment
from mutascope.engine.cache.reuse import Reuse
from mutascope.engine.judging.sampling import DrawnMutants, random_order
from mutascope.engine.model.verdict import Verdict
from mutascope.engine.parts.passes import Pass
from mutascope.engine.parts.ranking import Ranking
from mutascope.engine.parts.test_files import TestFiles, find_test_files
from mutascope.engine.progress import Progress
from mutascope.engine.project.catalogue import Catalogue
from mutascope.engine.project.interpreter import Interpreter
from mutascope.engine.project.inventory import Inventory
from mutascope.engine.results.diagnosis import Sources
from mutascope.engine.results.observations import Observations
from mutascope.engine.results.report_builder import ReportBuilder
from mutascope.engine.scope.scope import RunScope
from mutascope.engine.test_map.code import ProjectCode
from mutascope.engine.test_map.current import TestMap
from mutascope.engine.test_map.stored import MapFile
from mutascope.mutate.generate import Candidate
from mutascope.report.model import SURVIVORS, Report
from mutascope.report.sections.findings import Finding
from mutascope.settings import Settings
from mutascope.text import plural


class RunState:
    def __init__(
        self,
        settings: Settings,
        progress: Progress,
        assignment: Assignment,
        interpreter: Interpreter,
        catalogue: Catalogue,
        inventory: Inventory,
        scope: RunScope,
        report: Report,
    ) -> None:
        self.settings, self.progress, self.assignment = settings, progress, assignment
        self.interpreter, self.catalogue, self.inventory, self.scope = (
            interpreter,
            catalogue,
            inventory,
            scope,
        )
        self.reuse = Reuse(assignment.cache, settings, interpreter, inventory, assignment.fingerprints)
        self.sources = Sources(inventory, catalogue.sources)
        self.code = ProjectCode(self.sources.files)
        self.seeds = range(settings.seed, settings.seed + settings.seeds)
        self.builder = ReportBuilder(self.seeds, progress.settled)
        self.observations = Observations(report)
        #: The tests that are flaky, by key, and the folders and files that cannot be collected, by id.
        self.flaky = {key: Finding.of(entry) for key, entry in assignment.flaky.items()}
        self.broken: dict[str, str] = {}
        assignment.cache.forget_kills(self.flaky)
        #: The mutants begun against the whole suite. If the run is stopped, its score is estimated from them.
        self.draw = DrawnMutants()
        #: The mutants to judge: those in scope that are not ignored, or a sample of them.
        self.wanted: list[Candidate] = []
        #: What each mutant last passed. Those without a verdict in `builder` are the provisional survivors.
        self.passes: dict[Candidate, Pass] = {}
        self._announced: list[Candidate] | None = None
        #: True until the changed tests are traced, and until the golden and optimizer suites have run.
        self.awaits_scope = self.awaits_suites = False

    @functools.cached_property
    def test_map(self) -> TestMap:
        store, prints = (
            self.assignment.map_store or MapFile(self.settings.project),
            self.assignment.fingerprints,
        )
        return TestMap(store, self.settings, self.interpreter, self.reuse.contents, self.code, prints)

    @functools.cached_property
    def test_files(self) -> TestFiles:
        found = find_test_files(self.sources.files, self.settings.project, self.settings.pytest_args)
        return TestFiles(found, self.test_map.known)

    @functools.cached_property
    def ranking(self) -> Ranking:
        return Ranking(self.test_files.contents)

    def plan(self) -> None:
        """Take the mutants that are in scope now. A sample is drawn once the scope is known."""
        self.wanted = [each for each in self.scope.in_order() if not each.mutant.ignored_by]
        if size := self.settings.sample:
            ids = random_order((each.mutant.id for each in self.wanted), self.settings.seed)
            drawn = set() if self.awaits_scope else set(ids[:size])
            self.wanted = [each for each in self.wanted if each.mutant.id in drawn]

    def announce(self) -> None:
        """Say which mutants are wanted, if that is news, and take the verdicts that need no test."""
        if self._announced == self.wanted or (self.settings.sample and self.awaits_scope):
            return
        self._announced = self.wanted
        self.progress.planned(self.wanted)
        for seed in self.seeds:
            for candidate in self.unjudged(seed):
                if verdict := self.reuse.without_tests(candidate, seed):
                    self.builder.add(seed, candidate, verdict)

    def settle(self, candidate: Candidate, seed: int, verdict: Verdict, evidence: str | None) -> None:
        """Record a final verdict. Without `evidence` it is not saved for later runs."""
        if verdict.status in SURVIVORS:
            verdict.reason = self.caveat(candidate)
        if evidence is not None:
            self.reuse.save(candidate, seed, verdict, evidence)
        self.builder.add(seed, candidate, verdict)

    def caveat(self, candidate: Candidate) -> str:
        """Names the test files that cannot be collected and may be about this mutant's code."""
        ids = [*self.broken, *(id for entry in self.test_map.valid.values() for id in entry.broken)]
        related = self.ranking.scores(candidate) if ids else {}
        # pytest's ids begin at its root folder, which may lie above or below the project's.
        places = {f"/{id.partition('::')[0]}" for id in ids}
        found = [
            path
            for path in related
            if any(f"{place}/" in f"/{path}/" or place.endswith(f"/{path}") for place in places)
        ]
        if not found:
            return ""
        more = f" and {plural(len(found) - 1, 'more file')}" if found[1:] else ""
        return f"{max(found, key=related.__getitem__)}{more} cannot be collected, and may cover this code."

    def unjudged(self, seed: int | None = None) -> list[Candidate]:
        """The wanted mutants that lack a verdict under this seed, or under any seed."""
        seeds = self.seeds if seed is None else [seed]
        return [each for each in self.wanted if not all(self.builder.get(each, seed) for seed in seeds)]

    @property
    def has_work(self) -> bool:
        return self.awaits_scope or self.awaits_suites or bool(self.unjudged())
