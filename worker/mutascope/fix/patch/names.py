"""Names a new test after what it checks, and on which inputs."""

import posixpath
import re
from collections import Counter
from collections.abc import Collection, Sequence

from mutascope.fix.cases import (
    ArrayValue,
    CallArgument,
    CapturedCall,
    CapturedObject,
    CodeValue,
    CollectionValue,
    Relation,
    ReplayCase,
    Weights,
    parts,
)
from mutascope.fix.codegen.assertions import is_copy
from mutascope.fix.codegen.calls import snake
from mutascope.fix.patch.hosts import subject_of
from mutascope.fix.search.trials import ReplayTrial
from mutascope.mutate.generate import Candidate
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
    "non_square_shapes",
)
#: The words of an error's message that a name leaves out, and those that start the name of a fault.
_FILLERS = ("a", "an", "the", "this", "it", "you", "is", "are", "we", "please", "got", "of", "to", "be")
_FAULTS = (
    "invalid",
    "unknown",
    "unsupported",
    "unexpected",
    "duplicate",
    "missing",
    "wrong",
    "bad",
    "illegal",
)
_CONNECTIVES = ("and", "or", "not", "does", "must", "should", "have", "in", "at", "for", "as", "with", "than")
_BOUNDS = ("<", "<=", ">", ">=")
_LONGEST = 72


def naming(names: Collection[str]) -> str:
    """Returns the pattern, such as `test_{}`, that the project's test functions or files follow."""
    if names and not any(name.startswith("test") for name in names):
        for at, pattern in ((0, "{}_{{}}"), (-1, "{{}}_{}")):
            [(word, count)] = Counter(name.split("_")[at] for name in names).most_common(1)
            if word.isidentifier() and count == len(names):
                return pattern.format(word)
    return "test_{}"


def names_for(
    trial: ReplayTrial, asserted: Sequence[ValueCheck], mutants: Sequence[Candidate], owner: str
) -> list[str]:
    """Returns names to choose from, the best first, for a test in the class `owner`."""
    case, traits = trial.case, _traits(trial.case)
    claims, needs_traits = _claims(trial, asserted, mutants)
    # A number that the project's own test has passed sets no test apart.
    telling = [
        each
        for each in traits[:2]
        if not each.startswith("custom_") or each.removeprefix("custom_") in case.varied
    ]
    count = len(telling) if needs_traits and not case.has_ranks else 0
    end = f"_after_{snake(case.midway.method)}" if case.midway else ""
    end += "_on_two_ranks" if case.has_ranks else ""
    subject = _subject(trial, mutants[0].source.path, owner)
    claims = ["output_values"] if claims == ["output"] and not count else claims
    stem, *others = (f"{subject}_{claim}{end}".lstrip("_") for claim in claims)
    options = [_with(stem, traits[:at]) for at in range(len(traits) + 1)]
    first = max((at for at in range(count + 1) if len(options[at]) <= _LONGEST), default=0)
    spare = (_with(stem, [each]) for each in (*traits, *case.changes[::-1]) if snake(each) not in stem)
    return [options[first], *others, *options[first + 1 : 4], *spare, *options[:first]]


def _claims(
    trial: ReplayTrial, asserted: Sequence[ValueCheck], mutants: Sequence[Candidate]
) -> tuple[list[str], bool]:
    """Returns ways to say what a test checks, and whether its name should also describe its inputs."""
    case = trial.case
    if trial.raises:
        return _refusals(case, asserted[0]), False
    if case.relation:
        return [_relation(case.relation)], case.relation.kind not in ("default", "resume")
    if case.latest and all(each in trial.crashed and each.mutant.replacement in _BOUNDS for each in mutants):
        return [f"accepts_{_latest(case, 'the_limit_of')}"], False
    observed = _observed(case, asserted)
    if case.is_construction and all(each.placement.is_default for each in mutants):
        return [f"default_{observed}"], False
    is_stored = case.is_construction and not any(each["expression"].endswith((")", "]")) for each in asserted)
    return [f"sets_{observed}" if is_stored else observed], True


def _subject(trial: ReplayTrial, source: str, owner: str) -> str:
    case = trial.case
    name = snake(case.subject.rpartition(".")[0] if case.is_trajectory and not trial.raises else case.subject)
    # Spell a name as its module does, as in `adascale` for `AdaScale`.
    module = snake(posixpath.basename(source).removesuffix(".py"))
    name = re.sub("^" + "_?".join(module.replace("_", "")) + "(?=_|$)", module, name) if module else name
    # The name of a class such as `TestDiceLoss` already says what is tested.
    tested = subject_of(owner)
    owner_name = snake(case.subject.partition(".")[0]).replace("_", "")
    return (re.sub("^" + "_?".join(tested) + "(_|$)", "", name) if tested == owner_name else name)[:48]


def _with(stem: str, traits: Sequence[str]) -> str:
    name = f"{stem}_with_{'_and_'.join(map(snake, traits))}" if traits else stem
    return name.replace("_with_no_", "_without_")


def _latest(case: ReplayCase, adjective: str) -> str:
    """Returns words for the latest change. `adjective` goes before the bare name of an argument."""
    is_bare = any(each.name == case.latest for each in parts(case.call, CallArgument))
    return snake(f"{adjective}_{case.latest}" if is_bare else case.latest)


def _refusals(case: ReplayCase, check: ValueCheck) -> list[str]:
    """Says what is refused: by the change that has made the call invalid, and by the error's words."""
    message = " ".join(
        each for each in check["words"].split() if not (each[1:] != each[1:].lower() and each in case.subject)
    )
    words = [each for each in snake(message).split("_") if each.isalpha() and each not in _FILLERS][:6]
    while words and words[-1] in _CONNECTIVES:
        words.pop()
    if check.get("is_warning"):
        return ["_".join(["warns", *words])]
    error = snake(check["error"]["text"].rpartition(".")[2])
    by_message = (
        "_".join(["rejects" if words[0] in _FAULTS else "raises", *words]) if words[1:] else f"raises_{error}"
    )
    changed = next((each.value for each in parts(case.call, CallArgument) if each.label == case.latest), None)
    is_known = case.is_dubious or type(changed) in (int, float, CollectionValue) or case.latest == case.style
    return [f"rejects_{_latest(case, 'invalid')}", by_message] if case.latest and is_known else [by_message]


def _relation(relation: Relation) -> str:
    name = relation.name
    if relation.kind == "reference":
        name = name.partition(".")[0] if name.startswith(("torch.", "scipy.")) else "its_functional_form"
    return _RELATIONS[relation.kind].format(snake(name))


def _observed(case: ReplayCase, asserted: Sequence[ValueCheck]) -> str:
    words = list(dict.fromkeys(_word(case, check) for check in asserted))
    words = [each for each in words if not (each.startswith("output_") and "output" in words)]
    return "settings" if case.is_construction and words[2:] else "_and_".join(words[:2])


def _word(case: ReplayCase, check: ValueCheck) -> str:
    """Returns a word for what an assertion looks at."""
    expression = check["expression"]
    if is_copy(check):
        return "returns_a_copy"
    if re.search(r"\.grad\b(?!\.)", expression):
        return "gradient"
    if expression.endswith(".state_dict())"):
        return "state_dict_keys"
    if "rates" in expression or '"lr"' in expression:
        return "learning_rates"
    if expression.startswith(("len(", "[len(")):
        return (
            "group_sizes"
            if '"params"' in expression
            else f"number_of_{snake(expression).rpartition('_')[2].replace('result', 'items')}"
        )
    if expression.startswith("[type("):
        return "layers"
    whole = re.sub(r" for .*|\.flatten\(\).*|^abs\(|\)\.mean\(\)$|^\w+\(", "", expression)
    first, *rest = re.findall(r"[A-Za-z_]\w*", whole)
    if case.is_trajectory and (
        first in ("model", "params") or "parameters" in rest or rest[-1:] in (["weight"], ["bias"])
    ):
        return "updates"
    if first == "result" and not case.is_construction:
        is_property = case.call.how == "get"
        return "_".join(
            ["value" if is_property else "loss" if case.is_trajectory else "output", *map(snake, rest[-1:])]
        )
    return snake([first, *rest][-1]) or "value"


def _traits(case: ReplayCase) -> list[str]:
    """Returns what sets the inputs apart, the most telling first."""
    calls = [each for each in parts(case.call, CapturedCall) if not each.is_foreign]
    passed = [
        each
        for call in calls
        for each in call.arguments
        if each.passing == "keyword" or (each.name in case.varied and type(each.value) is not ArrayValue)
    ]
    left_out = {f"default_{each.name}" for call in calls for each in call.options} - {
        f"default_{each.name}" for each in passed
    }
    passed = [each for each in passed if "seed" not in each.name]
    passed.sort(key=lambda each: (each.name not in case.varied, _trait(each).startswith("custom_")))
    dtypes = {
        each.dtype for each in parts(case.call, ArrayValue) if each.is_float and each.library != "numpy"
    }
    dtype, on = "mixed_dtypes" if len(dtypes) > 1 else min(dtypes, default=""), case.call.on
    states = {
        case.style: True,
        "a_closure": any(each.name == "closure" for each in case.call.arguments),
        "eval_mode": isinstance(on, CapturedObject) and not on.is_training,
        "two_groups": any(each.groups[1:] for each in parts(case.call, Weights)),
        dtype: dtype != "float32" and not case.relation,
        "repeated_calls": case.call.times > 1 and not case.is_trajectory,
    }
    arrays = [
        each
        for each in reversed(case.changes)
        if each in _OF_ARRAYS or each in left_out or each.startswith("a_list_as_")
    ]
    steps = [f"{case.call.times}_steps"] if case.is_trajectory and case.call.times > 4 else []
    found = [*(name for name, holds in states.items() if holds), *map(_trait, passed), *arrays, *steps]
    return list(dict.fromkeys(filter(None, found)))


def _trait(argument: CallArgument) -> str:
    is_plain = argument.label == argument.name and type(argument.value) in (
        int,
        float,
        str,
        CollectionValue,
        CodeValue,
    )
    if is_plain and "accum" in argument.name:
        return "accumulation"
    return f"custom_{argument.name}" if is_plain else argument.label
