"""Advice for a mutant whose changed value reached a test: what that test should also look at."""

import re

from mutascope.diagnose.advice.followed_edit import FollowedEdit
from mutascope.diagnose.advice.known_faults import epsilon_step
from mutascope.diagnose.advice.steps import Advice, listed
from mutascope.diagnose.observed import without_parameters
from mutascope.probe.follow_protocol import Difference
from mutascope.probe.following.differences import MISSING, is_private
from mutascope.probe.following.known_words import HIDDEN
from mutascope.probe.following.log import FILES, OUTPUT, RAISES, VALUE

_OF_ARRAYS = ("shape", "size", "dtype", "ndim", "device", "requires_grad", "isnan", "isfinite")
#: Where a path leads into what a mock has recorded, and into the variables of a function.
_MOCK, _CLOSURE = "._mock_", ".__closure__"
_FIXTURES = {
    "stdout": "`capsys`",
    "stderr": "`capsys`",
    "log": "`caplog`",
    "warnings": "`pytest.warns` or `recwarn`",
}


def advise(edit: FollowedEdit, checks: list[str]) -> Advice:
    """`checks` has the code of each check in the test that the value reached."""
    found = edit.trail["differences"]["test"]
    name, test = edit.named(found), found["test"].rpartition("::")[2]
    name = name if name.startswith("the ") else f"`{name}`"
    if _MOCK in found["path"]:
        name = f"a call of {_mock(found)}"
        return Advice(
            f"In `{test}`, {name} was different, and no assertion checks that value.", step_for(edit, found)
        )
    summary = f"{name} was {found['mutant']} instead of {found['original']} in `{test}`"
    summary = summary[0].upper() + summary[1:]
    if checked := _only_checked(found, checks):
        summary += f", which checks only {listed([f'`{each}`' for each in checked])}."
    else:
        summary += ", and no assertion checks that value."
    is_hidden = is_private(found["variable"] + found["path"])
    return Advice(summary, step_for(edit, found), is_hidden or found.get("is_tiny", False))


def _mock(found: Difference) -> str:
    return f"the mock `{found['variable']}{found['path'].partition(_MOCK)[0]}`"


def _only_checked(found: Difference, checks: list[str]) -> list[str]:
    """The other parts of the result that the test names, if each of its checks is about one of them."""
    parts = (re.findall(r"[^\W\d]\w*", each) for each in found.get("siblings", ()))
    own = re.findall(r"\w+", found["path"])
    names = [each[-1] for each in parts if each and each[-1] not in own] + list(
        _OF_ARRAYS if "element" in found else ()
    )
    named = [[name for name in names if re.search(rf"['\".]{name}\b", check)] for check in checks]
    return list(dict.fromkeys(name for each in named for name in each)) if all(named) else []


def step_for(edit: FollowedEdit, found: Difference) -> str:
    variable, path, callee = found["variable"], found["path"], found["call"].partition("(")[0]
    test = without_parameters(found["test"])  # one new check serves all of a test's cases
    # An optimizer check's id names the settings file, which has no code to add an assertion to.
    start = f"In {test}," if test.partition("::")[0].endswith(".py") else f"In a new test like {test},"
    if found.get("is_indirect"):
        start = f"Call `{callee}` directly, with the inputs that it gets in {test}, and"
    if variable == RAISES:
        return f"{start} check the type and the message of the error that `{callee}` raises."
    if variable == OUTPUT:
        kind = path.strip("[']")
        return f"{start} compare its {kind} with known text, using {_FIXTURES[kind]}."
    if variable == FILES:
        return f"{start} check {edit.named(found)} and its contents after the call of `{callee}`."
    if found.get("is_tiny") and (step := epsilon_step(edit)):
        return step
    if _MOCK in path:
        return f"{start} check all calls of {_mock(found)}, with their arguments."
    path, closure, _ = path.partition(_CLOSURE)
    path = path.partition(f"[{HIDDEN}]")[0]
    if variable == VALUE and (callee.startswith("<") or found["kind"] == "item"):
        maker = edit.writer.name if callee.startswith("<") else callee
        what = f"each {'item' if found['kind'] == 'item' else 'value'} that the result of `{maker}` gives"
    elif variable == VALUE:
        what = f"`{callee}(){path}`" if path else f"the result of `{callee}`"
    elif found["kind"] == "variables":
        is_own = test.endswith(f"::{found['place']}")
        what = f"the last value of `{variable}{path}`" + ("" if is_own else f" in `{found['place']}`")
    elif variable == "self":
        what = f"the object's `{path.lstrip('.')}` after the call of `{callee}`"
    else:
        what = f"`{variable}{path}` after the call of `{callee}`"
    if closure:
        return f"{start} call {what}, and compare what it returns with a known value."
    if found["original"] == MISSING:
        return f"{start} check that {what} does not exist."
    if found["aspect"] != "value":
        return f"{start} check the `{found['aspect']}` of {what}."
    closely = ", in float64 and with a relative tolerance of 1e-9" if found.get("is_tiny") else ""
    return f"{start} compare {what} with a known value{closely}."
