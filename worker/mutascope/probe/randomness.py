"""Seeds the global generators that the project leaves unseeded, and replays the ones that it seeds.

Until the project seeds a generator, each test gets numbers that depend only on its name. From then
on the generator behaves as under plain pytest, and a test that runs without its
predecessors starts from the state that it had in the baseline.
"""

from __future__ import annotations

import functools
import hashlib
import pickle
import random
import sys
from importlib import import_module
from typing import Any, Callable

from .compat import cpython, torch_internals
from .imports import after_import
from .system import module_attributes, os

#: Module name to pickled state.
States = dict[str, bytes]

_NUMPY, _TORCH = "numpy.random", "torch"
#: The size of a Mersenne Twister's state. Its position equals this right after seeding.
_STATE_WORDS = 624


class Randomness:
    def __init__(self, seed: int, root: str) -> None:
        #: `seed` is the job's, and may change between tests. Each test's `test_seed` is derived from it.
        self.seed, self._root = seed, root
        self.test_seed = self._derive("")
        self._entropy = random.Random(self.test_seed)
        self._modules: dict[str, Any] = {}
        self._taken: set[str] = set()
        self._seeders: dict[str, Any] = {}
        self._torch_seed = 0
        self._forks = 0
        self._untouched: States = {}
        self._shift = 0
        #: The generators that the current test seeded before drawing from them. Kept only while recording.
        self.reseeded: set[str] = set()
        self._is_early: Callable[[], bool] = bool
        self._inherited: States = {}
        os.register_at_fork(before=self._count_fork, after_in_child=self._after_fork)
        for name in ("random", _NUMPY, _TORCH):
            after_import(name, functools.partial(self._install, name))

    def shift_own_seeds(self) -> None:
        """Offset the seeds that the project sets, to try tolerances on other data. Not used for verdicts."""
        self._shift = self._derive("shift") // 2 + 1

        def shifting(owner: Any, name: str) -> None:
            if original := getattr(owner, name, None):
                setattr(owner, name, lambda *given, **named: original(*self._shifted(given), **named))

        def subclassed(module: Any, name: str, method: str) -> None:
            base = getattr(module, name)

            def shifted(own: Any, *given: Any, **named: Any) -> Any:
                return getattr(base, method)(own, *self._shifted(given), **named)

            setattr(module, name, type(base)(name, (base,), {method: shifted}))

        def in_torch(torch: Any) -> None:
            shifting(torch_internals.patchable_generator(torch), "manual_seed")
            shifting(torch.cuda, "manual_seed_all")
            subclassed(torch, "Generator", "manual_seed")

        after_import(_TORCH, in_torch)
        after_import(_NUMPY, functools.partial(subclassed, name="RandomState", method="__init__"))
        for module, name in ((_NUMPY, "default_rng"), ("jax.random", "PRNGKey"), ("jax.random", "key")):
            after_import(module, functools.partial(shifting, name=name))

    def _shifted(self, given: tuple[Any, ...]) -> tuple[Any, ...]:
        is_seed = self._shift and given and type(given[0]) is int
        return ((given[0] + self._shift) % 2**32, *given[1:]) if is_seed else given

    def has_drawn(self) -> bool:
        """Whether numbers have been drawn since the generators were imported or seeded."""
        now = self.states(only_taken=False)
        changed = (name for name, was in self._untouched.items() if now[name] != was)
        return any(not self._is_just_seeded(name) for name in changed)

    def _is_just_seeded(self, name: str) -> bool:
        """Whether the generator has been seeded and not drawn from since."""
        module = self._modules[name]
        if name == _TORCH:
            fresh = module.Generator().manual_seed(module.default_generator.initial_seed())
            return bool(fresh.get_state().equal(module.default_generator.get_state()))
        return bool((module.get_state()[2] if name == _NUMPY else module.getstate()[1][-1]) == _STATE_WORDS)

    def _count_fork(self) -> None:
        self._forks += 1

    def _after_fork(self) -> None:
        """Reseed after a fork, so that a test's workers differ from each other but not from run to run."""
        self.test_seed = self._derive(f"{self.test_seed} {self._forks}")
        self._entropy.seed(self.test_seed)
        cpython.shared_generator(random).seed(self.test_seed)

    def begin(self, test: str, recorded: States | None = None) -> None:
        self.test_seed, self._forks = self._derive(test), 0
        self._entropy.seed(self.test_seed)
        recorded = {} if self._shift else recorded
        for name in (recorded or {}).keys() - self._modules.keys():
            import_module(name)
        for name, module in self._modules.items():
            if recorded is not None and name in recorded:
                _restore(name, module, pickle.loads(recorded[name]))
            elif recorded is not None or not self._is_taken(name):
                self._reseed(name)

    def watch_seeding(self, inherited: States, is_early: Callable[[], bool]) -> None:
        """Fill `reseeded` with the generators that the test seeds before using, while `is_early()` holds."""
        self.reseeded, self._inherited, self._is_early = set(), dict(inherited), is_early

    def scramble(self, names: list[str]) -> None:
        """Draw from these generators, to simulate an earlier test that drew more numbers."""
        for name in self._modules.keys() & names:
            module = self._modules[name]
            module.rand(7, device="cpu") if name == _TORCH else module.random()

    def _before_seeding(self, name: str) -> None:
        was = self._inherited.pop(name, None)
        if was and self._is_early() and was == pickle.dumps(_state(name, self._modules[name])):
            self.reseeded.add(name)

    def states(self, only_taken: bool = True) -> States:
        names = [name for name in self._modules if self._is_taken(name) or not only_taken]
        return {name: pickle.dumps(_state(name, self._modules[name])) for name in names}

    def _derive(self, label: str) -> int:
        return int.from_bytes(hashlib.sha256(ascii((self.seed, label)).encode()).digest()[:4], "big")

    def _is_taken(self, name: str) -> bool:
        if name == _TORCH:
            return bool(self._modules[name].default_generator.initial_seed() != self._torch_seed)
        return name in self._taken

    def _reseed(self, name: str) -> None:
        self._taken.discard(name)
        if name == _TORCH:
            self._torch_seed = self.test_seed
            _seed_torch(self._modules[name], self.test_seed)
        else:
            self._seeders[name](self.test_seed)

    def _install(self, name: str, module: Any) -> None:
        if ("default_generator" if name == _TORCH else "seed") not in module_attributes(module):
            return  # a module of the project's own, or a mock, under the same name
        self._modules[name] = module
        if name != _TORCH:
            self._seeders[name] = module.seed
            for setter in ("seed", "set_state" if name == _NUMPY else "setstate"):
                self._notice(name, setter)
            self._replace_entropy(name, module)
        else:
            torch_internals.before_manual_seed(module, functools.partial(self._before_seeding, _TORCH))
        self._reseed(name)
        self._untouched[name] = pickle.dumps(_state(name, module))

    def _notice(self, name: str, setter: str) -> None:
        original = getattr(self._modules[name], setter)

        @functools.wraps(original)
        def noticed(*arguments: Any, **keywords: Any) -> Any:
            given = (*arguments, *keywords.values())
            if not given or given[0] is None:  # asks for fresh entropy
                return original(self._bits(32))
            self._before_seeding(name)
            self._taken.add(name)
            return original(*self._shifted(arguments), **keywords)

        noticed.__module__, noticed.__qualname__ = name, setter  # so that it can be pickled
        setattr(self._modules[name], setter, noticed)

    def _replace_entropy(self, name: str, module: Any) -> None:
        """Make `default_rng()` and the project's own `random.Random()` repeatable."""
        if name == _NUMPY:
            if hasattr(getattr(module, "bit_generator", None), "randbits"):
                module.bit_generator.randbits = self._bits
            return
        construct = module.Random.__init__

        @functools.wraps(construct)
        def seeded(generator: Any, x: Any = None) -> None:
            is_projects = x is None and sys._getframe(1).f_code.co_filename.startswith(self._root)
            construct(generator, self._bits(64) if is_projects else self._shifted((x,))[0])

        module.Random.__init__ = seeded

    def _bits(self, count: int) -> int:
        return self._entropy.getrandbits(count)


def _seed_torch(torch: Any, seed: int) -> None:
    torch.default_generator.manual_seed(seed)
    if torch.version.cuda or getattr(torch.version, "hip", None):
        torch.cuda.manual_seed_all(seed)


def _state(name: str, module: Any) -> Any:
    if name != _TORCH:
        return module.get_state() if name == _NUMPY else module.getstate()
    generator = module.default_generator
    devices = module.cuda.get_rng_state_all() if torch_internals.uses_cuda() else []
    return generator.initial_seed(), [bytes(state.tolist()) for state in (generator.get_state(), *devices)]


def _restore(name: str, module: Any, state: Any) -> None:
    if name != _TORCH:
        (module.set_state if name == _NUMPY else module.setstate)(state)
        return
    host, *devices = (module.frombuffer(bytearray(data), dtype=module.uint8) for data in state[1])
    _seed_torch(module, state[0])
    module.default_generator.set_state(host)
    if devices:
        module.cuda.set_rng_state_all(devices)
