"""Names a new test after what it checks, and on which inputs."""

import re
from collections import Counter
from collections.abc import Collection, Sequence

from mutascope.fix.cases import (
    ArrayValue,
    CallArgument,
    CapturedCall,
    CapturedObject,
    CodeValue,
    Relation,
    ReplayCase,
    Weights,
    parts,
)
from mutascope.fix.codegen.assertions import is_copy
from mutascope.fix.codegen.calls import snake
from mutascope.probe.fix_protocol import ValueCheck

_RELATIONS = {
    "default": "default_{}",
    "reference": "matches_{}",
    "rows": "of_a_batch_equals_its_rows",
    "mean_of_rows": "of_a_batch_is_the_mean_of_its_rows",
    "gradcheck": "passes_gradcheck",
    "resume": "resumes_from_its_state_dict",
    "unchanged": "leaves_{}_unchanged",
}
#: The changes of arrays that are worth a place in a name.
_OF_ARRAYS = (
    "boundary_values",
    "zeros",
    "equal_inputs",
    "one_sample",
    "no_batch",
    "broadcasting",
    "more_axes",
    "non_square_shapes",
)
_LONGEST = 76


def naming(names: Collection[str]) -> str:
    """Returns the pattern, such as `test_{}`, that the project's test functions or files follow."""
    if names and not any(name.startswith("test") for name in names):
        for at, pattern in ((0, "{}_{{}}"), (-1, "{{}}_{}")):
            [(word, count)] = Counter(name.split("_")[at] for name in names).most_common(1)
            if word.isidentifier() and count == len(names):
                return pattern.format(word)
    return "test_{}"


def names_for(
    case: ReplayCase, asserted: Sequence[ValueCheck], owner: str, is_of_defaults: bool
) -> list[str]:
    """Returns names to choose from, for a test in the class `owner` that may guard only defaults."""
    subject = snake(case.subject.rpartition(".")[0] if case.is_trajectory else case.subject)[:48] or "call"
    subject = snake(case.subject) if asserted[0]["kind"] == "raises" and not case.midway else subject
    # The name of a class such as `TestDiceLoss` already says what is tested.
    if snake(owner).replace("_", "").removeprefix("test").removesuffix("test") == subject.replace("_", ""):
        subject = ""
    traits = _traits(case)
    if asserted[0]["kind"] == "raises":
        stem, least = _refusal(case, asserted[0]), 0
    elif case.relation:
        stem, least = _relation(case.relation), int(case.relation.kind == "reference")
    else:
        stem, least = _observed(case, asserted, is_of_defaults), 2
    stem = "_".join(
        filter(None, [subject, stem, f"after_{snake(case.midway.method)}" if case.midway else ""])
    )
    stem += "_on_two_ranks" if case.has_ranks else ""
    options = [_with(stem, traits[:count]) for count in range(len(traits) + 1)]
    first = max((at for at in range(min(least, len(traits)) + 1) if len(options[at]) <= _LONGEST), default=0)
    return [
        *options[first:4],
        *(_with(stem, [each]) for each in (*traits, *case.changes[::-1])),
        *options[:first],
    ]


def _with(stem: str, traits: Sequence[str]) -> str:
    name = f"{stem}_with_{'_and_'.join(map(snake, traits))}" if traits else stem
    return name.replace("_with_no_", "_without_")


def _refusal(case: ReplayCase, check: ValueCheck) -> str:
    given = {each.label: each for each in parts(case.call, CallArgument)}
    if (
        case.latest in given
        and given[case.latest].name == case.latest
        and given[case.latest].value is not True
    ):
        return f"rejects_invalid_{snake(case.latest)}"
    if case.latest in given or case.is_dubious or (case.style and case.latest == case.style):
        return f"rejects_{snake(case.latest)}"
    words = snake(check["words"]).split("_")[:6]
    return (
        "_".join(["raises", *words])
        if words[1:]
        else f"raises_{snake(check['error']['text'].rpartition('.')[2])}"
    )


def _relation(relation: Relation) -> str:
    name = relation.name
    if relation.kind == "reference":
        name = name.partition(".")[0] if name.startswith(("torch.", "scipy.")) else "its_functional_form"
    return _RELATIONS[relation.kind].format(snake(name))


def _observed(case: ReplayCase, asserted: Sequence[ValueCheck], is_of_defaults: bool) -> str:
    words = list(dict.fromkeys(_word(case, check) for check in asserted))
    if not case.is_construction:
        return "_and_".join(words[:2])
    what = "_and_".join(words) if len(words) <= 2 else "settings"
    return f"default_{what}" if is_of_defaults else f"initial_{what}"


def _word(case: ReplayCase, check: ValueCheck) -> str:
    """Returns a word for what an assertion looks at."""
    expression = check["expression"]
    if is_copy(check):
        return "returns_a_copy"
    if re.search(r"\.grad\b(?!\.)", expression):
        return "gradient"
    if "rates" in expression or '"lr"' in expression:
        return "learning_rates"
    if expression.startswith(("len(", "[len(")):
        return "group_sizes" if '"params"' in expression else "length"
    if expression.startswith("[type("):
        return "layers"
    names = re.findall(
        r"[A-Za-z_]\w*", re.sub(r" for .*|\.flatten\(\).*|^abs\(|\)\.mean\(\)$", "", expression)
    )
    if case.is_trajectory and (names[0] in ("model", "params", "next") or names[-1] in ("weight", "bias")):
        return "updates"
    return "result" if names == ["result"] else snake(names[-1]) or "result"


def _traits(case: ReplayCase) -> list[str]:
    """Returns what sets the inputs apart, the most telling first."""
    calls = [each for each in parts(case.call, CapturedCall) if not _is_foreign(each)]
    passed = [
        each
        for call in calls
        for each in call.arguments
        if each.passing == "keyword" or each.label != each.name
    ]
    passed.sort(
        key=lambda each: (each.name not in case.varied, each.label == each.name and each.value is not True)
    )
    dtypes = {
        each.dtype for each in parts(case.call, ArrayValue) if each.is_float and each.library != "numpy"
    }
    on = case.call.on
    states = {
        case.style: bool(case.style),
        "a_closure": any(each.name == "closure" for each in case.call.arguments),
        "eval_mode": isinstance(on, CapturedObject) and not on.is_training,
        "two_groups": any(each.groups[1:] for each in parts(case.call, Weights)),
        "mixed_dtypes" if len(dtypes) > 1 else min(dtypes, default=""): bool(dtypes - {"float32"})
        and not case.relation,
        "repeated_calls": case.call.times > 1 and not case.is_trajectory,
    }
    arrays = [each for each in reversed(case.changes) if each in _OF_ARRAYS]
    steps = [f"{case.call.times}_steps"] if case.is_trajectory and case.call.times > 4 else []
    found = [
        *(name for name, holds in states.items() if holds),
        *(each.label for each in passed),
        *arrays,
        *steps,
    ]
    return list(dict.fromkeys(filter(None, found)))


def _is_foreign(call: CapturedCall) -> bool:
    return isinstance(call.on, CodeValue) and call.on.text.startswith(("torch.", "np."))
