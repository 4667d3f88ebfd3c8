"""The engine's cache on a node: lent from the database, to which each new entry goes back."""

import contextlib
import dataclasses
from collections.abc import Callable, Iterable

from mutascope.engine.cache import DAMAGE, Saved, World
from mutascope.engine.fingerprints import Portable
from mutascope.engine.surroundings import Uses
from mutascope_worker.errand.order import Order
from mutascope_worker.errand.reporter import Reporter


class LentCache:
    def __init__(self, order: Order, prints: Portable, reporter: Reporter) -> None:
        self._prints, self._reporter = prints, reporter
        self._saved: dict[tuple[str, int], Saved] = {}
        self._world: World | None = None
        for mutant, seed, body in order.known:
            with contextlib.suppress(*DAMAGE):  # another release wrote it
                if mutant:
                    self._saved[mutant, seed] = Saved.read(**body)
                else:
                    self._world = _moved(World.read(body), prints.here)

    def get(self, mutant: str, seed: int) -> Saved | None:
        return self._saved.get((mutant, seed))

    def put(self, mutant: str, seed: int, saved: Saved) -> None:
        verdict = dataclasses.replace(saved.verdict, reason=self._reporter.relative(saved.verdict.reason))
        self._saved[mutant, seed] = Saved.read(vars(verdict), saved.world, saved.evidence)
        self._reporter.send("saved", mutant=mutant, seed=seed, body={**vars(saved), "verdict": vars(verdict)})

    def forget_kills(self, killers: Iterable[str]) -> None:
        doubtful = set(killers)
        self._saved = {key: each for key, each in self._saved.items() if each.verdict.killer not in doubtful}

    def last_world(self) -> World | None:
        return self._world

    def put_world(self, world: World) -> None:
        body = dataclasses.asdict(_moved(world, self._prints.name))
        self._reporter.send("saved", mutant="", seed=0, body=body)


def _moved(world: World, move: Callable[[str], str]) -> World:
    files, sought = (list(map(move, paths)) for paths in (world.uses.files, world.uses.sought))
    findings = [{**finding, "message": move(finding["message"])} for finding in world.findings]
    results = [result._replace(message=move(result.message)) for result in world.test_results]
    uses = Uses(files, world.uses.variables, sought)
    return dataclasses.replace(world, uses=uses, findings=findings, test_results=results)
