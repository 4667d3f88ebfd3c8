"""Guesses arguments for a function that no test calls, from its annotations, docstring and parameter names.

A guess is Python source. It may use `torch`, `np`, `jnp`, `jax`, and the objects in the list `kept`.
"""

from __future__ import annotations

import contextlib
import enum
import inspect
import itertools
import re
import sys
from collections.abc import Iterator, Sequence
from typing import Any, Callable

from ..replay.callees import layers, signature_of

Shape = tuple[int, ...]
#: The shapes that a call's arrays are tried in. Their sizes match the 3 that a width is given.
SHAPES: tuple[Shape, ...] = (
    (2, 3),
    (3,),
    (2, 3, 2, 2),
    (2, 2, 3),
    (3, 3),
    (2, 3, 4),
    (2, 4),
    (2, 2),
    (1, 3, 3),
)
_ATTEMPTS, _COMBINATIONS = 40, 2000
_MODEL = "torch.nn.Linear(3, 2)"
#: Guesses for a parameter's name, or for the last word of its type.
_SPECIAL = {
    "params|parameters": [f"{_MODEL}.parameters()"],
    "optim|optimizer|opt": [f"torch.optim.SGD({_MODEL}.parameters(), lr=0.1)"],
    "optim\\w*_(cls|class)": ["torch.optim.SGD"],
    "\\w*(model|module)|net|network|layer": [_MODEL, "torch.nn.Linear(3, 3)"],
    "pg|param_group": ['{"params": [torch.nn.Parameter(torch.ones(2))]}'],
    "(prng_?|rng_)?key(array)?|rng": ["jax.random.key(0)", "np.random.default_rng(0)"],
    "generator": ["torch.Generator()"],
    "dtype": ["torch.float32", "np.dtype('float32')"],
    "device": ["torch.device('cpu')"],
    "lr|learning_rate|base_lr|max_lr": ["0.1"],
    "dim|axis": ["1", "3", "0"],
    "shape": ["(2, 3)"],
    "callable|fn|func|activation": ["torch.tanh", "abs"],
}
#: The kinds of value that a name without a type suggests.
_NAMES = {
    "int": r"^(n|k|i|num|step|epoch)$|^(n|num)_"
    r"|(size|count|steps?|epochs?|len|length|width|dim|features|channels)$",
    "float": r"eps|alpha|beta|gamma|^p$|tau|rate|scale|momentum|factor|margin"
    r"|temperature|decay|thresh|sigma|ratio",
    "str": r"name|text|mode|prefix|suffix|word|reduction|pattern|^s$",
    "bool": r"^(is|use|has)_|^training$",
}
_LABELS = re.compile(r"target|label|^y(_true)?$|index|indices|idx|ids$|class|token|lengths")
_ARRAY = re.compile(r"tensor|array", re.IGNORECASE)
_DOCUMENTED_SHAPE = re.compile(r"[(\[]((?:[\w*.\\]{1,16}, *)+[\w*.\\]{0,16})[)\]]")
_SIZES = {"n": 2, "b": 2, "batch": 2, "batch_size": 2, "h": 2, "w": 4, "t": 4, "l": 4}


class Guesses:
    """`known` gives the source of values that the project passes to a function's parameter."""

    def __init__(self, known: Callable[[str, str], Sequence[str]], keep: Callable[[Any], str]) -> None:
        self._known, self._keep = known, keep

    def arguments(self, thing: Any, shape: Shape, depth: int = 0) -> Iterator[str]:
        """Yield argument lists for a function, a bound method or a class, the likeliest first."""
        try:
            parameters = list(signature_of(thing).parameters.values())
            *_, function = layers(
                thing.__init__ if inspect.isclass(thing) else getattr(thing, "__func__", thing)
            )
        except (TypeError, ValueError):
            yield ""
            return
        needed = [each for each in parameters if each.default is each.empty and each.kind != each.VAR_KEYWORD]
        choices = []
        for position, each in enumerate(needed):
            context = _Parameter(each, function, position, inspect.getdoc(thing) or "")
            values = [*self._known(thing.__name__, each.name), *self._values(context, shape, depth)]
            prefix = f"{each.name}=" if each.kind == each.KEYWORD_ONLY else ""
            choices.append([prefix + value for value in dict.fromkeys(values)])
        takes_a_rate = (
            any(each.name == "params" for each in needed)
            and parameters[-1].kind == parameters[-1].VAR_KEYWORD
        )
        if takes_a_rate and all(each.name != "lr" for each in parameters):
            choices.append(["lr=0.1", ""])
        ranks = itertools.islice(itertools.product(*(range(len(each)) for each in choices)), _COMBINATIONS)
        for chosen in sorted(ranks, key=sum)[:_ATTEMPTS]:
            yield ", ".join(filter(None, (values[at] for values, at in zip(choices, chosen))))

    def _values(self, parameter: _Parameter, shape: Shape, depth: int) -> Iterator[str]:
        kind, text = parameter.declared_class, parameter.type_text
        is_basic = re.fullmatch(r"int|float|str|bool", text)
        for pattern, values in _SPECIAL.items():
            words = (parameter.name, re.sub(r".*\.|\[.*", "", text).lower())
            if any(re.fullmatch(pattern, word) for word in words) and (
                not is_basic or values[0][0].isdigit()
            ):
                yield from values
        if kind and issubclass(kind, enum.Enum):
            yield from map(self._keep, list(kind)[:3])
        elif kind and kind.__module__ not in ("builtins", "typing") and not _ARRAY.search(text) and depth < 2:
            for arguments in itertools.islice(self.arguments(kind, shape, depth + 1), 3):
                yield f"{self._keep(kind)}({arguments})"
        yield from _of_type(text, parameter, shape)


class _Parameter:
    def __init__(self, parameter: inspect.Parameter, function: Any, position: int, docstring: str) -> None:
        self.name, self.position, self._space = parameter.name, position, function.__globals__
        #: The words in the function's code, which may be the options or the keys that it expects.
        self.words = [
            each for each in function.__code__.co_consts if type(each) is str and each.isidentifier()
        ]
        entry = re.search(
            rf"(?m)^( *)(?::param )?{self.name}\b *(?:\((.*?)\))? *:(.*(?:\n\1 +\S.*)*)", docstring
        )
        self._description = entry[3] if entry else ""
        note = parameter.annotation
        with contextlib.suppress(Exception):
            note = eval(note, self._space) if type(note) is str else note
        if note is parameter.empty or note is Any:
            note = (entry and entry[2]) or ""
        self.declared_class = note if isinstance(note, type) and not hasattr(note, "__origin__") else None
        self.type_text = note.__name__ if self.declared_class else str(note).replace("typing.", "")

    @property
    def library(self) -> str:
        """The array library that the type names, or else the one that the function's module uses."""
        used = {
            str(getattr(each, "__module__", None) or getattr(each, "__name__", ""))
            for each in self._space.values()
        }
        packages = {name.partition(".")[0] for name in used}
        if "Tensor" in self.type_text and "torch" in sys.modules:
            return "torch"
        if "ndarray" in self.type_text and "jax" not in packages:
            return "numpy"
        return next((each for each in ("jax", "torch", "numpy") if each in packages), "")

    @property
    def documented_shape(self) -> Shape | None:
        """The shape that the docstring gives, such as `(N, C, H, W)`, with a small size for each letter."""
        if not (found := _DOCUMENTED_SHAPE.search(self._description)):
            return None
        names = [each.strip().lower() for each in found[1].split(",") if each.strip()]
        return tuple(
            min(int(each), 16) if each.isdigit() else _SIZES.get(each, 3 if each[0].isalpha() else 2)
            for each in names
        )


def _of_type(text: str, parameter: _Parameter, shape: Shape) -> list[str]:
    name, at = parameter.name, parameter.position
    if "Literal" in text:
        return [repr(word) for word in re.findall(r"['\"]([\w-]+)['\"]", text)]
    if inner := re.match(
        r"(?i)(?:Optional\[)?(?:[\w.]+\.)?(list|sequence|iterable|tuple|set|dict|mapping)\b(.*)", text
    ):
        kind, items = inner[1].lower(), inner[2].strip("[]")
        if kind in ("dict", "mapping"):
            values = _of_type(items.partition(", ")[2] or "float", parameter, shape)[:2]
            keys = parameter.words[:4] or ["a", "b"]
            return ["{" + ", ".join(f"{key!r}: {value}" for key in keys) + "}" for value in values]
        first = items.partition(",")[0]
        lists = {
            "int": ["3, 1, 2", "2, 3"],
            "float": ["0.5, 2.0, 1.25", "0.5, 2.0"],
            "str": ["'alpha', 'beta'"],
        }
        rows = lists.get(first) or [f"{each}, {each}" for each in _of_type(first, parameter, shape)[:2]]
        return [
            {"tuple": "({})", "set": "{{{}}}"}.get(kind, "[{}]").format(row)
            for row in (rows if first else lists["float"])
        ]
    plain = {
        "int": ["3", "4", "2", "1"]
        if re.search("dim|feature|channel|size|width", name)
        else [str(3 + 2 * at), "2", "1"],
        "float": [str((0.5, 2.0, 0.25, 1.5)[at % 4]), "0.1", "3.0"],
        "str": [*map(repr, parameter.words[:2]), "'alpha beta'"],
        "bool": ["True"],
    }
    arrays = _arrays(parameter, shape)
    found = [*arrays] if _ARRAY.search(text) else []
    found += [value for kind, values in plain.items() if re.search(rf"\b{kind}\b", text) for value in values]
    if found:
        return found
    named = [
        value for kind, pattern in _NAMES.items() if re.search(pattern, name) for value in plain[kind][:2]
    ]
    others = [plain["float"][0], plain["int"][0], "[0.5, 2.0, 1.25]", plain["str"][-1]]
    return [*named, *arrays, *others, *_of_type("dict", parameter, shape)]


def _arrays(parameter: _Parameter, shape: Shape) -> list[str]:
    library, shape = parameter.library, parameter.documented_shape or shape
    if not library:
        return []
    random = "torch." if library == "torch" else "np.random."
    sizes, without_classes = ", ".join(map(str, shape)), (shape[0], *shape[2:])
    numbers = [f"{random}randn({sizes})", f"{random}rand({sizes})", f"{random}randn({shape[-1]})"]
    labels = [f"{random}randint(0, 2, {each})" for each in dict.fromkeys((without_classes, shape))]
    found = [*labels, *numbers] if _LABELS.search(parameter.name) else [*numbers, labels[0]]
    if (
        re.search("target|^y", parameter.name) and shape != without_classes
    ):  # a regression's targets are floats
        found = [labels[0], numbers[0], labels[-1], numbers[1]]
    if "mask" in parameter.name:
        found = [f"({random}rand({sizes}) > 0.3)", f"({random}rand({shape[0]}) > 0.3)", *found]
    return [f"jnp.asarray({each})" for each in found] if library == "jax" else found
