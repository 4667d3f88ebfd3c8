"""Writes a case as a script. The same text is replayed and then becomes the body of the test."""

import builtins
import functools
import itertools
import keyword
import math
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from mutascope.fix.cases import (
    ArrayValue,
    CallArgument,
    CapturedCall,
    CapturedObject,
    CodeValue,
    CollectionValue,
    ReplayCase,
    Value,
    Weights,
    children,
    is_advance,
    parts,
)
from mutascope.fix.codegen import literals
from mutascope.fix.codegen.literals import NUMPY, TORCH, literal

#: An array with more values than this is drawn from a seeded generator instead of being written out.
INLINE = 32
#: A layer with buffers, for testing how a weight averager such as an EMA treats them.
NORM = "torch.nn.BatchNorm1d"
_IMPORTS = {"torch": TORCH, "numpy": NUMPY, "jax": "import jax.numpy as jnp"}
_RESERVED = {*dir(builtins), *keyword.kwlist, "torch", "np", "jnp", "pytest", "step", "closure", "fixed_seed"}
_RESERVED |= {"result", "rates", "scales", "gain", "parameter", "group", "layer"}
_WEIGHTS = {"weight": "[[0.5, -1.0, 2.0], [1.5, -0.25, -0.75]]", "bias": "[0.8, -0.4]", "idle": "[0.3]"}
_OPERATORS = {"__len__": "len", "__str__": "str", "__repr__": "repr", "__bool__": "bool", "__iter__": "list"}
_SYMBOLS = {"add": "+", "sub": "-", "mul": "*", "truediv": "/", "matmul": "@", "eq": "==", "lt": "<"}


@dataclass(frozen=True)
class Script:
    imports: tuple[str, ...]
    #: The statements before the call. Each is one line, indented if it is inside a loop.
    setup: tuple[str, ...]
    #: The lines that make the call. `rest` holds any lines after them.
    act: tuple[str, ...]
    rest: tuple[str, ...]
    #: The expressions worth asserting on, the most useful first.
    roots: tuple[str, ...]

    @functools.cached_property
    def body(self) -> str:
        return "\n".join((*self.setup, *self.act, *self.rest))

    @functools.cached_property
    def text(self) -> str:
        return "\n".join((*self.imports, self.body))


def snake(name: str) -> str:
    words = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z]{2})(?=[A-Z][a-z])", "_", name)
    return re.sub(r"[^a-z0-9]+", "_", words.lower()).strip("_")


def label(argument: CallArgument) -> str:
    """Returns the words that describe an argument in a test's name, such as `zero_lr`."""
    name, value = argument.name, argument.value
    if type(value) in (int, float) and value <= 0:
        return f"{'negative' if value else 'zero'}_{name}"
    if value is False or value is None:
        return f"no_{name}"
    if value == "unknown":
        return f"unknown_{name}"
    return f"{name}_{snake(value)[:20]}".rstrip("_") if type(value) is str and value.isidentifier() else name


def script_of(case: ReplayCase) -> Script:
    return _CaseWriter(case).script()


def _held(node: object) -> Iterator[CapturedObject]:
    """Yields the objects directly within a node, without the objects nested in those."""
    for child in children(node):
        yield from [child] if isinstance(child, CapturedObject) else _held(child)


class _CaseWriter:
    def __init__(self, case: ReplayCase) -> None:
        self._case, self._lines = case, list[str]()
        self._imports = {line for code in parts(case.call, CodeValue) for line in code.imports}
        self._taken = _RESERVED | {line.split()[-1] for line in self._imports}
        self._objects: dict[int, str] = {}
        # Count the references to each object. A parent that appears twice is written, and counted, once.
        found = {each.identity: each for each in parts(case.call, CapturedObject)}
        holders = (case.call, *found.values())
        self._mentions = Counter(each.identity for node in holders for each in _held(node))
        #: The script's variables for arrays, arrays that need gradients, optimizer weights, and models.
        self._arrays: list[str] = []
        self._leaves: list[str] = []
        self._weights: list[str] = []
        self._models: list[str] = []
        self._optimizer = self._style = ""

    def script(self) -> Script:
        call, on = self._case.call, self._case.call.on
        act, results = self._statement(call, self._value(on), on, is_last=True)
        rest, gradients = [], []
        if self._case.backward:
            rest = [f"{self._case.backward}.backward()"]
            gradients = [f"{name}.grad" for name in self._leaves]
            if isinstance(on, CapturedObject) and on.is_module:
                gradients.append(f"next({self._objects[on.identity]}.parameters()).grad")
        objects = list(self._objects.values())[::-1]
        is_optimizer = isinstance(on, CapturedObject) and on.role == "optimizer"
        trained = self._weights if is_optimizer and self._case.is_trajectory else []
        roots = [*trained, *results, *gradients, *objects, *self._weights, *self._arrays]
        imports = tuple(sorted(self._imports))
        return Script(imports, tuple(self._lines), tuple(act), tuple(rest), tuple(dict.fromkeys(roots)))

    def _bind(self, preferred: str, text: str) -> str:
        stem = snake(preferred)
        stem = stem if stem.isidentifier() and len(stem) < 32 else "value"
        numbered = (f"{stem}_{n}" for n in itertools.count(2))
        options = itertools.chain(["inputs" if stem == "input" else stem], numbered)
        name = next(each for each in options if each not in self._taken)
        self._taken.add(name)
        self._lines.append(f"{name} = {text}")
        return name

    def _value(self, value: Value, name: str = "") -> str:
        """Returns the source of a value. An array or object is assigned to a variable if `name` is given."""
        match value:
            case CodeValue():
                return value.text
            case CollectionValue(kind="dict"):
                pairs = (map(self._value, pair.items) for pair in value.items)
                return literals.joined("dict", list(map(": ".join, pairs)))
            case CollectionValue():
                return literals.joined(value.kind, list(map(self._value, value.items)))
            case ArrayValue():
                return self._array(value, name)
            case Weights():
                return self._trained(value)
            case CapturedObject():
                return self._made(value, name)
        return literal(value)

    def _array(self, array: ArrayValue, name: str) -> str:
        self._imports.add(_IMPORTS[array.library])
        default_float = "float64" if array.library == "numpy" else "float32"
        is_implied = array.size and array.dtype in ("int64", "bool", default_float)
        dtype, has_grad = "" if is_implied else array.dtype, array.needs_grad and not array.is_parameter
        options = ["requires_grad=True"] if has_grad else []
        if array.size > 4 and len(set(array.values)) == 1:
            text = literals.uniform(array.library, array.dtype, array.shape, array.values[0], *options)
        elif array.size > INLINE:
            text = self._drawn(array, dtype) + (".requires_grad_()" if has_grad else "")
        else:
            text = literals.array(array.library, dtype, array.shape, array.values, *options)
        text = f"torch.nn.Parameter({text})" if array.is_parameter else text
        if not name:
            return text
        name = self._bind(name, text)
        self._arrays.append(name)
        if array.needs_grad:
            self._leaves.append(name)
        return name

    def _drawn(self, array: ArrayValue, dtype: str) -> str:
        finite = [each for each in array.values if math.isfinite(each)] or [0]
        low, high, is_torch = min(finite), max(finite), array.library == "torch"
        shape, sizes = literal(array.shape), ", ".join(map(str, array.shape))
        random = "torch." if is_torch else "np.random."
        if not array.is_continuous:
            text, dtype = f"{random}randint({int(low)}, {int(high) + 1}, {shape})", array.dtype
        elif low < 0 < high:
            text = f"{random}randn({sizes})"
        else:
            text = f"{random}rand({sizes})"
            if not 0 <= low <= high <= 1:
                text = f"({literal(float(f'{low:.2g}'))} + {literal(float(f'{high - low:.2g}'))} * {text})"
        if is_torch:
            return text if dtype in ("", "int64") else f"{text}.to(torch.{dtype})"
        self._imports.add(NUMPY)
        if dtype not in ("", "int64"):
            text += f'.astype("{dtype}")'
        return f"jnp.array({text})" if array.library == "jax" else text

    def _trained(self, weights: Weights) -> str:
        self._imports.add(TORCH)
        self._style = self._style or weights.style
        models = (each for each in parts(self._case.call, CapturedObject) if each.identity in weights.owners)
        if model := next(models, None):
            return f"{self._made(model, 'model')}.parameters()"

        def parameter(name: str, values: str = "") -> str:
            dtype = ", dtype=torch.complex64" if weights.style == "complex" else ""
            return self._bind(name, f"torch.nn.Parameter(torch.tensor({values or _WEIGHTS[name]}{dtype}))")

        if not self._weights:
            self._weights.append(parameter("weight", "[0.5, -1.0, 2.0]" if weights.style == "vector" else ""))
        if len(weights.groups) > len(self._weights):
            self._weights.append(parameter("bias"))
        idle = [parameter("idle")] if weights.style == "idle" else []
        first, *others = self._weights
        lists = [literals.joined("list", [*idle, first]), *(f"[{name}]" for name in others)]
        groups = [
            "{" + f'"params": {own}, {self._value(group)[1:-1]}'.rstrip(", ") + "}"
            for own, group in zip(lists, weights.groups, strict=False)
        ]
        return literals.joined("list", groups) if groups else lists[0]

    def _made(self, made: CapturedObject, name: str) -> str:
        if made.identity in self._objects:
            return self._objects[made.identity]
        text = self._expression(made.call, self._value(made.call.on))
        is_shared = self._mentions[made.identity] > 1
        is_subject = made is self._case.call.on
        if not (name or made.steps or made.role or is_shared or is_subject or not made.is_training):
            return text
        preferred = made.role or name or snake(made.label)
        if is_subject and (len(preferred) > 16 or preferred in self._taken):
            preferred = preferred.rpartition("_")[2]
        self._objects[made.identity] = variable = self._bind(preferred or "subject", text)
        if made.is_module and not made.role and not is_subject:
            self._models.append(variable)
        self._optimizer = variable if made.role == "optimizer" else self._optimizer
        if made.is_module and not made.is_training:
            self._lines.append(f"{variable}.eval()")
        for step in made.steps:
            lines = self._statement(step, variable, made, is_last=False)[0]
            is_repeat = made.role and not step.arguments and self._lines[-1:] == lines
            if not is_repeat:
                self._lines += lines
        return variable

    def _arguments(self, arguments: tuple[CallArgument, ...]) -> list[str]:
        """Writes the arguments. Plain values go by keyword, unless alone or followed by a positional one."""
        texts = [
            self._value(each.value, each.name if each.name != "arg" or type(each.value) is ArrayValue else "")
            for each in arguments
        ]
        is_named, is_alone = True, sum(each.passing != "keyword" for each in arguments) == 1
        for at, each in reversed(list(enumerate(arguments))):
            is_plain = not isinstance(each.value, (ArrayValue, CapturedObject, Weights)) and not is_alone
            is_named &= each.passing == "keyword" or (each.passing == "either" and is_plain)
            texts[at] = f"{each.name}={texts[at]}" if is_named else texts[at]
        return texts

    def _expression(self, call: CapturedCall, on: str) -> str:
        method, given = call.method, self._arguments(call.arguments)
        if call.how == "get":
            return f"{on}.{method}"
        if method in _OPERATORS and not given:
            return f"{_OPERATORS[method]}({on})"
        if len(given) == 1 and call.arguments[0].passing != "keyword":
            if method == "__getitem__":
                return f"{on}[{given[0]}]"
            if method.startswith("__") and (symbol := _SYMBOLS.get(method.strip("_"))):
                return f"({on} {symbol} {given[0]})"
        callee = on if method in ("", "__call__") else f"{on}.{method}"
        text = f"{callee}({', '.join(given)})"
        return f"list({text})" if call.how == "iterate" else text

    def _statement(
        self, call: CapturedCall, on: str, owner: Value, is_last: bool
    ) -> tuple[list[str], list[str]]:
        """Returns the lines that make a call, and the variables that hold its results."""
        if call.how == "set":
            return [f"{on}.{call.method} = {self._value(call.arguments[0].value)}"], []
        role = owner.role if isinstance(owner, CapturedObject) and is_advance(owner, call) else ""
        if role == "scaler":
            return self._scaling(on), ["scales", *self._weights]
        text = self._expression(call, on)
        has_closure = CodeValue("closure", (TORCH,)) in (each.value for each in call.arguments)
        keeps = is_last and (not role or has_closure)
        lines, results = ([f"result = {text}"], ["result"]) if keeps else ([text], [])
        if call.how == "with":
            lines = [f"with {text} as result:" if keeps else f"with {text}:", "    pass"]
        if has_closure:
            self._closure(on)
        elif role:
            lines = [*self._before(role), *lines]
        if role == "scheduler" and is_last and self._optimizer:
            self._lines.append("rates = []")
            lines.append(f'rates += [group["lr"] for group in {self._optimizer}.param_groups]')
            results = ["rates"]
        if call.times > 1 or role:
            counter = "step" if any("+ step" in line for line in lines) else "_"
            lines = [f"for {counter} in range({call.times}):", *(f"    {line}" for line in lines)]
        return lines, results

    def _before(self, role: str) -> list[str]:
        """Returns the lines that imitate a training loop before each step, such as setting gradients."""
        if role == "scheduler":
            # Only torch's own optimizers are sure to step without gradients.
            is_torchs = any(line.startswith(f"{self._optimizer} = torch.optim.") for line in self._lines)
            gradients = [] if is_torchs else self._before("optimizer")
            return [*gradients, f"{self._optimizer}.step()"] if self._optimizer else []
        self._imports.add(TORCH)

        def change(name: str) -> str:
            if role == "averager":
                return f"{name}.data += torch.cos({name}.data + step)"
            wave = f"torch.cos({name}.detach() + step)"
            suffix = {"sparse": ".relu().to_sparse()", "zero": ".relu()"}.get(self._style, "")
            return f"{name}.grad = {wave}{suffix}"

        if self._weights or not self._models:
            return list(map(change, self._weights))
        model = self._models[0]
        buffers = [f"{model}.running_mean += 1 + step"] if f"{model} = {NORM}(3)" in self._lines else []
        return [*buffers, f"for parameter in {model}.parameters():", f"    {change('parameter')}"]

    def _closure(self, optimizer: str) -> None:
        trained = self._weights or [f"next({name}.parameters())" for name in self._models[:1]]
        loss = " + ".join(f"{name}.sin().sum()" for name in trained) or "torch.zeros(())"
        if "def closure():" not in self._lines:
            body = [f"{optimizer}.zero_grad()", f"loss = {loss}", "loss.backward()", "return loss"]
            self._lines += ["", "def closure():", *(f"    {line}" for line in body), ""]

    def _scaling(self, scaler: str) -> list[str]:
        """Writes the steps for a gradient scaler: some normal ones, an overflow, and more normal ones."""
        optimizer = self._bind("optimizer", f"torch.optim.SGD({self._trained(Weights())}, lr=0.1)")
        self._lines.append("scales = []")
        body = [
            f"{optimizer}.zero_grad()",
            f"{scaler}.scale(gain * {self._weights[0]}.sin().sum()).backward()",
            f"{scaler}.step({optimizer})",
            f"{scaler}.update()",
            f"scales.append(float({scaler}.get_scale()))",
        ]
        return [
            'for gain in (1.0, 1.0, 1.0, float("inf"), 1.0, 1.0, 1.0):',
            *(f"    {line}" for line in body),
        ]
