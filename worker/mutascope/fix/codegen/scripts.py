"""Writes a case as a script. The same text is replayed and then becomes the body of the test."""

import dataclasses
import functools
import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from mutascope.fix.cases import ArrayValue, CapturedCall, CapturedObject, Relation, ReplayCase
from mutascope.fix.codegen import training
from mutascope.fix.codegen.calls import CallWriter
from mutascope.fix.codegen.literals import IMPORTS, TORCH

_MODULES = {"torch": "torch", "numpy": "np", "jax": "jnp"}


@dataclass(frozen=True)
class Script:
    imports: tuple[str, ...]
    #: The statements before the call. Each is one line, indented if it is inside a loop.
    setup: tuple[str, ...]
    #: The lines that make the call. `rest` holds any lines after them.
    act: tuple[str, ...] = ()
    rest: tuple[str, ...] = ()
    #: The expressions worth asserting on, the most useful first.
    roots: tuple[str, ...] = ()
    #: In place of `roots`: an expression, and another that it must agree with.
    pair: tuple[str, str] | None = None
    #: The lines of `setup` that a fixture of the project could replace, by its name.
    fixtures: Mapping[str, str] = field(default_factory=dict)
    #: The variables that hold modules of torch.
    modules: tuple[str, ...] = ()

    @functools.cached_property
    def body(self) -> str:
        return "\n".join((*self.setup, *self.act, *self.rest))

    @functools.cached_property
    def preamble(self) -> str:
        return "\n".join((*self.imports, *training.helpers(self.body).values()))

    @functools.cached_property
    def text(self) -> str:
        return "\n".join((*self.imports, self.body, *(self.pair or ())))


def script_of(case: ReplayCase) -> Script:
    writer = CallWriter(case)
    if case.relation:
        pair = _RELATIONS[case.relation.kind](writer, case, case.relation)
        return Script(
            tuple(sorted(writer.imports)),
            tuple(writer.lines),
            pair=pair,
            fixtures=writer.fixtures,
            modules=tuple(writer.modules),
        )
    call, on = case.call, case.call.on
    act, results = writer.statement(call, writer.value(on), on, into="result")
    rest, gradients = [], []
    if case.backward:
        rest, gradients = [f"{case.backward}.backward()"], [f"{name}.grad" for name in writer.leaves]
        if isinstance(on, CapturedObject) and on.is_module:
            gradients.append(f"next({writer.objects[on.identity]}.parameters()).grad")
    if case.style == "gradients":
        gradients += [f"{weight}.grad" for weight in writer.weights]
    objects = [name for name in reversed(writer.objects.values()) if name != writer.model]
    roots = [
        *results,
        *gradients,
        *objects,
        *writer.weights,
        *filter(None, [writer.model]),
        *writer.arrays.values(),
    ]
    lines = tuple(writer.lines), tuple(act), tuple(rest)
    return Script(
        tuple(sorted(writer.imports)),
        *lines,
        tuple(dict.fromkeys(roots)),
        None,
        writer.fixtures,
        tuple(writer.modules),
    )


def _make(writer: CallWriter, call: CapturedCall, into: str) -> str:
    """Writes a call, and returns the expression of its main result."""
    lines, results = writer.statement(call, writer.value(call.on), call.on, into)
    writer.lines += lines
    return results[0] if results else into


def _with_another_call(writer: CallWriter, case: ReplayCase, relation: Relation) -> tuple[str, str]:
    assert relation.other
    actual = _make(writer, case.call, "result")
    if relation.other.on is not case.call.on:
        writer.begin("reference_" if relation.kind == "reference" else "explicit_")
    return actual, _make(writer, relation.other, "expected")


def _with_rows(writer: CallWriter, case: ReplayCase, relation: Relation) -> tuple[str, str]:
    arrays = [each.value for each in case.call.arguments if isinstance(each.value, ArrayValue)]
    _make(writer, case.call, "result")
    call, first = writer.lines[-1].removeprefix("result = "), arrays[0]
    for array in (each for each in arrays if each.shape[:1] == first.shape[:1]):
        name = writer.arrays[id(array)]
        call = re.sub(rf"(?<![\w.]){name}(?=[,)])", f"{name}[i : i + 1]", call)
    writer.lines.append(f"rows = [{call} for i in range({first.shape[0]})]")
    writer.imports.add(IMPORTS[first.library])
    module = _MODULES[first.library]
    joining = "torch.cat(rows)" if module == "torch" else f"{module}.concatenate(rows)"
    return "result", joining if relation.kind == "rows" else f"{module}.stack(rows).mean()"


def _with_gradcheck(writer: CallWriter, case: ReplayCase, _: Relation) -> tuple[str, str]:
    on = writer.value(case.call.on)
    call, leaves = writer.expression(case.call, on), ", ".join(writer.leaves)
    if isinstance(case.call.on, CapturedObject) and case.call.on.is_module:
        writer.lines.append(f"{on}.double()")
    writer.imports.add(TORCH)
    writer.lines.append(f"result = torch.autograd.gradcheck(lambda {leaves}: {call}, ({leaves},))")
    return "result", "True"


def _with_resuming(writer: CallWriter, case: ReplayCase, relation: Relation) -> tuple[str, str]:
    """Trains, saves, and trains on. Then loads into new objects, and repeats the second stretch."""
    call = dataclasses.replace(case.call, times=2)
    lines = writer.statement(call, writer.value(call.on), call.on, "")[0]
    writer.lines += lines
    writer.imports.add("import copy")
    saving, expected, names = len(writer.lines), _make(writer, call, "expected"), writer.resumable
    writer.lines.append("")
    writer.begin("restored_")
    writer.value(call.on)
    pairs = list(zip(writer.resumable, names, strict=False))
    saved = ", ".join(f'"{old}": {old}.state_dict()' for _, old in pairs)
    writer.lines.insert(saving, f"checkpoint = copy.deepcopy({{{saved}}})")
    writer.lines += [f'{new}.load_state_dict(checkpoint["{old}"])' for new, old in pairs]
    actual = _make(writer, call, "result")
    return (f"restored_{relation.name}", relation.name) if relation.name else (actual, expected)


def _with_unchanged_input(writer: CallWriter, case: ReplayCase, relation: Relation) -> tuple[str, str]:
    lines = writer.statement(case.call, writer.value(case.call.on), case.call.on, "")[0]
    named = (each.value for each in case.call.arguments if each.name == relation.name)
    array = next(each for each in named if isinstance(each, ArrayValue))
    name = writer.arrays[id(array)]
    writer.lines += [f"before = {name}.{'clone' if array.library == 'torch' else 'copy'}()", *lines]
    return name, "before"


_RELATIONS = {
    "default": _with_another_call,
    "reference": _with_another_call,
    "rows": _with_rows,
    "mean_of_rows": _with_rows,
    "gradcheck": _with_gradcheck,
    "resume": _with_resuming,
    "unchanged": _with_unchanged_input,
}
