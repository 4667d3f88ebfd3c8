"""The engine's cache on a node.

Its entries come from the database with the task's input, and new ones go back as events.
"""

import contextlib
import dataclasses
from collections.abc import Callable, Iterable

from mutascope.engine.cache.environment_digest import OutsideUses
from mutascope.engine.cache.fingerprints import PortableFingerprints
from mutascope.engine.cache.store import DAMAGE, CachedBaseline, CachedVerdict
from mutascope.engine.test_map.stored import StoredMap
from mutascope.report.sections.findings import Finding
from mutascope_worker.task_process.messages import CacheEvent, TaskInput, TaskReporter

#: The entries without a mutant have these numbers in place of a seed.
_BASELINE, _MAP = range(2)


class RemoteCache:
    def __init__(self, task: TaskInput, prints: PortableFingerprints, reporter: TaskReporter) -> None:
        self._prints, self._reporter = prints, reporter
        self._saved: dict[tuple[str, int], CachedVerdict] = {}
        self._baseline: CachedBaseline | None = None
        self._map = StoredMap()
        for mutant, seed, body in task.known:
            with contextlib.suppress(*DAMAGE):  # Another release wrote the entry.
                if mutant:
                    self._saved[mutant, seed] = CachedVerdict.read(**body)
                elif seed == _MAP:
                    self._map = StoredMap.of(body)
                else:
                    self._baseline = _moved(CachedBaseline.read(body), prints.here)

    def get(self, mutant: str, seed: int) -> CachedVerdict | None:
        return self._saved.get((mutant, seed))

    def put(self, mutant: str, seed: int, saved: CachedVerdict) -> None:
        verdict = dataclasses.replace(saved.verdict, reason=self._reporter.relative(saved.verdict.reason))
        self._saved[mutant, seed] = CachedVerdict.read(vars(verdict), saved.digest, saved.evidence)
        self._reporter.send(CacheEvent(mutant, seed, {**vars(saved), "verdict": vars(verdict)}))

    def forget_kills(self, killers: Iterable[str]) -> None:
        doubtful = set(killers)
        self._saved = {key: each for key, each in self._saved.items() if each.verdict.killer not in doubtful}

    def last_baseline(self) -> CachedBaseline | None:
        return self._baseline

    def put_baseline(self, baseline: CachedBaseline) -> None:
        body = dataclasses.asdict(_moved(baseline, self._prints.name))
        self._reporter.send(CacheEvent("", _BASELINE, body))

    def load_map(self) -> StoredMap:
        return self._map

    def save_map(self, found: StoredMap) -> None:
        self._reporter.send(CacheEvent("", _MAP, found.document()))


def _moved(baseline: CachedBaseline, move: Callable[[str], str]) -> CachedBaseline:
    files, sought = (list(map(move, paths)) for paths in (baseline.uses.files, baseline.uses.sought))
    findings = [Finding.of(finding, message=move(finding.message)) for finding in baseline.findings]
    results = [result._replace(message=move(result.message)) for result in baseline.test_results]
    uses = OutsideUses(files, baseline.uses.variables, sought)
    return dataclasses.replace(baseline, uses=uses, findings=findings, test_results=results)
