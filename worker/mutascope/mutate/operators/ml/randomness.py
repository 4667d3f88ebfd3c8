"""Operators that make random numbers ignore their seed, or repeat."""

import re
from collections.abc import Iterator

from mutascope.mutate.names import spelling
from mutascope.mutate.operators import Edit
from mutascope.mutate.tree import Site
from mutascope.text import vocabulary

from ..analysis.calls import call_at, called, makers
from ..analysis.kinds import ValueKind, kind
from ..analysis.nodes import constant, items, targets
from ..analysis.words import label
from ..call_edits import default_of, drop, is_optional
from ..edits import extend, keep, replace, text
from .decorator import CALLS, ml_operator

_DRAWS = vocabulary("""
    normal uniform random choice permutation shuffle standard_normal binomial poisson beta gamma
    exponential multinomial rand randn randint dirichlet laplace
""")
#: Keywords that a generator's methods take, and the functions of `numpy.random` do not.
_GENERATOR_OPTIONS = ("dtype", "axis", "out", "shuffle")


@ml_operator(
    "drop-generator",
    "data",
    "Random numbers come from the global generator, whatever generator or seed was given.",
    CALLS,
    ("torch.randn(n, generator=g)", "torch.randn(n)"),
    ("np.random.default_rng(seed)", "np.random.default_rng()"),
    ("np.sort(rng.normal(size=n))", "np.sort(np.random.normal(size=n))"),
)
def _drop_generator(site: Site) -> Iterator[Edit]:
    if not (call := call_at(site)):
        return
    if generator := call.keywords.get("generator"):
        # In a model's own code, `generator` may be a network, as in a GAN.
        is_drawn = call.name.endswith("_") or re.search("rand|sampl|noise|step", call.name.lower())
        is_random = call.library or is_drawn or default_of(generator)
        if is_random and constant(generator) != "None" and is_optional(call, "generator") is not False:
            yield drop(generator)
    elif call.full in ("numpy.random.default_rng", "numpy.random.RandomState"):
        if call.arguments and constant(call.arguments[0]) != "None" and not call.is_open:
            yield drop(call.arguments[0])
    elif call.receiver and call.name in _DRAWS and call.keywords.keys().isdisjoint(_GENERATOR_OPTIONS):
        made = makers(call.receiver)
        is_named = label(call.receiver).lstrip("_") in ("rng", "random_state", "np_random", "generator", "rs")
        is_numpy = any(each.full.startswith("numpy.random.") for each in made) or (is_named and not made)
        module = spelling(site, "numpy.random") if is_numpy else ""
        if module and kind(call.receiver) is not ValueKind.OTHER:
            yield replace(call.receiver, module)


@ml_operator(
    "reuse-key",
    "data",
    "A JAX key is used again, so that draws which should be independent are the same.",
    CALLS,
    ("key, sub = jax.random.split(key)", "key, sub = key, key"),
    ("keys = jax.random.split(key, n)", "keys = jax.random.split(key, n).at[:].set(key)"),
    ("sub = jax.random.fold_in(key, step)", "sub = key"),
)
def _reuse_key(site: Site) -> Iterator[Edit]:
    call = called(site, "split", "fold_in")
    key = call.argument(0, "key") if call else None
    if not call or not key or not call.full.startswith("jax.random."):
        return
    parts = [part for target in targets(site.parent)[:1] for part in items(target)]
    if call.name == "fold_in":
        yield keep(site, key)
    elif parts and label(key):
        yield replace(site, ", ".join([text(key)] * len(parts)))
    elif label(key) or called(key, "key", "PRNGKey"):
        yield extend(site, f".at[:].set({text(key)})")
