"""How likely a survivor is to matter. Every list of survivors that is not in source order uses this."""

from mutascope.report.model import Mutant, Status

#: A change that is known to give a test a wrong value matters most. One that the code itself absorbs is
#: often equivalent. Survivors of other tools, and others without a cause, go by their status.
BY_CAUSE = {
    "within-tolerance": 1.0,
    "no-assertion": 0.9,
    "unchecked": 0.9,
    "same-value": 0.6,
    "masked": 0.4,
    "not-covered": 0.35,
    "skipped-tests": 0.3,
    "import-only": 0.2,
}
BY_STATUS = {Status.SURVIVED: 0.7, Status.NO_COVERAGE: 0.35}
#: The general operators, by how often their survivors are trivial. All other operators have the weight 1.
BY_OPERATOR = {
    **dict.fromkeys(("arithmetic", "augmented-assignment", "comparison", "condition", "drop-call"), 0.9),
    **dict.fromkeys(("drop-operand", "drop-case", "drop-assignment"), 0.9),
    **dict.fromkeys(("boolean", "index", "slice", "return-value", "loop-control", "remove-decorator"), 0.8),
    **dict.fromkeys(("number", "default-argument", "module-constant", "class-constant"), 0.65),
    "string": 0.5,
}
#: The weight for evidence that the change is as small as rounding, private to an object, or never read.
MINOR = 0.4


def priority(mutant: Mutant) -> float:
    """Returns a weight from 0 to 1. It orders survivors, and is no probability."""
    evidence = mutant.evidence or {}
    assertion = evidence.get("assertion")
    is_rounding = assertion and assertion.get("isRounding") and "values" not in evidence
    is_minor = evidence.get("isMinor") or is_rounding
    weight = BY_CAUSE.get(mutant.cause) or BY_STATUS.get(mutant.status, 0.0)
    if mutant.cause == "unchecked" and not any(each["at"] == "test" for each in evidence.get("values", ())):
        weight = BY_STATUS[Status.SURVIVED]  # it is not known whether the change reaches a test
    return weight * BY_OPERATOR.get(mutant.operator, 1.0) * (MINOR if is_minor else 1.0)


def survivor_rank(mutant: Mutant) -> float:
    """A sort key that puts first the survivor that is likeliest to matter."""
    return -priority(mutant)
