"""Chooses the test files that a mutant meets first, and says when a run cannot be split at all."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

from mutascope.engine.baseline.calibrate import has_coverage_gate
from mutascope.engine.checks.runs import mentions_goldens, mentions_optimizers
from mutascope.engine.parts.batches import FIRST_SECONDS
from mutascope.engine.parts.other_files import QUICK_SECONDS, changes_settings
from mutascope.engine.parts.run_state import RunState
from mutascope.engine.test_map.units import Units
from mutascope.mutate.generate import Candidate
from mutascope.project_layout import is_test

#: Single tests are picked from a file only if it has many, and the mutants lie in few functions or classes.
_MANY_TESTS, _FEW_NAMES = 10, 3


def may_split(state: RunState) -> bool:
    settings, tests = state.settings, state.test_files.contents
    # Each of these makes a verdict depend on the suite as a whole.
    if settings.matrix or settings.seeds > 1 or settings.mode == "plain":
        return False
    if has_coverage_gate(settings, state.inventory) or any("::" in each for each in settings.pytest_args):
        return False
    # Golden cases behind a shared fixture or helper may be in any test file.
    return len(tests) > 1 and _with_checks(state) <= tests.keys()


def files_with_checks(state: RunState) -> set[str]:
    """The files with golden cases or optimizer checks. Every report has their results."""
    return _with_checks(state) | state.settings.suite_files


def _with_checks(state: RunState) -> set[str]:
    tests = ((path, data) for path, data in state.sources.files.items() if is_test(path))
    return {path for path, data in tests if mentions_goldens(data) or mentions_optimizers(data)}


def first_files(state: RunState, candidate: Candidate) -> frozenset[str]:
    """The likeliest of the files that have run the mutant's function, and more while they are quick."""
    function, scores = state.code.function_of(candidate), state.ranking.scores(candidate)
    mapped = state.test_map.running(candidate.source.path, function)
    killer = state.reuse.last_killer(candidate).partition("::")[0]
    ranked = sorted(mapped, key=lambda path: (-scores.get(path, 0), state.test_files.seconds([path]), path))
    # A file that is new or edited is in no entry that holds, so it is ranked as without a map.
    guessed = [path for path in state.ranking.likeliest(candidate) if path not in state.test_map.valid]
    chosen = {
        *ranked[:1],
        *(guessed if function else state.ranking.likeliest(candidate)),
        *filter(None, [killer]),
    }
    room = max(FIRST_SECONDS, state.test_files.seconds(chosen))
    for path in ranked[1:]:
        room -= state.test_files.seconds([path])
        if room < 0:
            break
        chosen.add(path)
    return frozenset(chosen)


def setting_tests(state: RunState, files: Collection[str]) -> dict[str, list[str]]:
    """The tests of other files that change the settings of libraries which these use, if they are quick.

    A survivor has to run with them, so this spares it a second part.
    """
    entries = [state.test_map.known[path] for path in files if path in state.test_map.known]
    words = set[str]().union(*(state.code.words_of(entry.functions) for entry in entries))
    has_set = {function for entry in entries for function in entry.settings}.__contains__
    others = ((path, entry) for path, entry in state.test_map.valid.items() if path not in files)
    found = {path: entry for path, entry in others if changes_settings(entry, words, has_set)}
    is_quick = sum(entry.setting_seconds for entry in found.values()) < QUICK_SECONDS
    return {path: entry.setting_tests for path, entry in found.items()} if is_quick else {}


def likeliest_tests(
    state: RunState, files: Iterable[str], candidates: Sequence[Candidate]
) -> dict[str, list[str]]:
    """For each slow file in which few tests mention the code of these mutants, the names of those tests."""
    names = {(each.placement.function or each.placement.binds).partition(".")[0] for each in candidates}
    found = {}
    for path in files if len(names) <= _FEW_NAMES else ():
        is_quick = path in state.test_map.known and state.test_files.seconds([path]) < QUICK_SECONDS
        tests = {} if is_quick else _tests_with_words(state.code.units(path))
        chosen = [name for name, words in tests.items() if not names.isdisjoint(words)]
        explains_all = names <= set[str]().union(*tests.values())
        if explains_all and len(tests) >= _MANY_TESTS and 0 < len(chosen) <= len(tests) / 2:
            found[path] = chosen
    return found


def _tests_with_words(units: Units) -> dict[str, set[str]]:
    """What each test mentions, also through its decorators and the other members of its class."""
    tests: dict[str, set[str]] = {}
    shared: dict[str, set[str]] = defaultdict(set)
    for key, unit in units.by_key.items():
        owner, _, name = key[1:].rpartition(".")
        if name.startswith("test"):
            tests[key[1:]] = tests.get(key[1:], set()) | unit.words
        elif owner:
            shared[owner] |= unit.words
    return {name.replace(".", "::"): words | shared[name.rpartition(".")[0]] for name, words in tests.items()}
