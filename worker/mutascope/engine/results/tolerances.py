"""Every comparison that the tests made without a mutant, with the tolerance that it needs."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from mutascope.diagnose.definitions import Definitions
from mutascope.diagnose.observed import place_of, without_parameters
from mutascope.diagnose.tolerances import ToleranceTrial, spelled, tightest
from mutascope.engine.model.suite import Check, Suite, check_of
from mutascope.engine.results.trials import CUT_SHORT
from mutascope.probe.assertions.comparison_log import MOST_USED
from mutascope.report.sections import tolerances
from mutascope.report.sections.tolerances import Tolerance


def tolerances_of(suites: Sequence[Suite], files: Mapping[str, bytes]) -> list[Tolerance]:
    """It runs nothing. A comparison has further seeds only if it hides a survivor."""
    trials = _of_baselines(suites) | suites[0].trials
    alike = defaultdict(list)
    for test in suites[0].tests.values():
        for row in test.checks:
            terms = row["terms"] if row["used"] <= MOST_USED else ()
            alike[*place_of(row["site"]), spelled(terms)].append((test.id, row))
    definitions, found = Definitions(files), []
    for (path, line, tolerance), made in alike.items():
        id, worst = max(made, key=lambda pair: pair[1]["used"])
        own = [trials[check] for check in {check_of(row) for _, row in made}]
        entry = Tolerance(
            test=without_parameters(id),
            path=path,
            line=line,
            code=definitions.code(path, line),
            tolerance=tolerance,
        )
        if tolerance:
            # A line may hold several comparisons, as a golden suite's does, and the value must do for each.
            factor = max(tightest(worst["terms"], trial) or 1.0 for trial in own)
            entry["used"] = min(max(max(trial.used) for trial in own), MOST_USED)
            if factor < 1:
                entry["needed"] = spelled(worst["terms"], factor)
        entry["seeds"] = min(len(trial.used) for trial in own)
        found.append(entry)
    return tolerances.merge_tolerances(found)


def _of_baselines(suites: Sequence[Suite]) -> dict[Check, ToleranceTrial]:
    trials: dict[Check, ToleranceTrial] = defaultdict(ToleranceTrial)
    for suite in suites:
        used: dict[Check, float] = defaultdict(float)
        for row in (row for test in suite.tests.values() for row in test.checks):
            trial = trials[check := check_of(row)]
            used[check], trial.floor = max(used[check], row["used"]), max(trial.floor, row["floor"])
            trial.obstacle = CUT_SHORT if row["is_cut"] else trial.obstacle
        for check, share in used.items():
            trials[check].used.append(share)
    return dict(trials)
