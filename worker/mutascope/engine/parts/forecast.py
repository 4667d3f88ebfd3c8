"""Says how large a run is, and about how long it will take, before any test has run."""

import math

from mutascope.engine.halt import Halt
from mutascope.engine.host.resources import default_jobs
from mutascope.engine.parts.run_state import RunState
from mutascope.text import duration, plural, storable

#: The mutants of about this much code are made before the forecast of a large project.
_PREVIEW_CHARACTERS = 120_000
#: Measuring and mapping cost about this many passes of the suite, which all slots share.
_PASSES = 3
#: The seconds that a mutant takes apart from its tests, and the share of one test file that it needs.
_MUTANT_SECONDS, _SHARE_OF_FILE = 0.05, 0.3
#: The seconds that pytest takes to start a few times with a numeric library.
_START_SECONDS = 10
#: A run that is expected to take longer is told how to get a quicker answer.
_LONG_SECONDS = 600


def make_mutants_with_forecast(state: RunState, halt: Halt) -> None:
    """Make and choose the run's mutants. If that is slow, a few files give the forecast first."""
    catalogue, scope = state.catalogue, state.scope
    sizes = {path: len(source.text) for path, source in catalogue.sources.items()}
    is_slow = (
        scope.paths() is None and sum(sizes.values()) > 4 * _PREVIEW_CHARACTERS and not state.settings.id
    )
    if is_slow:
        by_size = sorted(
            (path for path in sizes if sizes[path] < _PREVIEW_CHARACTERS / 2), key=sizes.__getitem__
        )
        step = math.ceil(sum(map(sizes.__getitem__, by_size)) / _PREVIEW_CHARACTERS) or 1
        preview = by_size[step // 2 :: step]
        catalogue.make_mutants(set(map(storable, preview)), halt)
        made = sum(not each.mutant.ignored_by for each in catalogue.candidates)
        shards = state.settings.shard[1] if state.settings.shard else 1
        if is_slow := made > 0:
            count = made * sum(sizes.values()) // sum(map(sizes.__getitem__, preview)) // shards
            state.progress.forecast(_forecast(state, count, is_exact=False))
    catalogue.make_mutants(scope.paths(), halt)
    scope.choose(catalogue, state.inventory)
    count = sum(not each.mutant.ignored_by for each in scope.chosen)
    if count and not (is_slow or state.settings.id or state.reuse.unchanged):
        state.progress.forecast(_forecast(state, count, is_exact=True))


def _forecast(state: RunState, mutants: int, is_exact: bool) -> str:
    settings, tests = state.settings, state.test_files
    judged, files = min(mutants, settings.sample or mutants), max(1, len(tests.contents))
    one_pass = tests.seconds(tests.contents)
    each = _MUTANT_SECONDS + _SHARE_OF_FILE * one_pass / files
    # A few mutants need only their own test files, unless one of them survives.
    seconds = (_PASSES * one_pass * min(1, judged / files / 10) + judged * each) / (
        settings.jobs or default_jobs()
    )
    count = plural(mutants, "mutant") if is_exact else f"About {plural(_rounded(mutants), 'mutant')}"
    sample = f", of which {judged:,} are sampled" if judged < mutants else ""
    suite = f"{plural(tests.count(), 'test')} in {plural(len(tests.contents), 'file')}"
    time = duration(_rounded(_START_SECONDS + seconds))
    text = f"{count}{sample}, and about {suite}. This may take roughly {time}."
    if seconds < _LONG_SECONDS or settings.sample or settings.since:
        return text
    return (
        f"{text}\nFor a quicker answer, use `mutascope run` with --sample 200, "
        "--since REF or --mutate FOLDER."
    )


def _rounded(number: float) -> int:
    """Keeps two digits, as more would pretend to know."""
    return int(float(f"{number:.2g}"))
