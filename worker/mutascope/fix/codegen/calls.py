"""Writes the statements that build a case's arguments and objects, and that make its call."""

import builtins
import itertools
import keyword
import math
import re
from collections import Counter
from collections.abc import Iterator

from mutascope.fix.cases import (
    MAKE_MODEL,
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
from mutascope.fix.codegen import literals, training
from mutascope.fix.codegen.literals import IMPORTS, NUMPY, TORCH, literal
from mutascope.fix.codegen.training import STYLES, TRAIN, indented, repeated

#: An array with more values than this is drawn from a seeded generator instead of being written out.
INLINE = 32
CLOSURE = CodeValue("closure", (TORCH,))
RESERVED = {
    *dir(builtins),
    *keyword.kwlist,
    "torch",
    "np",
    "jnp",
    "jax",
    "pytest",
    "copy",
    "self",
    "closure",
}
RESERVED |= {"result", "expected", "rows", "before", "scales", "factor", "group", "layer", "rank", "device"}
_OPERATORS = {"__len__": "len", "__str__": "str", "__repr__": "repr", "__bool__": "bool", "__iter__": "list"}
_SYMBOLS = {"add": "+", "sub": "-", "mul": "*", "truediv": "/", "matmul": "@", "eq": "==", "lt": "<"}
_MOST_PASSES = 8


def snake(name: str) -> str:
    words = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z]{2})(?=[A-Z][a-z])", "_", name)
    return re.sub(r"[^a-z0-9]+", "_", words.lower()).strip("_")


def _held(node: object) -> Iterator[CapturedObject]:
    """Yields the objects directly within a node, without the objects nested in those."""
    for child in children(node):
        yield from [child] if isinstance(child, CapturedObject) else _held(child)


class CallWriter:
    """Collects a script's statements in `lines`. Each is one line, indented if it is inside a block."""

    def __init__(self, case: ReplayCase) -> None:
        self._case, self._style = case, STYLES[case.style]
        self.lines: list[str] = []
        calls = (case.call, case.relation and case.relation.other)
        self.imports = {line for call in calls for code in parts(call, CodeValue) for line in code.imports}
        self._taken = RESERVED | {line.split()[-1] for line in self.imports}
        # Count the references to each object. A parent that appears twice is written, and counted, once.
        found = {each.identity: each for each in parts(case.call, CapturedObject)}
        self._mentions = Counter(
            each.identity for node in (case.call, *found.values()) for each in _held(node)
        )
        #: The variables of arrays by the `id` of their values, and those of them that need gradients.
        self.arrays: dict[int, str] = {}
        self.leaves: list[str] = []
        #: The lines that a fixture of the project could replace, by its name.
        self.fixtures: dict[str, str] = {}
        self.modules: list[str] = []
        self._inputs = ""
        self.begin("")

    def begin(self, prefix: str) -> None:
        """Forgets the objects, so that the next call builds its own. Their names start with `prefix`."""
        self._prefix, self.objects = prefix, dict[int, str]()
        #: The variables of the model that is trained, of the optimizer, and of all that has a `state_dict`.
        self.model = self.optimizer = self._parallel = ""
        self.resumable: list[str] = []
        self._is_small_model, self._passes = False, 1

    @property
    def weights(self) -> list[str]:
        if not self._is_small_model:
            return [f"next({self.model}.parameters())"] if self.model else []
        found = [f"{self.model}.weight", f"{self.model}.bias"][: 1 + self._style.has_bias]
        return found[::-1] if self._style.preparation else found

    def _bind(self, preferred: str, text: str) -> str:
        stem = snake(preferred)
        stem = stem if stem.isidentifier() and len(stem) < 32 else "value"
        numbered = (f"{stem}_{n}" for n in itertools.count(2))
        options = itertools.chain(["inputs" if stem == "input" else stem], numbered)
        name = next(each for each in options if each not in self._taken)
        self._taken.add(name)
        self.lines.append(f"{name} = {text}")
        return name

    def value(self, value: Value, name: str = "") -> str:
        """Returns the source of a value. An array or object is assigned to a variable if `name` is given."""
        match value:
            case CodeValue():
                return value.text
            case CollectionValue(kind="dict"):
                pairs = (map(self.value, pair.items) for pair in value.items)
                return literals.joined("dict", list(map(": ".join, pairs)))
            case CollectionValue():
                return literals.joined(value.kind, list(map(self.value, value.items)))
            case ArrayValue():
                return self.arrays.get(id(value)) or self._array(value, name)
            case Weights():
                return self._parameters(value)
            case CapturedObject():
                return self._made(value, name)
        return literal(value)

    def _array(self, array: ArrayValue, name: str) -> str:
        self.imports.add(IMPORTS[array.library])
        default_float = "float64" if array.library == "numpy" else "float32"
        default_int = "int32" if array.library == "jax" else "int64"
        is_implied = array.size and array.dtype in (default_int, "bool", default_float)
        dtype, has_grad = "" if is_implied else array.dtype, array.needs_grad and not array.is_parameter
        options = ["requires_grad=True"] if has_grad else []
        options += ['device="meta"'] if array.is_elsewhere else []
        if array.size > 4 and len(set(array.values)) == 1:
            text = literals.uniform(array.library, array.dtype, array.shape, array.values[0], *options)
        elif array.size > INLINE:
            text = self._drawn(array, dtype) + (".requires_grad_()" if has_grad else "")
        else:
            text = literals.array(array.library, dtype, array.shape, array.values, *options)
        text = f"torch.nn.Parameter({text})" if array.is_parameter else text
        if self._case.has_ranks and array.is_continuous and not array.needs_grad:
            text += " + rank"
        if not name:
            return text
        name = self.arrays[id(array)] = self._bind(name, text)
        if array.needs_grad:
            self.leaves.append(name)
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
        self.imports.add(NUMPY)
        if dtype not in ("", "int64"):
            text += f'.astype("{dtype}")'
        return f"jnp.array({text})" if array.library == "jax" else text

    def _small_model(self) -> str:
        if not self._is_small_model:
            self.imports.add(TORCH)
            self.model, self._is_small_model = self._bind(f"{self._prefix}model", self._style.model), True
            self.resumable.append(self.model)
            self.lines += filter(None, [self._style.preparation.format(self.model)])
            if self._case.style == "gradients":
                self.lines.append(f"{self._loss()}.backward()")
        return self.model

    def _parameters(self, weights: Weights) -> str:
        models = (each for each in parts(self._case.call, CapturedObject) if each.identity in weights.owners)
        if model := next(models, None):
            return f"{self._made(model, 'model')}.parameters()"
        name, added = self._small_model(), next(parts(self._case.midway, Weights), None)
        if added and len(weights.groups) < 2:  # a group is added during training
            return f"[{name}.{'bias' if weights is added else 'weight'}]"
        lists = (
            [f"[{name}.weight]", f"[{name}.bias]"]
            if weights.groups[1:]
            else [self._style.parameters.format(name)]
        )
        groups = [
            "{" + f'"params": {own}, {self.value(group)[1:-1]}'.rstrip(", ") + "}"
            for own, group in zip(lists, weights.groups, strict=False)
        ]
        return literals.joined("list", groups) if groups else lists[0]

    def _made(self, made: CapturedObject, name: str) -> str:
        if made.identity in self.objects:
            return self.objects[made.identity]
        if made.call.on == MAKE_MODEL:
            is_first = not self._is_small_model
            self.objects[made.identity] = (
                self._small_model() if is_first else self._bind(name or "other", self._style.model)
            )
            return self.objects[made.identity]
        before = len(self.lines)
        text = self.expression(made.call, self.value(made.call.on), wraps=made.role == "optimizer")
        is_subject, is_shared = (
            made.identity == getattr(self._case.call.on, "identity", None),
            self._mentions[made.identity] > 1,
        )
        if not (name or made.steps or is_shared or is_subject or not made.is_training):
            return text
        preferred = made.role or name or snake(made.label)
        if is_subject and (len(preferred) > 16 or preferred in self._taken):
            preferred = preferred.rpartition("_")[2]
        is_fixture = (
            made.fixture and made.fixture[1] == made.call and len(self.lines) == before and not self._prefix
        )
        preferred = made.fixture[0] if made.fixture and is_fixture else preferred
        self.objects[made.identity] = variable = self._bind(self._prefix + (preferred or "subject"), text)
        if is_fixture and variable == preferred:
            self.fixtures[variable] = self.lines[-1]
        if made.is_module and not made.role and not is_subject and not self.model:
            self.model = variable
        self.optimizer = variable if made.role == "optimizer" else self.optimizer
        self.resumable += [variable] if made.can_resume else []
        self.modules += [variable] if made.is_module else []
        if made.is_module and not made.is_training:
            self.lines.append(f"{variable}.eval()")
        for step in made.steps:
            lines = self.statement(step, variable, made, into="")[0]
            self.lines += lines
        return variable

    def _arguments(self, arguments: tuple[CallArgument, ...], wraps: bool) -> list[str]:
        """Writes the arguments. Plain values go by keyword, unless alone or followed by a positional one."""

        def variable(each: CallArgument) -> str:
            is_wrapped = wraps and isinstance(each.value, CapturedObject) and each.value.role == "optimizer"
            return (
                "" if is_wrapped or (each.name == "arg" and type(each.value) is not ArrayValue) else each.name
            )

        texts = [self.value(each.value, variable(each)) for each in arguments]
        is_named, is_alone = True, sum(each.passing != "keyword" for each in arguments) == 1
        for at, each in reversed(list(enumerate(arguments))):
            is_plain = (
                not isinstance(each.value, (ArrayValue, CapturedObject, Weights, CollectionValue))
                and not is_alone
            )
            is_named &= each.passing == "keyword" or (each.passing == "either" and is_plain)
            texts[at] = f"{each.name}={texts[at]}" if is_named else texts[at]
        return texts

    def expression(self, call: CapturedCall, on: str, wraps: bool = False) -> str:
        """`wraps` is for an optimizer's constructor. An optimizer that it takes gets no variable."""
        method, given = call.method, self._arguments(call.arguments, wraps)
        for each in call.arguments:
            if "accum" in each.name and type(each.value) is int and 0 < each.value <= _MOST_PASSES:
                self._passes = each.value
        if call.how == "get":
            return f"{on}.{method}"
        if method in _OPERATORS and not given:
            return f"{_OPERATORS[method]}({on})"
        if len(given) == 1 and call.arguments[0].passing != "keyword":
            if method == "__getitem__":
                return f"{on}[{given[0]}]"
            if method == "__contains__":
                return f"({given[0]} in {on})"
            if method.startswith("__") and (symbol := _SYMBOLS.get(method.strip("_"))):
                return f"({on} {symbol} {given[0]})"
        callee = on if method in ("", "__call__") else f"{on}.{method}"
        text = f"{callee}({', '.join(given)})"
        return f"list({text})" if call.how == "iterate" else text

    def statement(self, call: CapturedCall, on: str, owner: Value, into: str) -> tuple[list[str], list[str]]:
        """Returns a call's lines, and what holds its results. A plain result goes `into` a variable."""
        if call.how == "set":
            return [f"{on}.{call.method} = {self.value(call.arguments[0].value)}"], []
        if isinstance(owner, CapturedObject) and is_advance(owner, call):
            return self._advancing(call, on, owner.role, into)
        return repeated(call.times, self._call(call, on, into)), [into] if into else []

    def _call(self, call: CapturedCall, on: str, into: str) -> list[str]:
        text = self.expression(call, on)
        if call.how == "with":
            return [f"with {text} as {into}:" if into else f"with {text}:", "    pass"]
        return [f"{into} = {text}" if into else text]

    def _advancing(self, call: CapturedCall, on: str, role: str, into: str) -> tuple[list[str], list[str]]:
        """Writes the training steps that drive an optimizer, a scheduler, a scaler or an averager."""
        if role == "transformation":
            self.imports |= {"import jax", IMPORTS["jax"]}
            params = self._bind(f"{self._prefix}params", "jnp.array([[0.5, -1.0, 2.0], [1.5, -0.25, -0.75]])")
            return training.transforming(on, params, call.times), [params]
        if not self.model:
            self._small_model()
        if role == "optimizer":
            return self._optimizing(call, on, into)
        if not self.optimizer and role != "scheduler":
            self.optimizer = self._bind(
                f"{self._prefix}optimizer", f"torch.optim.SGD({self.model}.parameters(), lr=0.1)"
            )
            self.resumable.append(self.optimizer)
        if role == "scaler":
            return training.scaling(on, self.optimizer, self._loss()), ["scales", *self.weights]
        step = self._call(call, on, "")
        # Only torch's own optimizers are sure to step without gradients.
        if role == "scheduler" and any(
            line.startswith(f"{self.optimizer} = torch.optim.") for line in self.lines
        ):
            step = [f"{self.optimizer}.step()", *step]
        elif self.optimizer:
            step = [*self._optimizing(CapturedCall(method="step"), self.optimizer, "")[0], *step]
        if role != "scheduler" or not into or not self.optimizer:
            return repeated(call.times, step), []
        rates = self._bind(f"{self._prefix}rates", "[]")
        if any(each.groups[1:] for each in parts(self._case.call, Weights)):
            step.append(f'{rates} += [group["lr"] for group in {self.optimizer}.param_groups]')
        else:
            step.append(f'{rates}.append({self.optimizer}.param_groups[0]["lr"])')
        return repeated(call.times, step), [rates]

    def _optimizing(self, call: CapturedCall, optimizer: str, into: str) -> tuple[list[str], list[str]]:
        if self._is_small_model and call.method == "step" and not (call.arguments or self._style.inputs):
            options = [f"accumulate={self._passes}"] if self._passes > 1 else []
            options += ["seed=rank"] if self._case.has_ranks else []
            options += ["create_graph=True"] if self._case.keeps_graph else []
            given = ", ".join([self._trained(), optimizer, f"steps={call.times}", *options])
            return [f"{TRAIN}({given})"], self.weights
        backward = "loss.backward(create_graph=True)" if self._case.keeps_graph else "loss.backward()"
        loss = self._loss() + (f" / {self._passes}" if self._passes > 1 else "")
        passes = repeated(self._passes, [f"loss = {loss}", backward])
        if self._passes > 1 and self._is_small_model and self._case.style != "sparse_gradients":
            # Accumulating equal gradients would hide their variance.
            shifted = passes[1].replace(f"({self._inputs})", f"({self._inputs} + shift)")
            passes[:2] = [f"for shift in range({self._passes}):", shifted]
        passes.insert(0, f"{optimizer}.zero_grad()")
        if CLOSURE not in (each.value for each in call.arguments):
            return repeated(call.times, [*passes, *self._call(call, optimizer, "")]), self.weights
        self.lines += ["", "def closure():", *indented([*passes, "return loss"]), ""]
        return repeated(call.times, self._call(call, optimizer, into)), [*self.weights, *filter(None, [into])]

    def _trained(self) -> str:
        """The variable of the model that takes the inputs. On two ranks it averages their gradients."""
        if self._case.has_ranks and not self._parallel:
            self._parallel = self._bind(
                "parallel_model", f"torch.nn.parallel.DistributedDataParallel({self.model})"
            )
        return self._parallel or self.model

    def _loss(self) -> str:
        if not self._is_small_model:
            return training.LOSS_OF_PARAMETERS.format(self.model)
        self._inputs = self._inputs or self._bind("inputs", training.inputs_of(self._style))
        return self._style.loss.format(self._trained()).replace("(inputs)", f"({self._inputs})")
